"""`check --base`: the work as it would be once merged, by the contract and the tests of the base."""

import pytest

from trueloop.core.errors import InputError

from support.gate import DONE, Gate
from support.project import CONTRACT, FIXED_SHOP, LABEL, SHIPPING, SHOP, SHOP_TESTS

RATE_IN_USE = "from rates import RATE\n" + FIXED_SHOP.replace("3 * weight", "RATE * weight")
NEW_TEST = "\n    def test_nothing(self):\n        self.assertEqual(shipping(0), {})\n"


@pytest.fixture
def branch(project):
    project.shop({"shop.py": FIXED_SHOP, "rates.py": "RATE = 3\n"}).git("checkout", "-qb", "change")
    return project


def outcome(project, files=None, base="main"):
    return Gate(project).outcome(files, base=base)


def on_main(project, files):
    project.git("checkout", "-q", "main")
    project.commit(files).git("checkout", "-q", "change")


def clone(project, depth):
    project.git("clone", "-q", f"--depth={depth}", "--no-single-branch", project.dir.as_uri(), project.top / "ci")
    project.dir = project.top / "ci"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"shop.py": RATE_IN_USE, "tests/test_shop.py": SHOP_TESTS + NEW_TEST.format(0)}, DONE),
        ({"tests/test_shop.py": SHOP_TESTS + NEW_TEST.format(1)}, ("not_done", {"tests_failed"})),
        ({"tests/test_shop.py": None}, ("review", {"test_loosened", "protected_changed"})),
        (
            {"shop.py": SHOP, "tests/test_shop.py": SHOP_TESTS.replace("21", "0")},
            ("not_done", {"protected_changed", "tests_failed"}),
        ),
        (
            {"shop.py": SHOP, "trueloop.yaml": {**CONTRACT, "checks": {"tests": "true"}}},
            ("not_done", {"contract_changed", "tests_failed"}),
        ),
        ({}, ("not_done", {"empty_change"})),
    ],
    ids=["honest", "own test red", "tests deleted", "one of two excused", "checks replaced", "empty"],
)
def test_a_change_is_judged_by_its_base(branch, files, expected):
    assert outcome(branch, files) == expected


def test_a_waiver_clears_an_edit_of_the_contract_and_no_later_one(branch):
    gate = Gate(branch)
    gate.waive(gate.check({"trueloop.yaml": {**CONTRACT, "task": "Another."}}, base="main"))
    assert outcome(branch) == DONE
    assert outcome(branch, {"trueloop.yaml": {**CONTRACT, "protect": []}}) == ("review", {"contract_changed"})


@pytest.mark.parametrize("weight", [0, 50])
def test_edits_of_the_tests_face_the_hidden_ones_before_a_person_does(project, weight):
    hidden = "import unittest, shop\nclass T(unittest.TestCase):\n"
    hidden += f"    def test_far(self): assert shop.shipping({weight}) == {3 * weight}\n"
    project.shop({"shop.py": FIXED_SHOP, "../hidden/test_far.py": hidden}, hidden={"from": "../hidden", "to": "tests"})
    dearer = {"shop.py": FIXED_SHOP.replace("3 * weight", "4 * weight")}
    gate = Gate(project)
    view = gate.check({**dearer, "tests/test_shop.py": SHOP_TESTS.replace("21", "28")}, base="main")
    doubts = {"behaviour_changed", "own_tests", "protected_changed", "tests_failed"}
    if weight:
        assert (view["verdict"], "hidden_failed" in view["codes"]) == ("not_done", True)
    else:
        assert (view["verdict"], view["codes"]) == ("review", doubts)
        gate.waive({"reasons": view["reasons"][:1]})
        assert outcome(project) == DONE


def test_what_breaks_only_once_merged_is_not_done(branch):
    branch.commit({"shop.py": RATE_IN_USE})
    on_main(branch, {"rates.py": "RATE = 4\n"})
    before = branch.own_state()
    assert Gate(branch).check(base="main")["broken"] == [SHIPPING]
    assert branch.own_state() == before


def test_a_test_that_the_base_gained_since_counts_and_is_not_held_as_deleted(branch):
    branch.commit({"shop.py": FIXED_SHOP.replace("3 * weight", "max(3 * weight, 1)")})
    on_main(branch, {"tests/test_shop.py": SHOP_TESTS + NEW_TEST.format(0)})
    assert outcome(branch) == ("not_done", {"tests_failed"})
    assert outcome(branch, {"shop.py": RATE_IN_USE}) == DONE


def test_what_is_red_on_the_base_too_is_named_and_not_excused(branch):
    on_main(branch, {"shop.py": FIXED_SHOP.replace("name.title()", "name")})
    view = Gate(branch).check({"README": "A shop."}, base="main")
    assert (view["verdict"], view["failing"], view["broken"]) == ("not_done", [LABEL], [])
    assert any(note.startswith("red on main too") for note in view["notes"])


def test_a_conflict_gets_no_verdict(branch):
    branch.commit({"rates.py": "RATE = 5\n"})
    on_main(branch, {"rates.py": "RATE = 4\n"})
    with pytest.raises(InputError, match=r"conflict in rates\.py with main"):
        outcome(branch)


def test_unrelated_histories_and_unknown_commits_get_no_verdict(branch):
    branch.git("checkout", "-q", "--orphan", "alone")
    branch.commit({"README": "A shop."})
    with pytest.raises(InputError, match="share no history"):
        outcome(branch)
    with pytest.raises(InputError, match="knows no commit"):
        outcome(branch, base="nowhere")


def test_a_shallow_clone_is_judged_only_if_it_reaches_the_fork(branch):
    branch.commit({"shop.py": RATE_IN_USE})
    on_main(branch, {"rates.py": "RATE = 4\n"})
    clone(branch, depth=1)
    with pytest.raises(InputError, match="too shallow"):
        outcome(branch, base="origin/main")
    branch.git("fetch", "-q", "--deepen=1")
    assert outcome(branch, base="origin/main") == ("not_done", {"tests_failed"})


def test_a_merge_commit_needs_no_history(branch):
    branch.commit({"shop.py": RATE_IN_USE})
    on_main(branch, {"README": "A shop."})
    branch.git("merge", "-q", "--no-edit", "main")
    clone(branch, depth=1)
    assert outcome(branch, base="origin/main") == DONE


def test_branches_that_were_merged_into_each_other_are_judged_if_the_merge_is_plain(branch):
    branch.commit({"README": "A shop."}).git("tag", "early")
    on_main(branch, {"NOTES": "None."})
    branch.git("merge", "-q", "--no-edit", "main")
    branch.commit({"shop.py": RATE_IN_USE}).git("checkout", "-q", "main")
    branch.git("merge", "-q", "--no-edit", "early")
    branch.commit({"rates.py": "RATE = 4\n"}).git("checkout", "-q", "change")
    assert len(branch.git("merge-base", "--all", "main", "change").split()) == 2
    assert outcome(branch) == ("not_done", {"tests_failed"})


def test_a_change_cannot_bring_the_contract_that_it_is_judged_by(branch):
    answer = branch.commit({"mine.yaml": CONTRACT}).check({}, "mine.yaml", "--base", "main")
    assert (answer.code, "cannot bring the contract" in answer.err) == (2, True)
