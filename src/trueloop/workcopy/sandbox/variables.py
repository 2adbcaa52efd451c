"""The allow-list of variables: those that find and set up tools, and those that are asked for by name."""

import re
from collections.abc import Iterable, Mapping

_HARMLESS = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|(DY)?LD_LIBRARY_PATH|PKG_CONFIG_PATH|CC|CXX|SDKROOT"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|(?i:(https?|all|no)_proxy)"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH|PYENV_(ROOT|VERSION)|PIP_(CERT|(EXTRA_)?INDEX_URL)"
    r"|UV_(DEFAULT_INDEX|INDEX_URL|NATIVE_TLS)|ASDF_\w*DIR|MISE_DATA_DIR|RBENV_(ROOT|VERSION)|GEM_(HOME|PATH)"
    r"|NODE_PATH|NVM_DIR|VOLTA_HOME|PNPM_HOME|(?i:npm_config_registry)|PLAYWRIGHT_BROWSERS_PATH"
    r"|GO(PATH|ROOT|MODCACHE|TOOLCHAIN|(NO)?PROXY|PRIVATE|(NO)?SUMDB)|XDG_CONFIG_HOME"
    r"|CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)|(JAVA|MAVEN|M2)_HOME"
    # These choose which tests run, and how they are built. Without them a broken test could go unseen.
    r"|GO(FLAGS|ENV|EXPERIMENT|DEBUG|WORK|111MODULE|AMD64|ARCH|OS)|CGO_\w+|(C|CXX|CPP|LD)FLAGS"
    r"|PYTEST_(ADDOPTS|PLUGINS|DISABLE_PLUGIN_AUTOLOAD)|PYTHON(WARNINGS|DEVMODE|UTF8|IOENCODING|UNBUFFERED)"
    r"|DJANGO_(SETTINGS_MODULE|CONFIGURATION)|TOXENV|NODE_(OPTIONS|ENV)|MAVEN_(OPTS|ARGS)|GRADLE_OPTS"
    r"|(JAVA_TOOL|JDK_JAVA)_OPTIONS|(CARGO_ENCODED_)?RUST(DOC)?FLAGS|CARGO_BUILD_(RUSTFLAGS|TARGET)|CARGO_PROFILE_\w+"
    r"|RUST_(TEST_THREADS|MIN_STACK)"
)
_LOGIN = re.compile(r"://[^/\s]*@|(?:password|token|secret)=", re.IGNORECASE)


def withheld_variables(env: Mapping[str, str], names: Iterable[str] = ()) -> dict[str, str]:
    allowed = allowed_variables(env, names)
    return {name: value for name, value in env.items() if name not in allowed}


def allowed_variables(env: Mapping[str, str], names: Iterable[str] = ()) -> dict[str, str]:
    """A harmless name is not enough where the value holds a login, as a proxy's address may."""
    harmless = {name: value for name, value in env.items() if _HARMLESS.fullmatch(name) and not _LOGIN.search(value)}
    return harmless | {name: env[name] for name in names if name in env}
