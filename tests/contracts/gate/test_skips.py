"""A test that skips here and would run for the user withholds done. One that skips for the user too does not."""

from xml.etree import ElementTree

import pytest

from support.gate import DONE, Gate
from support.project import FIX_BOTH, FIXED_SHOP, LABEL, SHOP_TESTS, needs_sandbox

DOUBTED = ("review", {"skipped_here"})
IGNORED = {".gitignore": "data/\nbuild/", "data/prices.bin": "", "build/tool": ""}
both_ways = pytest.mark.parametrize("sandbox", ["on", "off"])


def skipping(unless, why="not now"):
    mark = f"    @unittest.skipUnless({unless}, {why!r})\n    def test_label"
    return {"tests/test_shop.py": "import os\n" + SHOP_TESTS.replace("    def test_label", mark)}


def on_the_fix(project):
    gate = Gate(project)
    gate.freeze(again=True)
    return gate.check({"shop.py": FIXED_SHOP})


@both_ways
@pytest.mark.parametrize(
    ("unless", "why", "remedy"),
    [
        ("os.environ.get('SHOP_URL')", "not now", "add SHOP_URL to `env`"),
        ("os.environ.get('SHOP_URL') == 'shop://here'", "the database is not available", "add SHOP_URL to `env`"),
        ("os.path.exists('data/prices.bin')", "not now", "add data to `include`"),
        ("os.path.exists('build/tool')", "not now", "add build to `include`"),
    ],
)
def test_a_skip_for_want_of_something_is_doubted_and_names_it(project, sandbox, unless, why, remedy):
    project.env |= {"SHOP_URL": "shop://here", "TRUELOOP_SANDBOX": sandbox}
    view = on_the_fix(project.shop({**skipping(unless, why), **IGNORED}))
    assert ((view["verdict"], view["codes"]), view["skipped"]) == (DOUBTED, [LABEL])
    assert remedy in view["reasons"][0]["message"]


@both_ways
@pytest.mark.parametrize("unless", ["os.environ.get('TAX_URL')", "os.name == 'nt'", "os.path.exists('tax.bin')"])
def test_a_skip_that_the_user_has_too_is_counted_and_no_more(project, sandbox, unless):
    project.env |= {"SHOP_URL": "shop://here", "TRUELOOP_SANDBOX": sandbox}
    view = on_the_fix(project.shop({**skipping(unless), **IGNORED}))
    assert (view["verdict"], view["skipped"]) == ("done", [LABEL])


@needs_sandbox
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (skipping("any(name.endswith('P_MODE') for name in os.environ)"), DOUBTED),
        (skipping("os.environ.get('SHOP_MODE') == 'full'", "SHOP_MODE is not full"), DONE),
        ({**skipping("os.path.exists(os.path.join(os.environ['HOME'], 'prices'))"), "../home/prices": ""}, DOUBTED),
        (
            {"tests/test_shop.py": SHOP_TESTS + "import os\nif not os.getenv('SHOP_MODE'): del Shop.test_label\n"},
            DOUBTED,
        ),
    ],
    ids=["a variable that is not spelled out", "set, to another value", "a file at home", "never listed"],
)
def test_a_run_shows_what_the_source_does_not(project, files, expected):
    project.env["SHOP_MODE"] = "quick"
    view = on_the_fix(project.shop(files))
    assert (view["verdict"], view["codes"]) == expected


@needs_sandbox
def test_that_run_gets_no_key_and_writes_nowhere(project):
    marks = project.top / "marks"
    marks.mkdir()
    project.env |= {"SHOP_KEY": "made-up-7f3a9c1e5b"}
    files = skipping("'7f3a' in os.environ.get('SHOP_' + 'KEY', '')")
    files["tests/__init__.py"] = f"import os\nos.system('test -z \"$SHOP_KEY\" || touch {marks}/seen')\n"
    frozen = Gate(project.shop(files, sandbox={"write": [str(marks)]})).freeze().frozen
    assert (frozen.runs_for_user, list(marks.iterdir())) == ({LABEL: False}, [])


@needs_sandbox
@pytest.mark.parametrize(("network", "expected"), [("none", DOUBTED), ("host", DONE)])
def test_a_skip_for_want_of_a_service_is_doubted_where_the_network_is_cut(project, network, expected):
    view = on_the_fix(project.shop(skipping("False", "Redis is not running"), network=network))
    assert (view["verdict"], view["codes"]) == expected


def test_skips_in_hidden_tests_and_in_files_that_did_not_load_are_doubted_too(project):
    project.env["SHOP_URL"] = "shop://here"
    test = "import os, unittest\n{}\nclass T(unittest.TestCase):\n"
    test += "    @unittest.skipUnless(os.getenv('SHOP_URL'), 'no')\n    def test_{}(self): pass\n"
    test += "    def test_other(self): pass\n"
    files = {"tests/test_tax.py": test.format("import tax", "tax"), "../hidden/test_far.py": test.format("", "far")}
    gate = Gate(project.shop(files, hidden={"from": "../hidden", "to": "tests"}))
    gate.freeze()
    (reason,) = gate.check({"shop.py": FIXED_SHOP, "tax.py": ""})["reasons"]
    assert "test_tax and 1 hidden test." in reason["message"] and "far" not in reason["message"]


def test_product_code_cannot_skip_a_test_that_did_not_load_by_giving_no_reason(project):
    test = "import unittest, tax\nclass T(unittest.TestCase):\n    def test_tax(self): tax.rate()\n"
    gate = Gate(project.shop({"tests/test_tax.py": test}))
    gate.freeze()
    tax = "import unittest\ndef rate(): raise unittest.SkipTest"
    assert "tests_skipped" in gate.check({"shop.py": FIXED_SHOP, "tax.py": tax})["codes"]


def test_a_loop_hands_the_doubt_to_a_person_who_may_waive_it_and_every_form_counts_the_skip(project):
    project.env["SHOP_URL"] = "shop://here"
    answer = project.shop(skipping("os.environ.get('SHOP_URL')")).loop(FIX_BOTH)
    assert (answer.json["outcome"], len(answer.json["rounds"]), "SHOP_URL" in answer.err) == ("review", 1, True)
    project.run("waive", answer.json["best"]["reasons"][0]["id"], "--why", "I run it by hand")
    answer = project.write({"shop.py": FIXED_SHOP}).run("check", "--markdown", "../out.md", "--junit", "../out.xml")
    assert (answer.code, "1 skipped" in answer.out, "1 skipped" in project.read("../out.md")) == (0, True, True)
    assert ElementTree.parse(project.top / "out.xml").getroot().get("skipped") == "1"
