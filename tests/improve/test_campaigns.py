import json

import pytest

from trueloop import agents
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.improve.proposers import FunctionProposer
from trueloop.improve.reports.campaign import campaign_report
from trueloop.improve.reports.files import html, markdown

from support.improving import BOT, CASES, adding, campaign, files, in_turn, reasons, said, shell_adding
from support.project import by_round, eventually

pytestmark = pytest.mark.usefixtures("no_sandbox")


def link(task):
    (task.folder / "prompt.md").unlink()
    (task.folder / "prompt.md").symlink_to("cases.jsonl")
    return said("a link")


def test_each_gate_gives_its_reason_and_only_real_gains_reach_the_branch(project):
    script = [
        (None, adding("fix b", cases=["b-train-0"])),
        ("schema", adding("fix c", risk="")),
        ("schema", adding("fix c", cases=["c-validation-0"])),
        ("boundary", adding("pass", file="bot.py")),
        ("boundary", adding("{}", file="cases.jsonl", layer="skill")),
        ("boundary", adding(*"abcdef")),
        ("boundary", link),
        ("application", adding("def (", file="bot.py", layer="protocol")),
        ("application", adding("def answer(text): raise KeyError(1)", file="bot.py", layer="protocol")),
        ("activation", adding()),
        ("attribution", adding("Look dates up.", cases=["c-train-0"])),
        ("regression", adding("fix c", "break a protected")),
        ("duplicate", adding("Break a protected!", "fix  c")),
        ("generalization", adding("c train 1 train-mark: yes")),
        ("generalization", adding("fix c", "break a validation", "break b validation")),
        ("benefit", adding("<b>Think</b> twice.")),
        (None, adding("fix c")),
    ]
    project.commit(files(max_lines=5, editable={"context": "prompt.md", "protocol": "bot.py", "skill": "*"}))
    before = project.own_state()
    view = campaign(project, in_turn(*(step for _, step in script)))

    assert reasons(view) == [reason for reason, _ in script]
    assert [each["case_runs"] for each in view["proposals"] if each["reason"] == "duplicate"] == [0]
    assert view["proposals"][11]["cases"] == ["a-protected-0"]
    assert view["proposals"][0]["family_deltas"] == {"b": 1}
    assert (view["test"]["before"], view["test"]["after"], view["test"]["uses"]) == (0.25, 0.75, 1)
    assert project.git("show", f"{view['branch']}:prompt.md") == "Answer well.\nfix b\nfix c\n"
    assert project.git("diff", "--name-only", "main", view["branch"]) == "prompt.md\n"
    assert project.own_state() == before
    assert [group["families"] for group in view["remaining"]] == [["d"]]
    report = campaign_report(project.home, project.home.ledger.entry(view["id"]))
    page = html(report)
    assert "&lt;b&gt;Think" in page and "<b>Think" not in page
    assert "+fix c" in markdown(report)


def test_two_patches_that_help_alone_and_harm_together_are_not_merged(project):
    project.write(files("clash\n"))
    view = campaign(project, in_turn(adding("fix b")), in_turn(adding("fix c")))

    [merge] = view["merges"]
    assert reasons(view) == [None, None]
    assert (merge["verdict"], view["best"]) == ("rejected", "1a")
    scores = [merge["ablation"][key] for key in ("neither", "parent_alone", "other_alone", "together")]
    assert scores == [0.25, 0.5, 0.5, 0.25]
    assert {case[0] for case in merge["cases"]} == {"a", "b"}
    assert (
        "alone, 1a moves the score by +25.0 points and 1b by +25.0; together they move it by +0.0" in merge["message"]
    )
    assert {each["name"]: each["leads"] for each in view["pareto"]} == {"1a": [], "1b": ["c"]}


def test_complementary_patches_are_merged_and_needless_ones_pruned(project):
    project.commit(files())
    view = campaign(project, in_turn(adding("fix b"), adding("fix all")), in_turn(adding("fix c")))

    assert [merge["verdict"] for merge in view["merges"]] == ["accepted"]
    assert [(each["other"], each["verdict"]) for each in view["prunings"]] == [("1a", "accepted"), ("1b", "accepted")]
    assert (view["outcome"], view["changes"]) == ("done", ["2"])
    assert project.git("show", f"{view['branch']}:prompt.md") == "Answer well.\nfix all\n"


def test_the_last_failure_of_a_family_can_be_fixed_although_it_was_shown(project):
    few = [case for case in CASES if case["id"] in ("a-train-0", "b-train-0", "c-train-0", "c-validation-0")]
    project.write(files(cases=few))
    assert reasons(campaign(project, in_turn(adding("fix b")))) == [None]


def test_the_registry_outlives_a_campaign_and_every_use_of_the_test_split_counts(project):
    project.write(files())
    idle = [adding("Think twice before you speak."), adding("Be brief."), adding("Use a warm tone.")]
    first = campaign(project, in_turn(*idle))
    briefs = []

    def again(task):
        briefs.append(task.brief)
        return adding("Please, think TWICE before you speak")(task)

    project.write({"notes.txt": "unrelated"})
    second = campaign(project, in_turn(again))

    assert (first["state"], first["branch"], reasons(second)) == ("not_improved", None, ["duplicate"])
    assert first["id"] in second["proposals"][0]["message"]
    assert "the last 3 changes to prompt.md (context) all failed: 3 benefit" in briefs[0]
    assert (first["test"], second["test"]) == (None, None)
    assert [campaign(project, in_turn(adding("fix b")))["test"]["uses"] for _ in range(2)] == [1, 2]
    assert reasons(campaign(project, in_turn(again), retry_rejected=True)) == ["benefit"]


SCORER = """\
def judge(output, case):
    risky = case["family"] == "a"
    return {"score": output == "yes", "metrics": {"tp": risky and output == "yes", "fn": risky and output != "yes"}}
"""


def test_guards_refuse_a_gain_and_name_what_it_would_sacrifice(project):
    guards = [
        {"name": "recall", "metric": "tp", "over": ["tp", "fn"], "may_not": "fall"},
        {"metric": "size", "files": "prompt.md", "at_most": 60},
    ]
    project.write({**files(guards=guards, suite={"score": {"python": "scorer:judge"}}), "scorer.py": SCORER})
    steps = adding("fix all", "break a train"), adding("fix b", "x" * 60), adding("fix b")
    view = campaign(project, in_turn(*steps))

    recall, size, _ = view["proposals"]
    assert reasons(view) == ["regression", "regression", None]
    assert recall["message"] == "recall would go from 1 to 0.5; it may not fall"
    assert sorted(recall["cases"]) == [f"a-train-{n}" for n in range(4)]
    assert size["case_runs"] == 0


def test_a_guard_on_a_figure_that_nobody_reports_is_refused(project):
    project.write(files(guards=[{"metric": "recal", "may_not": "fall"}]))
    with pytest.raises(InputError, match="no scorer reports 'recal'"):
        campaign(project, in_turn(adding("fix b")))


@pytest.mark.parametrize(("limit", "most"), [("case_runs", 160), ("usd", 1.6)])
def test_a_budget_is_kept_and_leaves_room_for_the_test_split(project, limit, most):
    project.write(files("pay\n"))
    view = campaign(project, in_turn(adding("fix b"), adding("fix c"), adding("fix d")), limits={limit: most})

    assert view["outcome"] == "out_of_budget"
    assert view["case_runs"] <= 160 and round(view["usage"]["usd"], 9) <= 1.6
    assert view["test"]["after"] == 0.5


def test_the_time_limit_cuts_a_slow_candidate_short(project):
    project.write(files(suite={"timeout": 3600}))
    slow = adding("import time; time.sleep(3600)", file="bot.py", layer="protocol")
    view = campaign(project, in_turn(slow), limits={"minutes": 0.1})
    assert (view["outcome"], view["proposals"]) == ("out_of_time", [])


def test_challenge_cases_and_other_settings_follow_the_test(project):
    hard = [{"id": f"hard-{n}", "input": f"b hard {n}", "expected": "yes", "split": "challenge"} for n in range(3)]
    bot = BOT.replace("LINES = ", "import os\nLINES = [] if os.getenv('DEAF') else ")
    project.write({**files(cases=CASES + hard, settings={"deaf": {"env": {"DEAF": 1}}}), "bot.py": bot})
    view = campaign(project, in_turn(adding("fix b")))

    finals = [(each["split"], each["setting"], each["after"], each["uses"]) for each in view["finals"]]
    assert finals == [("challenge", "", 1, 1), ("test", "deaf", 0.25, 2)]


def test_a_killed_campaign_goes_on_without_repeating_work(project):
    project.commit(files(stop={"rounds": 2}))
    running = project.start("improve", "suite.yaml", "--agent", by_round(shell_adding("fix b"), "sleep 600"))
    ledger = project.home.ledger
    eventually(lambda: any(len(ledger.events(e.id, "candidates")) == 2 for e in ledger.entries()), "round 1")
    running.kill()
    running.communicate()
    view = campaign(project, agents.resolve(shell_adding("fix c")), resume=True)

    assert [(each["round"], each["verdict"]) for each in view["proposals"]] == [(1, "accepted"), (2, "accepted")]
    judged = sum(each["case_runs"] for each in (*view["proposals"], *view["prunings"]))
    assert view["case_runs"] == 2 * 32 + judged + 2 * 12
    assert json.loads(project.run("show", view["id"], "2", "--json").out)["brief"].startswith("# Improve")


def test_an_outage_is_held_against_no_proposal(project):
    scorer = "from pathlib import Path\ndef judge(output):\n    Path('up').read_text()\n    return output == 'yes'\n"
    project.write({**files(suite={"score": {"python": "scorer:judge"}}), "scorer.py": scorer, "up": ""})

    def cut_the_line(task):
        (project.dir / "up").unlink()
        return adding("fix b")(task)

    with pytest.raises(BrokenEnvironment, match="no longer does"):
        campaign(project, in_turn(cut_the_line))
    project.write({"up": ""})
    assert reasons(campaign(project, FunctionProposer(lambda _: None), resume=True)) == [None]


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ({"improve": None}, "has no `improve` block"),
        ({"improve": {"editable": {"prompt": ["prompt.md"]}}}, "'prompt' is no layer"),
        ({"improve": {"editable": ["prompt.md"]}}, "list the files by layer"),
        ({"improve": {"editable": {"context": "a"}, "guards": [{"metric": "usd"}]}}, "exactly one of may_not"),
        ({"improve": {"editable": {"context": "a"}, "stop": {"case_runs": 50}}}, "too few"),
        ({"target": {"http": "http://127.0.0.1:1/"}}, "add `dev.start`"),
        ({"target": "recorded"}, "recorded"),
    ],
)
def test_a_suite_that_cannot_be_improved_is_refused_before_anything_runs(project, suite, message):
    project.write(files(suite=suite))
    with pytest.raises(InputError, match=message):
        campaign(project, in_turn())
    assert not project.home.ledger.entries()
