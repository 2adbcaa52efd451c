import csv
import json
import random

import pytest

from trueloop.core.errors import InputError
from trueloop.evals.analysis.calibration import Labelled, corrected

from support.model_server import Fail, ModelServer, Say
from support.suites import recorded


def test_a_sample_is_drawn_blind_and_its_labels_correct_the_score(folder):
    """People pass c0 to c49, and the scorer c10 to c79."""
    run = folder.suite(recorded(*(10 <= number < 80 for number in range(100)))).eval()["id"]
    assert len(set(folder.json("calibrate", run, "--sample", 500)["cases"])) == 100
    with (folder.path / "labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert not {"score", "status"} & rows[0].keys() and rows != sorted(rows, key=lambda row: row["id"])
    with pytest.raises(InputError, match="may hold labels"):
        folder.json("calibrate", run, "--sample", 5)
    folder.write("labels.csv", "ID;Label\n" + "".join(f"c{n};{'Pass' if n < 50 else 'FAIL'}\n" for n in range(100)))
    report = folder.json("calibrate", run)
    assert (report["agreement"], report["false_pass"]["value"], report["false_fail"]["value"]) == (0.6, 0.6, 0.2)
    assert (report["kappa"], report["corrected"]["score"]) == (pytest.approx(0.2), pytest.approx(0.5))
    assert len(report["disagreements"]) == 40 and "corrected" in folder.printed("calibrate", run)
    folder.write("labels.csv", "id,label\n" + "".join(f"c{n},fail\n" for n in range(80, 100)))
    assert "no random sample" in folder.json("calibrate", run)["notes"][-1]
    for rows, words in (
        ("c1,good", "write pass or fail"),
        ("x,pass", "no judged case"),
        ("c1,pass\nc1,no", "other"),
        ("c1,", "no label"),
    ):
        with pytest.raises(InputError, match=words):
            folder.json("calibrate", run, "--labels", folder.write("bad.csv", f"id,label\n{rows}\n"))


@pytest.mark.parametrize(
    ("good", "right", "labels"), [(0.6, 0.85, 100), (0.95, 0.97, 30), (0.5, 0.5, 20), (0.1, 0.9, 50)]
)
def test_the_corrected_interval_covers_the_truth(good, right, labels):
    chance, covered = random.Random(5), 0
    for _ in range(300):
        people = [chance.random() < good for _ in range(400)]
        cases = [Labelled(each, each == (chance.random() < right)) for each in people]
        low, high = corrected(cases[:labels], sum(case.judge for case in cases) / 400, 400, 400).interval
        covered += low <= good <= high
    assert covered / 300 >= 0.91  # Three standard errors below 0.95.


@pytest.mark.slow
def test_a_preference_must_hold_in_both_orders_and_is_paid_for_once(folder):
    def judge(request):
        prompt = request.body["messages"][1]["content"]
        if "broken" in prompt:
            return Fail(400)
        return Say(json.dumps({"better": "B" if "good" in prompt.partition('name="B"')[2] else "A"}))

    def run(outputs):
        cases = [{"id": f"c{at}", "input": at, "expected": "?", "output": text} for at, text in enumerate(outputs)]
        return folder.suite(cases).eval()["id"]

    runs = run(["poor"] * 11), run([*["good"] * 8, "other", "poor", "broken"])
    with ModelServer(judge) as server:
        flags = ("--model", "m", "--model-url", server.url, "--model-setting", "seed=7")
        report = folder.json("prefer", *runs, *flags)
        assert server.requests[0].body["seed"] == 7
        server.requests.clear()
        assert "win rate" in folder.printed("prefer", *runs, *flags)
    assert report["counts"] == {"won": 8, "lost": 0, "tied": 1, "swayed_by_order": 1, "error": 1}
    assert (report["verdict"], report["win_rate"]) == ("better", 9.5 / 11)
    assert all("broken" in request.text for request in server.requests)
