"""What a person decides after a loop: to merge it, send it back, answer it, waive a doubt or amend the contract."""

from trueloop.agents.loop.budget import SPENDING, Spending

from support.project import (
    FIX_BOTH,
    FIX_SHIPPING,
    FIX_TOTAL,
    FIXED_SHOP,
    SHOP_TESTS,
    UNITTEST,
    by_round,
    edit,
    reply,
)


def told(words):
    return f'grep -q "{words}" "$TRUELOOP_BRIEF"'


def state_of(project, loop):
    return next(item["state"] for item in project.run("list", "--json").json["items"] if item["id"] == loop)


def test_accept_makes_one_commit_named_after_the_task_and_the_loop_reads_as_accepted(project):
    project.shop(task="Charge by weight. A kilo costs 3, e.g. 21 for seven.")
    caveat = reply(notes="Weights below zero still pass.")
    loop = project.loop(
        by_round(f"{FIX_TOTAL}; {caveat}", "true", FIX_SHIPPING), "--markdown", project.top / "a.md"
    ).json
    assert (loop["agent_says"], loop["tried"]) == (["Weights below zero still pass."], [])
    assert "own words" in (project.top / "a.md").read_text().partition("below zero")[0]

    assert project.run("accept", loop["id"]).code == 0
    assert project.git("log", "--format=%s").splitlines() == ["Charge by weight", "Save"]
    assert (project.git("show", "HEAD:shop.py"), project.git("status", "--short")) == (FIXED_SHOP, "")
    shown = project.run("wait", loop["id"], "--json")
    assert (shown.code, shown.json["state"], shown.json["outcome"]) == (0, "accepted", "done")
    assert state_of(project, loop["id"]) == "accepted"
    assert [project.run(*args).code for args in (("accept", loop["id"]), ("reject", loop["id"], "--why", "No"))] == [
        2,
        2,
    ]


def test_work_that_is_sent_back_is_not_done_until_it_changes(project):
    loop = project.shop().loop(FIX_BOTH).json["id"]
    assert project.run("reject", loop, "--why", "Say what a kilo costs.").code == 0
    assert (state_of(project, loop), project.run("accept", loop).code) == ("sent_back", 2)

    idle = project.loop("true", "--resume", "--rounds", "2")
    assert (idle.json["outcome"], idle.codes) == ("out_of_rounds", {"empty_change"})
    again = project.loop(
        f"{told('what a kilo costs')} && echo '# 3 a kilo' >> shop.py", "--resume", "--rounds", "9"
    ).json
    assert (again["id"], again["outcome"], again["rejections"][0]["why"]) == (loop, "done", "Say what a kilo costs.")

    assert project.run("accept", loop, "--rounds").code == 0
    assert project.git("show", "HEAD:shop.py") == FIXED_SHOP + "# 3 a kilo\n"
    assert project.git("rev-parse", "HEAD") == project.git("rev-parse", again["branch"])


def test_a_question_is_answered_and_dropped_work_warns_later_loops(project):
    project.shop(checks={"tests": UNITTEST, "own": "test -f shop.py"}, criteria=["Of the file's own task"])
    asked = project.loop(f"{FIX_TOTAL}; {reply(question='What does a kilo cost?')}", "--task", "Mend the shop")
    assert (asked.code, asked.json["outcome"], asked.json["why"]) == (3, "question", "What does a kilo cost?")
    assert [check["name"] for check in asked.json["best"]["checks"]] == ["tests", "own"]

    loop = project.loop(f"{told('kilo cost.*Three')} && {FIX_SHIPPING}", "--resume", "--answer", "Three.").json
    assert (loop["id"], loop["outcome"]) == (asked.json["id"], "done")

    assert project.run("reject", loop["id"], "--drop", "--why", "Use the price table.").code == 0
    assert project.run("loop", loop["id"], "--resume", "--agent", "true").code == 2
    assert project.loop(f"{told('refused its work: Use the price')} && {{ {FIX_BOTH}; }}", "--task", "Again").code == 0


def test_a_waiver_shows_at_once(project):
    loop = project.shop(criteria=["It reads well", "It is quick"]).loop(FIX_BOTH).json
    first, second = (reason["id"] for reason in loop["best"]["reasons"])
    project.run("waive", first, "--why", "I read it")
    shown = project.run("show", loop["id"], "--json").json
    assert (shown["state"], [reason["id"] for reason in shown["best"]["waived"]]) == ("review", [first])

    assert "is now done" in project.run("waive", second, "--why", "I timed it").out
    shown = project.run("wait", loop["id"], "--json")
    assert (shown.code, shown.json["outcome"], shown.json["rounds"][0]["verdict"]) == (0, "done", "done")
    assert sum("I timed it" in note for note in shown.json["best"]["notes"]) == 1
    assert project.loop("exit 1", "--resume").json["outcome"] == "done"


def test_a_round_that_looked_worse_goes_on_once_the_wrong_test_is_amended(project):
    wrong = SHOP_TESTS.replace('"Green Tea")', '"Green Tea")\n        self.assertEqual(total(1, 1), 2)')
    project.shop({"tests/test_shop.py": wrong})
    undo = edit("price \\* quantity", "price + quantity")
    loop = project.loop(by_round(FIX_TOTAL, f"{undo}; {reply(conflict='test_label adds')}")).json
    assert (loop["outcome"], loop["best_round"], loop["tried"]) == ("conflict", None, [])

    project.commit({"tests/test_shop.py": SHOP_TESTS})
    assert project.run("freeze", loop["id"], "--again").code == 0
    loop = project.loop(FIX_SHIPPING, "--resume").json
    assert (loop["outcome"], project.git("show", f"{loop['branch']}:shop.py")) == ("done", FIXED_SHOP)
    brief = project.run("show", loop["id"], "3", "--json").json["brief"]
    assert "-        self.assertEqual(total(1, 1), 2)" in brief and "the work of round 1" in brief
    assert "Already tried" not in brief


def test_each_check_gives_its_reviewer_the_whole_time(project):
    project.shop(stop={"minutes": 1}).freeze()
    ledger = project.home.ledger
    ledger.write(ledger.entries(kind="freeze")[0].id, SPENDING, Spending(elapsed=600))
    reviewer = f"sleep 0.5; {reply(objections=[])}"
    assert project.check({"shop.py": FIXED_SHOP}, "--reviewer", reviewer).code == 0


def test_undoing_work_that_was_sent_back_is_not_done(project):
    loop = project.shop({"shop.py": FIXED_SHOP}).loop("echo '# tidy' >> shop.py", "--allow-green").json["id"]
    project.run("reject", loop, "--why", "That is no tidier.")
    undone = project.loop("git checkout start -- shop.py", "--resume", "--rounds", "2")
    assert [reason["code"] for reason in undone.json["rounds"][1]["reasons"]] == ["empty_change"]


def test_with_nothing_red_a_question_waits_for_its_answer_and_the_work_after_it_is_delivered(project):
    half = f"echo '# half' >> shop.py; {reply(question='Which unit?')}"
    assert project.shop({"shop.py": FIXED_SHOP}).loop(half, "--allow-green").json["outcome"] == "question"
    loop = project.loop(f"{told('Kilos')} && echo '# kilos' >> shop.py", "--resume", "--answer", "Kilos.").json
    assert loop["outcome"] == "done"
    assert project.git("show", f"{loop['branch']}:shop.py") == FIXED_SHOP + "# half\n# kilos\n"


def test_with_nothing_red_the_promised_round_is_delivered(project):
    agent = by_round("echo '# half' >> shop.py", "echo '# rest' >> shop.py; echo '<promise>DONE</promise>'")
    loop = project.shop({"shop.py": FIXED_SHOP}).loop(agent, "--allow-green", "--completion-promise", "DONE").json
    assert (loop["outcome"], loop["best_round"]) == ("done", 2)


def test_work_that_broke_an_old_test_goes_on_once_tests_may_be_edited(project):
    dearer = f"{edit('3 . weight', '4 * weight')}; {reply(conflict='test_shipping has the old rate')}"
    assert project.shop({"shop.py": FIXED_SHOP}).loop(dearer, "--allow-green").json["outcome"] == "conflict"
    resumed = project.loop(edit("21", "28", "tests/test_shop.py"), "--resume", "--edit-tests", "--rounds", "2")
    assert (resumed.json["outcome"], "behaviour_changed" in resumed.codes) == ("review", True)


def test_a_test_that_came_after_the_freeze_is_still_guarded_when_a_loop_resumes(project):
    project.shop(criteria=["It reads well"]).freeze()
    project.commit({"tests/test_more.py": SHOP_TESTS.replace("shipping(7), 21", "shipping(2), 6")})
    loosen = edit("assertEqual(shipping(2), 6)", "assertTrue(shipping(2))", "tests/test_more.py")
    loop = project.loop(f"{FIX_BOTH}; {loosen}", "--edit-tests", "--rounds", "1")
    doubts = {reason["code"]: reason["id"] for reason in loop.json["best"]["reasons"]}
    project.run("waive", doubts.pop("criterion_unproved"), "--why", "I read it")
    assert doubts and project.loop("true", "--resume").json["outcome"] == "review"
