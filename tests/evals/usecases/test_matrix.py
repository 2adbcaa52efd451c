import json

import pytest

from trueloop.core.errors import InputError
from trueloop.evals.spec.matrix import combinations, labels_of

from support.suites import recorded

pytestmark = pytest.mark.slow

BOT = """
    def right_for(text, share):
        with open("calls.log", "a") as log:
            log.write(".")
        return "yes" if int(text) % 10 < share else "<b>no</b>"

    def good(text, trial):
        trial.usage(usd=0.1)
        return right_for(text, 9)

    def close(text, trial):
        trial.usage(usd=0.1)
        return "no" if text == 0 else right_for(text, 9)

    def poor(text, trial):
        trial.usage(usd=0.1)
        return right_for(text, 2)
"""


def three_bots(folder, cases=40, **keys):
    cases = [{"id": f"c{number}", "input": number, "expected": "yes"} for number in range(cases)]
    return folder.suite(cases, BOT, matrix={"target.python": ["bot:poor", "bot:good", "bot:close"]}, **keys)


def standings(report):
    return [run["standing"] for run in report["runs"]]


def test_every_combination_is_ranked_and_set_side_by_side(folder):
    report = three_bots(folder, min_score=0.9).eval("--html", "all.html")
    assert (standings(report), folder.exit) == (["worse", "best", "not_told_apart"], 0)
    assert (report["best"], report["runs"][1]["values"]) == (report["runs"][1]["id"], {"target.python": "bot:good"})
    page = (folder.path / "all.html").read_text()
    assert "&lt;b&gt;no" in page and "<b>no" not in page and "differ on 29 of 40 cases" in page
    assert "cannot be told from it  bot:close" in folder.printed("compare", "suite.yaml")
    assert folder.json("rescore", report["runs"][0]["id"])["score"] == 0.2


def test_a_clear_loser_is_dropped_and_the_others_are_finished(folder):
    report = three_bots(folder).eval("--drop-losers")
    assert [(run["standing"], run["total"]) for run in report["runs"]] == [
        ("dropped", 16),
        ("best", 40),
        ("not_told_apart", 40),
    ]


@pytest.mark.parametrize("flags", [(), ("--drop-losers",)])
def test_giving_up_is_not_the_best_way_to_meet_an_objective(folder, flags):
    improve = {"editable": {"context": ["a.md"]}, "objective": {"metric": "usd", "should": "fall"}}
    three_bots(folder, cases=20, min_score=0, improve=improve)
    folder.write("bot.py", BOT + "\n    def poor(text, trial):\n        trial.usage(usd=0.001)\n        return ''\n")
    report = folder.eval(*flags)
    assert standings(report)[0] == "broke_a_guard" and "dropped" not in standings(report)


def test_a_matrix_shares_one_cap_and_is_resumed_whole(folder):
    report = three_bots(folder, cases=4).eval("--usd", 0.75)
    assert (round(report["usage"]["usd"], 6), folder.exit) == (0.7, 1) and "unfinished" in standings(report)
    assert round(folder.eval("--resume", "--usd", 0.95)["usage"]["usd"], 6) == 0.9
    assert [run["total"] for run in folder.eval("--resume")["runs"]] == [4, 4, 4]
    with pytest.raises(InputError, match="nothing to resume"):
        folder.eval("--resume")


def test_a_cap_that_cannot_be_kept_stops_the_run(folder):
    run = folder.suite(recorded(*[True] * 9)).eval("--usd", 1)
    assert (run["total"], folder.exit) == (3, 1) and "do not report" in run["notes"][0]
    folder.suite(recorded(True), target={"model": {"name": "m", "url": "http://127.0.0.1:9"}})
    with pytest.raises(InputError, match="needs the price"):
        folder.eval("--usd", 1)


def test_a_priced_judge_does_not_hide_a_target_with_no_price(folder):
    code = "def answer(text, trial):\n    trial.usage(input_tokens=9)\n"
    code += "def judge(output):\n    return {'score': 1, 'usd': 0.01}"
    assert folder.suite(recorded(True, True), code, score=[{"python": "bot:judge"}]).eval("--usd", 1)["total"] == 1


def test_a_whole_part_is_set_before_its_own_parts_and_a_prompt_replaces_its_file():
    matrix = {
        "target.model.prompt": ["a"],
        "target": [{"model": {"name": "m", "prompt_file": "p.md"}}],
        "score.0.k": [3],
    }
    (made,) = combinations({"score": [{"k": 1}], "matrix": matrix}, "suite.yaml")
    assert made.document == {"score": [{"k": 3}], "target": {"model": {"name": "m", "prompt": "a"}}}


def test_long_values_that_begin_alike_get_different_labels():
    labels = labels_of([{"prompt": "x" * 50 + end, "model": {"name": "m"}} for end in "ab"])
    assert [label[:4] for label in labels] == ["1. x", "2. x"]


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ({"repeats": 2}, "must be a list"),
        ({"repeats": [2, 2]}, "a value twice"),
        ({"repets": [1, 2]}, "did you mean 'repeats'"),
        ({"target.recorded.x": [1]}, "is no mapping"),
        ({"repeats": list(range(1, 21)), "timeout": list(range(1, 21))}, "400 combinations"),
        (["repeats"], "must map paths"),
    ],
    ids=lambda value: json.dumps(value)[:20],
)
def test_a_mistaken_matrix_is_explained(matrix, words, folder):
    with pytest.raises(InputError, match=words):
        folder.suite(recorded(True), matrix=matrix).eval()
