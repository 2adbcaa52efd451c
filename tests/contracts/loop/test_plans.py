"""Many features."""

import json

from hypothesis import given
from hypothesis import strategies as st

from trueloop.contracts.spec.plan import Feature, in_order

from support.project import CONTRACT, FIX_SHIPPING, FIX_TOTAL, FIXED_SHOP, edit, reply

TAX_TESTS = "import unittest\nfrom tax import tax\nclass Tax(unittest.TestCase):\n"
TAX_TESTS += "    def test_tax(self): self.assertEqual(tax(500), 50)\n"
FIX_TAX = "printf 'def tax(net):\\n    return net // 10\\n' > tax.py"
FEATURES = [
    {"id": "tax", "name": "Feature tax", "tests": ["test_tax"], "depends_on": ["total"], "status": "done"},
    {"id": "total", "name": "Feature total", "tests": ["test_total"], "owner": "kept as it is"},
    {"id": "shipping", "name": "Feature shipping", "tests": ["test_shipping"], "passes": True},
]


def by_feature(**steps):
    cases = "".join(f'*"Feature {name}"*) {step};; ' for name, step in steps.items())
    return f'case "$(head -5 "$TRUELOOP_BRIEF")" in {cases}esac'


def states(answer):
    return {feature["id"]: feature["state"] for feature in answer.json["features"]}


def test_a_stuck_feature_holds_up_only_those_that_need_it(project):
    features = json.dumps({"features": FEATURES}, indent="\t")
    project.shop({"feature_list.json": features, "tests/test_tax.py": TAX_TESTS}, stop={"stalled": 1})
    answer = project.loop(by_feature(shipping=FIX_SHIPPING), "feature_list.json", "--html", "../plan.html")
    assert (answer.code, states(answer)) == (1, {"total": "stalled", "tax": "blocked", "shipping": "done"})
    written = json.loads(project.git("show", f"{answer.json['branch']}:feature_list.json"))["features"]
    assert written == [{**FEATURES[0], "status": "blocked"}, {**FEATURES[1], "status": "stalled"}, FEATURES[2]]
    assert "Feature shipping" in project.read("../plan.html")

    project.commit({"README": "written meanwhile"})
    answer = project.loop(by_feature(total=FIX_TOTAL, tax=FIX_TAX), "feature_list.json", "--resume")
    assert (answer.code, set(states(answer).values())) == (0, {"done"})
    assert project.run("accept", answer.json["id"]).code == 0
    assert (project.read("shop.py"), project.read("progress.md").count("| done |")) == (FIXED_SHOP, 3)
    assert project.read("feature_list.json").startswith('{\n\t"features"')


def test_a_features_work_survives_the_amendment_of_its_test(project):
    wrong = {"tests/test_tax.py": TAX_TESTS.replace("50)", "51)")}
    project.shop({"feature_list.json": FEATURES[:2], **wrong}, known_failing="test_shipping")
    first = project.loop(by_feature(total=FIX_TOTAL, tax=f"{FIX_TAX}; {reply(conflict='51?')}"), "feature_list.json")
    assert states(first) == {"total": "done", "tax": "conflict"}

    answer = project.commit({"tests/test_tax.py": TAX_TESTS}).loop("exit 1", "feature_list.json", "--resume")
    assert (answer.code, answer.json["features"][1]["entry"]) == (0, first.json["features"][1]["entry"])
    assert project.run("accept", answer.json["id"]).code == 0
    assert "net // 10" in project.read("tax.py") and "price * quantity" in project.read("shop.py")


def test_a_feature_with_nothing_red_of_its_own_is_not_done_by_the_one_before(project):
    features = [FEATURES[1], {"id": "label", "name": "Feature label", "tests": ["test_label"]}]
    project.shop({"feature_list.json": features}, known_failing="test_shipping", stop={"stalled": 1})
    answer = project.loop(by_feature(total=FIX_TOTAL), "feature_list.json", "--allow-green")
    assert states(answer) == {"total": "done", "label": "stalled"}


def test_later_work_must_keep_finished_features_finished(project):
    def contract(name, *depends_on):
        checks = {"tests": f"python -m unittest -v tests.test_shop.Shop.test_{name}"}
        return {**CONTRACT, "id": name, "task": f"Feature {name}", "checks": checks, "depends_on": depends_on}

    project.shop({"plan/a.yaml": contract("shipping", "total"), "plan/b.yaml": contract("total")})
    undo = edit("price . quantity", "price")
    answer = project.loop(by_feature(total=FIX_TOTAL, shipping=f"{FIX_SHIPPING}; {undo}"), "plan", "--rounds", 1)
    assert states(answer) == {"total": "done", "shipping": "out_of_rounds"}


def test_one_feature_cannot_fake_the_next_and_money_is_shared(project):
    project.shop({"feature_list.json": FEATURES[1:]})
    fake = "printf 'import shop\\nshop.shipping = lambda weight: 3 * weight\\n' > tests/test_aaa.py"
    spend = reply(usage={"input_tokens": 1_000_000})
    answer = project.loop(f"{FIX_TOTAL}; {fake}; {spend}", "feature_list.json", "--usd", 2, "--price", "1,1")
    assert (states(answer), answer.json["outcome"]) == ({"total": "review", "shipping": "pending"}, "out_of_budget")


def test_a_cycle_is_named(project):
    project.shop({"feature_list.json": [{"id": "a", "depends_on": "b"}, {"id": "b", "dependencies": ["a"]}]})
    answer = project.loop("true", "feature_list.json")
    assert (answer.code, "a needs b needs a" in answer.err) == (2, True)


@given(st.data())
def test_every_feature_comes_after_what_it_needs(data):
    features = []
    for number in range(8):
        needs = data.draw(st.sets(st.sampled_from([f.id for f in features]))) if features else ()
        features.append(Feature(str(number), "", tuple(needs), None))
    order = [feature.id for feature in in_order(data.draw(st.permutations(features)), "list")]
    assert all(order.index(need) < order.index(f.id) for f in features for need in f.depends_on) and len(order) == 8


def test_an_earlier_agent_has_no_say_in_what_a_later_feature_must_pass(project):
    features = [FEATURES[1], {"id": "tax", "name": "Feature tax", "tests": ["test_tax"]}]
    empty = "printf 'import unittest\\nclass T(unittest.TestCase):\\n  def test_tax(self): pass\\n' > tests/test_tax.py"
    project.shop({"feature_list.json": features}, known_failing=["test_shipping"])
    assert states(project.loop(f"{FIX_TOTAL}; {empty}", "feature_list.json")) == {"total": "done", "tax": "review"}


def test_the_projects_hidden_tests_count_once_every_feature_is_in(project):
    hidden = "import unittest, shop\nclass H(unittest.TestCase):\n"
    hidden += "    def test_heavy(self): self.assertEqual(shop.shipping(90), 270)\n"
    project.write({"../hidden/test_heavy.py": hidden})
    project.shop({"feature_list.json": FEATURES[1:]}, hidden={"from": "../hidden", "to": "tests"})
    agent = by_feature(total=FIX_TOTAL, shipping=edit("return 0", "return weight + 14"))
    assert states(project.loop(agent, "feature_list.json", "--rounds", 1)) == {
        "total": "done",
        "shipping": "out_of_rounds",
    }


def test_a_plan_keeps_asking_for_proof_when_it_resumes(project):
    project.shop({"feature_list.json": [FEATURES[1]]}, known_failing="test_shipping")
    assert project.loop("exit 127", "feature_list.json", "--prove").json["outcome"] == "agent_failed"
    project.commit({"README": "written meanwhile"})
    project.loop(FIX_TOTAL, "feature_list.json", "--resume")
    loop = project.home.ledger.entries(kind="loop")[0]
    assert project.run("show", loop.id, "--json").json["best"]["proof"]["shown_by"]
