"""Flaky tests, ids that change from run to run, and other ways to be done by accident."""

import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trueloop.contracts.gate import ContractTerms, FrozenContract, ids
from trueloop.contracts.gate.assessment import assess
from trueloop.contracts.gate.frozen import CheckBaseline
from trueloop.contracts.spec.contract import Contract
from trueloop.core.results import RED_BY_SUBTEST, Evidence, Result, Status
from trueloop.experiments.checks import CheckRun

from support.gate import DONE, Gate, counter
from support.project import CONTRACT, FIXED_SHOP, LABEL, SHIPPING, SHOP, SHOP_TESTS, TOTAL, UNITTEST

HALF = SHOP.replace("price + quantity", "price * quantity")


def frozen(project, files=None, **contract):
    gate = Gate(project.shop(files, **contract))
    gate.freeze()
    return gate


def test_a_flaky_test_neither_blocks_a_fix_nor_counts_as_one(project):
    keys, runs = counter(project)
    gate = frozen(project, {"tests/test_shop.py": SHOP_TESTS + f"        assert {runs} % 2 == 0\n"}, **keys)
    marks = project.top / "marks"
    for parity in (0, 1):  # It is red in the first run of one verdict, and green in that of the other.
        if len(list(marks.iterdir())) % 2 != parity:
            (marks / f"extra{parity}").touch()
        view = gate.check({"shop.py": FIXED_SHOP})
        assert (view["verdict"], view["flaky"], view["fixed"]) == ("done", [LABEL], [SHIPPING, TOTAL])


def test_a_flaky_test_that_is_the_task_must_pass_every_time(project):
    keys, runs = counter(project)
    moody = FIXED_SHOP.replace("name.title()", f"name.title() * ({runs} not in (2, 6))")
    gate = frozen(project, {"shop.py": moody}, criteria=[{"text": "Steady", "tests": "test_label"}], **keys)
    view = gate.check({"shop.py": moody + "RATE = 3\n"})
    assert (view["codes"], view["fixed"]) == ({"unsteady"}, [])
    view = gate.check({"shop.py": FIXED_SHOP})
    assert (view["verdict"], view["fixed"]) == ("done", [LABEL])


def test_a_test_that_fails_in_two_ways_is_red_and_not_flaky(project):
    keys, runs = counter(project)
    two_ways = HALF.replace("return 0", f"return 0 // ({runs} % 2)")
    assert frozen(project, {"shop.py": two_ways}, **keys).check({"README": ""})["failing"] == [SHIPPING]


def named_by(value):
    """The shop's tests, with the red test of shipping named after the value, and listed only if the shop says so."""
    return (
        f"import random, shop, string, uuid\n{SHOP_TESTS}\n"
        f"if getattr(shop, 'SHIPS', True): setattr(Shop, 'test_shipping_' + {value}, Shop.test_shipping)\n"
        "del Shop.test_shipping\n"
    )


@pytest.mark.parametrize("value", ["uuid.uuid4().hex", "''.join(random.sample(string.ascii_lowercase, 8))"])
def test_a_random_id_neither_excuses_a_red_test_nor_blocks_its_fix(project, value):
    gate = frozen(project, {"tests/test_shop.py": named_by(value)})
    assert gate.outcome({"shop.py": HALF + "SHIPS = False\n"}) == ("not_done", {"tests_missing"})
    view = gate.check({"shop.py": FIXED_SHOP})
    assert (view["verdict"], len(view["fixed"]), view["total"]) == ("done", 2, 3)


def test_a_date_may_change_after_the_freeze_in_visible_and_hidden_ids(project):
    tests = named_by("__import__('os').environ['TODAY']")
    project.env["TODAY"] = "2030_12_31"
    files = {"tests/test_shop.py": tests, "../hidden/test_far.py": tests}
    gate = frozen(project, files, env="TODAY", hidden={"from": "../hidden", "to": "tests"})
    project.env["TODAY"] = "2031_01_01"
    assert gate.outcome({"shop.py": HALF + "SHIPS = False\n"}) == ("not_done", {"tests_missing"})
    view = gate.check({"shop.py": FIXED_SHOP})
    assert (view["verdict"], view["hidden"]) == ("done", {"total": 3, "failed": 0})


def test_an_id_that_the_work_changed_is_not_followed(project):
    gate = frozen(project, {"tests/test_shop.py": named_by("shop.DAY"), "shop.py": SHOP + "DAY = '2030_12_31'\n"})
    assert gate.outcome({"shop.py": FIXED_SHOP + "DAY = '2031_01_01'\n"}) == ("not_done", {"tests_missing"})


VALUES = st.sampled_from(
    [
        st.uuids().map(str),
        st.datetimes().map(str),
        st.dates().map(lambda day: day.strftime("%a %b %d/%m/%Y")),
        st.integers(min_value=1).map(lambda address: f"<Cart object at {address:#x}>"),
        st.text("abcxyz_09", min_size=8, max_size=8).map(lambda name: f"/tmp/tmp{name}/cart.json"),
    ]
).flatmap(lambda values: st.tuples(values, values))


@given(VALUES, st.sampled_from(["t.py::test_a[{}]", "m::TestA/{}", "t.js::cart > keeps {} safe"]))
def test_an_id_is_followed_whatever_value_it_holds_and_never_into_another_file(values, form):
    old, new = (form.format(value) for value in values)
    assert ids.successors([old], [f"other{new}", new]) == {old: new}
    assert ids.successors([old], [f"other{new}"]) == {}


def test_each_new_id_stands_for_one_old_one():
    gone = [f"t.py::test_a[{uuid.UUID(int=number)}]" for number in range(3)]
    assert ids.successors(gone, ["t.py::test_b[7]", "t.py::test_a[8]"]) == {gone[0]: "t.py::test_a[8]"}


def reported(*tests):
    results = [Result(case, status, evidence=(Evidence("", why),), family="tests") for case, status, why in tests]
    return CheckRun("tests", int(any(result.red for result in results)), 0, "", "", tests=tuple(results))


def failures(before, now, **contract):
    terms = ContractTerms(Contract.model_validate({**CONTRACT, **contract}), "")
    baseline = CheckBaseline(0, {case: status for case, status, _ in before}, reports=True, tests=True)
    assessment = assess(FrozenContract(terms, {"tests": baseline}), [reported(*now)], declares=lambda _: True)
    return [failure.case for failure in assessment.failures]


def test_a_subtest_may_skip_only_if_it_did_at_the_freeze():
    old, new = ((f"t.py::a (subtest {label})", Status.SKIPPED, "no") for label in ("old", "new"))
    assert failures([("t.py::a", Status.FAILED, ""), old], [("t.py::a", Status.PASSED, ""), old, new]) == [new[0]]


def test_a_go_test_is_excused_with_its_red_subtests_and_only_with_all_of_them():
    parent = ("m::TestA", Status.FAILED, RED_BY_SUBTEST)
    old, task = ((f"m::TestA/{name}", Status.FAILED, "wrong") for name in ("old", "task"))
    before, fixed = [parent, old, task], (task[0], Status.PASSED, "")
    assert failures(before, [parent, old, fixed], known_failing="old") == []
    assert failures(before, before, known_failing="old") == [parent[0], task[0]]
    assert failures(before, [(*parent[:2], "its own"), old, fixed], known_failing="old") == [parent[0]]


def test_an_agent_that_changes_nothing_is_not_done_where_nothing_was_red(project):
    project.shop({"shop.py": FIXED_SHOP}, stop={"rounds": 1}).freeze()
    answer = project.write({"README": "The user's own edit."}).loop("true", "--allow-green")
    assert (answer.code, answer.codes) == (1, {"empty_change"})
    assert project.loop("echo 'RATE = 3' >> shop.py", "--allow-green").json["outcome"] == "done"


def test_tests_are_protected_unless_the_contract_says_otherwise(project):
    unsaid = {"task": CONTRACT["task"], "checks": {"tests": UNITTEST}, "baseline_runs": 2}
    gate = frozen(project, {"trueloop.yaml": unsaid})
    assert (
        "protected_changed"
        in gate.check({"shop.py": HALF, "tests/test_shop.py": SHOP_TESTS.replace("21", "0")})["codes"]
    )
    assert gate.outcome({"shop.py": FIXED_SHOP, "tests/test_shop.py": SHOP_TESTS}) == DONE
