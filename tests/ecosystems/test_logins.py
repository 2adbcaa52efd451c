"""A package manager's settings keep their mirrors and lose their logins."""

import pytest

from trueloop.ecosystems.logins import without_logins
from trueloop.workcopy.sandbox import allowed_variables, withheld_variables

FILES = {
    ".npmrc": "; old=LOGIN\r\n@shop:registry=https://mirror.test/\r\n//mirror.test/:_authToken=LOGIN\r\n"
    "_auth = LOGIN\r\n//mirror.test/:_password=LOGIN\r\n//mirror.test/:username=LOGIN",
    ".yarnrc": 'registry "https://me:LOGIN@mirror.test/"\n"//mirror.test/:_authToken" "LOGIN"\n',
    ".yarnrc.yml": "npmScopes:\n  shop: {npmRegistryServer: 'https://mirror.test/', npmAuthToken: LOGIN}\n"
    "npmAuthIdent: LOGIN",
    "pip.conf": "\ufeff[global]\nextra-index-url =\n  https://me:p@LOGIN@mirror.test/\n  https://b.test/?token=LOGIN1234\n",
    "uv.toml": '# LOGIN\n[[index]]\nurl = "https://LOGIN@mirror.test/"\ndefault = true\n',
    "config.toml": '[registries]\nshop = { index = "sparse+https://mirror.test/", token = "LOGIN" }\n',
    "env": "GOPROXY=https://me:LOGIN@mirror.test/,direct\n",
    "settings.xml": '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- LOGIN --><servers>'
    "<server><configuration>"
    "<value>LOGIN</value></configuration></server></servers><mirrors><mirror><url>https://mirror.test/</url></mirror>"
    "</mirrors><proxies><proxy><password>LOGIN</password></proxy></proxies>"
    "<properties><gpg.passphrase>LOGIN</gpg.passphrase></properties></settings>",
}


@pytest.mark.parametrize("name", FILES)
def test_the_mirror_stays_and_the_login_goes(name):
    shown = without_logins(name, FILES[name].encode())
    assert b"https://mirror.test/" in shown
    assert b"LOGIN" not in shown


@pytest.mark.parametrize("name", ["uv.toml", "settings.xml", ".yarnrc.yml"])
def test_a_broken_file_is_not_passed_on(name):
    with pytest.raises(ValueError):
        without_logins(name, b'token = "LOGIN\n: [')


def test_an_index_in_a_variable_loses_only_its_login():
    env = {"PIP_INDEX_URL": "https://me:LOGIN@mirror.test/simple", "UV_INDEX_SHOP_PASSWORD": "LOGIN"}
    assert allowed_variables(env) == {"PIP_INDEX_URL": "https://mirror.test/simple"}
    assert withheld_variables(env) == env
