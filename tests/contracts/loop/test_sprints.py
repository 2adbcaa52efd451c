"""Sprint Contracts as teams write them: criteria first, and the tests by the agent."""

import json
import shlex

from trueloop.contracts.spec.acceptance import cited_for, ids_of, with_links
from trueloop.contracts.spec.contract import Contract

from support.gate import Gate
from support.project import FIXED_SHOP, LABEL, UNITTEST, by_round

TAX = "def tax(net):\n    return net // 10\n"
TAX_TESTS = """\
import unittest

import shop


class Tax(unittest.TestCase):
    def test_tenth(self):
        self.assertEqual(shop.tax(500), 50)

    def test_rounds_down(self):
        self.assertEqual(shop.tax(19), 1)

    def test_label(self):
        self.assertEqual(shop.label("a"), "A")
"""
TENTH, ROUNDS = (f"tests/test_tax.py::Tax::test_{name}" for name in ("tenth", "rounds_down"))
WORK = {"shop.py": f"{FIXED_SHOP}\n\n{TAX}", "tests/test_tax.py": TAX_TESTS}
SPRINT = {
    "feature_id": "tax",
    "feature_name": "Tax on orders",
    "done_criteria": ["税是 十分之一"],
    "test_requirements": {"unit_tests": ["Rounding"]},
    "constraints": {"must_pass": [UNITTEST], "max_new_files": 1},
}


def evidence(*tests):
    return {"checklist": [{"id": f"ac-00{n}", "evidence": f"test: {test}"} for n, test in enumerate(tests, 1)]}


def writing(files):
    texts = {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in texts.items())


def test_criteria_that_differ_in_spacing_are_one_and_an_item_is_known_by_words_or_id():
    contract = Contract(
        task="t", checks={"tests": "true"}, criteria=["税是 十分之一", "Is  quick.", "is quick", "Last"]
    )
    links = {"checklist": [{"id": "ac-002", "criterion": "税是十分之一。", "evidence": "test: a; test: b::c"}]}
    criteria = with_links(contract, links, "file").criteria
    assert [(each.text, each.tests) for each in criteria] == [
        ("税是 十分之一", ("a", "b::c")),
        ("Is  quick.", ()),
        ("Last", ()),
    ]
    assert ids_of(criteria) == ["ac-002", "ac-001", "ac-003"]
    items = [
        {"criterion": "IS QUICK", "id": "ac-003", "evidence": "test: x"},
        {"id": "ac-003", "evidence": ["test: y"]},
    ]
    assert cited_for(criteria, {"checklist": items}, "file") == {"Is  quick.": ("x",), "Last": ("y",)}


def test_the_agents_evidence_counts_only_if_it_fails_without_the_change(project):
    gate = Gate(project.shop({"shop.py": FIXED_SHOP, "trueloop.yaml": {"sprint_contract": SPRINT}}))
    gate.freeze()
    file = "tax.acceptance.json"
    assert gate.outcome({"shop.py": WORK["shop.py"]}) == ("not_done", {"criterion_unmet", "criterion_unproved"})
    assert gate.outcome({**WORK, file: evidence(TENTH, "test_never_written")}) == ("not_done", {"criterion_unmet"})
    assert "tax.acceptance.json" in gate.check({file: '{"checklist": '})["reasons"][0]["message"]
    idle = gate.check({file: evidence("Tax::test_label", LABEL)})
    assert (idle["verdict"], [each["state"] for each in idle["criteria"]]) == ("review", ["unproved", "unproved"])
    done = gate.check({file: evidence("test_tax.py", ROUNDS)})
    assert (done["verdict"], len(done["new_tests"])) == ("done", 3)
    assert [(set(each["tests"]), each["chosen_by_agent"]) for each in done["criteria"]] == [
        ({TENTH, ROUNDS}, True),
        ({ROUNDS}, True),
    ]


def test_a_criterion_whose_tests_were_green_before_is_not_ticked(project):
    criteria = [{"text": "Labels stay", "tests": "test_label"}, {"text": "Totals are right", "tests": "test_total"}]
    project.shop(criteria=criteria).freeze()
    out = project.write({"shop.py": FIXED_SHOP}).run("check").out
    assert "=  Labels stay" in out and "✓  Totals are right" in out and "passed before the work too" in out


def test_a_feature_list_on_a_green_project_ends_with_its_acceptance_files_filled_in(project):
    file = "contracts/tax.acceptance.json"
    ours = {"owner": "billing", "checklist": [{"criterion": "税是十分之一", "note": "mine", "passed": True}]}
    plan = {"features": [{"id": "tax"}, {"id": "later", "name": "Nobody has described this"}]}
    files = {"contracts/tax.contract.json": {"sprint_contract": SPRINT}, file: ours, "feature_list.json": plan}
    project.shop({"shop.py": FIXED_SHOP, **files})
    name_them = (
        f'grep -q "Required unit test: Rounding" "$TRUELOOP_BRIEF" && {writing({file: evidence(TENTH, ROUNDS)})}'
    )
    answer = project.loop(by_round(writing(WORK), name_them), "feature_list.json", "--acceptance", "../all.json").json
    assert [feature["state"] for feature in answer["features"]] == ["done", "review"]
    everything = json.loads(project.read("../all.json"))
    assert [(item["id"], item["passed"]) for item in everything["checklist"]] == [
        ("tax/ac-001", True),
        ("tax/ac-002", True),
        ("later", False),
    ]
    filled = json.loads(project.git("show", f"{answer['branch']}:{file}"))
    first = filled["checklist"][0]
    assert (filled["status"], filled["owner"], first["note"], first["evidence"]) == (
        "done",
        "billing",
        "mine",
        f"test: {TENTH}",
    )
    assert project.git("log", "--format=%s", answer["branch"]).splitlines() == [
        "Record the progress",
        "Tax on orders",
        "Save",
    ]


def test_accept_brings_the_acceptance_file_as_the_waivers_leave_it(project):
    sprint = {**SPRINT, "done_criteria": ["It reads well"]}
    project.shop({"shop.py": FIXED_SHOP, "tax.contract.json": {"sprint_contract": sprint}})
    claims = {"status": "done", "checklist": [{"id": "ac-001", "passed": True}, *evidence("", ROUNDS)["checklist"]]}
    loop = project.loop(writing({**WORK, "tax.acceptance.json": claims}), "tax.contract.json").json
    filled = json.loads(project.git("show", f"{loop['branch']}:tax.acceptance.json"))
    assert (filled["status"], [item["passed"] for item in filled["checklist"]]) == ("in_review", [False, True])
    project.run("waive", loop["best"]["reasons"][0]["id"], "--why", "I read it")
    assert project.run("accept", loop["id"]).code == 0
    assert json.loads(project.git("show", "HEAD:tax.acceptance.json"))["status"] == "done"
