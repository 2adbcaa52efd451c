"""With no contract: old lint errors and tests that are red on the base."""

import pytest

from trueloop.contracts.usecases import sources

from support.gate import DONE, Gate
from support.project import FIXED_SHOP, LABEL, SHIPPING, SHOP, SHOP_TESTS, TOTAL, UNITTEST, needs_sandbox

LINTED = {"ruff.toml": '[lint]\nselect = ["F"]\n', "old.py": "import os\n"}
TIDIED = {"README": "A shop."}


def without_a_contract(project, files):
    project.shop({"trueloop.yaml": None, **files}).git("checkout", "-qb", "change")
    return Gate(project)


def test_only_a_new_lint_error_counts_and_only_it_is_shown(project):
    gate = without_a_contract(project, LINTED)
    view = gate.check({"shop.py": FIXED_SHOP, "old.py": "# Moved down.\nimport os\n"}, base="main")
    assert (view["verdict"], sorted(view["fixed"])) == ("done", [SHIPPING, TOTAL])
    assert "check 'lint' had 1 error before the work; only new ones count" in view["notes"]
    view = gate.check({"old.py": "", "shop.py": "import sys\n" + FIXED_SHOP}, base="main")
    assert (view["verdict"], view["failing"]) == ("not_done", ["lint"])
    assert view["failures"][0]["detail"].startswith("shop.py:1: F401")


def test_old_errors_count_where_they_keep_a_second_linter_from_running(project):
    lint = {"run": "ruff check . && ruff format --check .", "only_new": True}
    frozen = Gate(project.shop(LINTED, checks={"tests": UNITTEST, "lint": lint})).freeze().frozen
    assert "lint" in frozen.red


@pytest.mark.parametrize(("task", "spared"), [("Add a splint type", True), ("Fix the lint errors", False)])
def test_old_errors_count_where_they_are_the_task(project, monkeypatch, task, spared):
    monkeypatch.setenv("PATH", project.env["PATH"])
    work_copies = sources.open_work_copies(project.shop(LINTED).home, project.dir)
    checks = sources.infer(work_copies, task, project.dir)[0].checks
    assert (checks["tests"].only_new, checks["lint"].only_new) == (False, spared)


def test_a_test_that_is_red_on_the_base_is_listed_and_one_that_the_change_breaks_is_refused(project):
    gate = without_a_contract(project, {"shop.py": SHOP.replace("price +", "price *")})
    view = gate.check(TIDIED, base="main")
    assert (view["verdict"], view["known_failing"]) == ("done", [SHIPPING])
    assert gate.check({"shop.py": SHOP}, base="main")["failing"] == [TOTAL]


@pytest.mark.parametrize(
    "sandbox", [pytest.param({}, marks=needs_sandbox), {"TRUELOOP_SANDBOX": "off"}], ids=["on", "off"]
)
@pytest.mark.parametrize(
    "need",
    ["os.getenv('SHOP_MODE')", "os.getenv('SHOP_KEY') == 'made' + '-up-7f3a9c1e5b'", "os.path.exists('local.ini')"],
)
def test_a_test_that_is_red_only_here_is_not_excused(project, need, sandbox):
    project.env |= {"SHOP_MODE": "on", "SHOP_KEY": "made-up-7f3a9c1e5b", **sandbox}
    shop = "import os\n" + FIXED_SHOP.replace("name.title()", f"name.title() if {need} else name")
    gate = without_a_contract(project, {"shop.py": shop, ".gitignore": "local.ini\n", "local.ini": ""})
    view = gate.check(TIDIED, base="main")
    assert (view["verdict"], view["codes"], view["known_failing"]) == ("review", {"red_here"}, [])
    assert LABEL in view["reasons"][0]["message"]


def test_a_base_on_which_nothing_passes_gives_done_only_once_something_does(project):
    gate = without_a_contract(project, {"tests/test_shop.py": SHOP_TESTS.replace("Green Tea", "Tea")})
    assert gate.outcome(TIDIED, base="main") == ("not_done", {"nothing_passed"})
    assert gate.outcome({"shop.py": FIXED_SHOP}, base="main") == DONE
