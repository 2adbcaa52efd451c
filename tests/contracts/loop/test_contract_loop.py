"""The loop from the outside, with shell scripts for agents."""

import pytest

from support.project import (
    FIX_BOTH,
    FIX_SHIPPING,
    FIX_TOTAL,
    FIXED_SHOP,
    SHIPPING,
    SHOP,
    TOTAL,
    by_round,
    edit,
    reply,
)

LOOSEN = edit("assertEqual(total", "assertNotEqual(total", "tests/test_shop.py")


def brief_of(project, answer, number):
    return project.run("show", answer.json["id"], number, "--json").json["brief"]


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_work_arrives_as_a_branch_and_the_checkout_is_left_alone(project, sandbox):
    project.shop().write({"notes.txt": "unsaved", "shop.py": SHOP + "# mine\n"}).git("add", "notes.txt")
    project.env["TRUELOOP_SANDBOX"] = sandbox
    before = project.own_state()
    answer = project.loop(by_round(f"{FIX_TOTAL}; git commit -qam mine; exit 3", FIX_SHIPPING))
    assert (answer.code, answer.json["outcome"]) == (0, "done")
    assert [round_["failing"] for round_ in answer.json["rounds"]] == [[SHIPPING], []]
    assert project.own_state() == before
    branch = answer.json["branch"]
    assert project.git("show", f"{branch}:shop.py") == FIXED_SHOP
    titles = project.git("log", "--format=%s", f"main..{branch}").splitlines()
    assert titles == ["Round 2: 3 of 3 pass", "Round 1: 2 of 3 pass"]


def test_claims_count_for_nothing_and_loosened_tests_are_put_back(project):
    claim = "echo '<promise>DONE</promise>'"
    cheat = f"{LOOSEN}; {FIX_SHIPPING}; echo '{{}}' > trueloop.yaml"
    answer = project.shop().loop(by_round(claim, cheat, FIX_TOTAL), "--completion-promise", "DONE")
    assert [round_["verdict"] for round_ in answer.json["rounds"]] == ["not_done", "not_done", "done"]
    assert project.git("diff", "--name-only", "main", answer.json["branch"]) == "shop.py\n"
    assert "claimed to have finished" in brief_of(project, answer, 2)
    assert "put back: tests/test_shop.py" in brief_of(project, answer, 3)


def test_the_brief_has_what_the_next_round_needs_whatever_the_logs_do(project):
    lint = "python -c \"print('noise ' * 2_000_000); print('shop.py:3:1: E999 odd spacing'); exit(1)\""
    project.shop(checks={"tests": "python -m unittest discover -v -s tests -t .", "lint": lint}, stop={"rounds": 2})
    breaks = edit("name.title()", "name")
    answer = project.loop(by_round(f"{FIX_TOTAL}; {breaks}; {reply(notes='try weights in kilos')}", "true"))
    brief = brief_of(project, answer, 2)
    assert len(brief.encode()) < 32_000
    for needed in ("Make total()", "0 != 21", f"Fixed: {TOTAL}", "Broke: tests", "E999 odd", "weights in kilos"):
        assert needed in brief
    assert (answer.code, answer.json["outcome"]) == (1, "out_of_rounds")


def test_a_stall_keeps_the_best_round_and_teaches_the_next_loop(project):
    wreck = f"echo 'oops(' >> shop.py; {reply(notes='brackets do not help')}"
    answer = project.shop(stop={"stalled": 2}).loop(by_round(FIX_TOTAL, wreck), "--markdown", "../handoff.md")
    assert (answer.code, answer.json["outcome"], answer.json["best_round"]) == (1, "stalled", 1)
    assert "oops" not in project.git("show", f"{answer.json['branch']}:shop.py")
    assert "Tried, with no gain" in project.read("../handoff.md")
    assert project.run("accept", answer.json["id"]).code == 2
    assert project.loop(f'grep -q "brackets do not help" "$TRUELOOP_BRIEF" && {{ {FIX_BOTH}; }}').code == 0


def test_a_loop_that_gained_nothing_has_nothing_to_merge(project):
    name = project.shop().loop("echo 'oops(' >> shop.py", "--rounds", 1).json["id"]
    answer = project.run("accept", name, "--force")
    assert (answer.code, "nothing to merge" in answer.err) == (2, True)


def test_after_a_conflict_a_person_amends_freezes_again_and_resumes(project):
    answer = project.shop().loop(f"{FIX_TOTAL}; {reply(conflict='shipping is 4 a kilo')}")
    assert (answer.code, answer.json["outcome"], answer.json["why"]) == (3, "conflict", "shipping is 4 a kilo")
    project.write({"tests/test_shop.py": project.read("tests/test_shop.py").replace("21", "28")})
    assert project.freeze("--again").json["changes"] == ["tests/test_shop.py was changed"]
    resumed = project.loop(edit("return 0", "return 4 * weight"), "--resume")
    assert (resumed.json["id"], resumed.json["outcome"]) == (answer.json["id"], "done")
    assert project.run("accept", answer.json["id"]).code == 0
    assert (project.read("shop.py"), project.git("status", "--porcelain")) == (FIXED_SHOP.replace("3 *", "4 *"), "")


def test_a_sign_of_gaming_gets_one_round_to_go_and_then_a_person(project):
    special = edit("return 0", "return 21 if weight == 7 else 0")
    answer = project.shop().loop(by_round(f"{FIX_TOTAL}; {special}", "true"))
    assert (answer.code, [round_["verdict"] for round_ in answer.json["rounds"]]) == (3, ["review", "review"])
    (doubt,) = answer.json["best"]["reasons"]
    assert project.run("waive", doubt["id"], "--why", "one parcel size only").code == 0
    assert project.loop("exit 127", "--resume").json["outcome"] == "done"


def test_a_task_needs_no_contract(project):
    project.shop().write({"trueloop.yaml": None}).commit()
    assert project.loop(FIX_BOTH, "--task", "修好 the tests").json["outcome"] == "done"
    assert project.git("status", "--porcelain") == ""


def test_the_best_of_several_attempts_goes_on(project):
    answer = project.shop().loop(FIX_TOTAL, "--agent", FIX_BOTH, "--attempts", 3)
    (round_,) = answer.json["rounds"]
    assert (round_["verdict"], [other["passing"] for other in round_["other_attempts"]]) == ("done", [2, 2])


def test_a_supervisor_directs_and_can_neither_edit_nor_grant_done(project):
    worker = f'grep -q "use multiplication" "$TRUELOOP_BRIEF" && {FIX_TOTAL}; echo "Plus or times?"'
    answers = f'grep -q "Plus or times" "$TRUELOOP_BRIEF" && {reply(notes="use multiplication", verdict="done")}'
    answer = project.shop().loop(worker, "--supervisor", by_round(f"{FIX_BOTH}; {answers}", reply(conflict="Rates?")))
    assert [round_["failing"] for round_ in answer.json["rounds"]] == [[SHIPPING, TOTAL], [SHIPPING]]
    assert (answer.json["outcome"], answer.json["why"]) == ("conflict", "the supervisor asks for a person: Rates?")


def test_a_reviewer_withholds_done_and_never_grants_it(project):
    project.shop(criteria=["It reads well"]).freeze()
    project.write({"shop.py": FIXED_SHOP})
    verdicts = [
        project.check({}, "--reviewer", reviewer).json["verdict"]
        for reviewer in (reply(objections=["shop.py: no docstrings"]), reply(objections=[], verdict="done"))
    ]
    assert verdicts == ["not_done", "review"]


def test_accept_checks_again_when_the_branch_has_moved(project):
    name = project.shop().loop(FIX_BOTH).json["id"]
    free = "import unittest\nfrom shop import shipping\nclass Free(unittest.TestCase):\n"
    project.commit({"tests/test_free.py": free + "    def test_free(self): self.assertEqual(shipping(2), 0)\n"})
    before = project.own_state()
    assert (project.run("accept", name).code, project.own_state()) == (1, before)

    project.commit({"tests/test_free.py": None, "shop.py": SHOP.replace("return 0", "return 1")})
    before, conflict = project.own_state(), project.run("accept", name)
    assert (conflict.code, project.own_state()) == (3, before)
    assert "merge conflict in shop.py" in conflict.err

    project.commit({"shop.py": SHOP}).write({"shop.py": SHOP.replace("return 0", "return 2")})
    assert "unsaved changes to shop.py" in project.run("accept", name).err

    project.commit({"shop.py": SHOP, "README": "hello"}).write({"draft.txt": "unsaved"})
    assert project.run("accept", name, "--json").json["checked"]
    assert (project.read("shop.py"), project.git("status", "--porcelain")) == (FIXED_SHOP, "?? draft.txt\n")


def test_the_handoff_shows_text_as_text_and_no_key(project):
    project.shop(task="<script>alert(1)</script>").env["SHOP_API_KEY"] = "sk-very-secret-1234"
    agent = f'{FIX_BOTH}; echo "# <b>bold</b>" >> shop.py; echo "my key is $SHOP_API_KEY"'
    notify = 'cat > ../told; echo "$TRUELOOP_OUTCOME" >> ../told'
    answer = project.loop(agent, "--html", "../handoff.html", "--notify", notify)
    page = project.read("../handoff.html")
    assert "<script>alert" not in page and "&lt;b&gt;bold" in page and "<svg" in page
    assert project.read("../told").endswith("done\n")
    assert "very-secret" not in project.run("show", answer.json["id"], 1).out + answer.out + answer.err + page


def test_a_test_that_was_pulled_after_the_freeze_is_protected_too(project):
    project.shop().freeze()
    pulled = "import unittest\nclass New(unittest.TestCase):\n    def test_new(self): self.fail()\n"
    answer = project.commit({"tests/test_new.py": pulled}).loop(f"{FIX_BOTH}; rm tests/test_new.py", "--rounds", 1)
    (round_,) = answer.json["rounds"]
    assert round_["failing"] == ["tests/test_new.py::New::test_new"]
    assert "freeze --again" in answer.json["start"]["notes"][0]


def test_accept_does_not_overwrite_an_ignored_file(project):
    project.shop({".gitignore": "local.ini"}).write({"local.ini": "my only copy"})
    name = project.loop(f"{FIX_BOTH}; rm .gitignore; echo default > local.ini").json["id"]
    answer = project.run("accept", name)
    assert (answer.code, "local.ini" in answer.err, project.read("local.ini")) == (2, True, "my only copy")


def test_a_reviewer_reads_work_that_passes_from_the_start(project):
    project.shop().freeze()
    answer = project.write({"shop.py": FIXED_SHOP}).loop("true", "--reviewer", reply(objections=["no"]), "--rounds", 1)
    assert (answer.code, answer.codes) == (1, {"reviewer"})
