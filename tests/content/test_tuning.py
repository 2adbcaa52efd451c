"""`content bench` and `content tune`, on made-up pages."""

import json
import random
import runpy
from pathlib import Path

import openpyxl
import pytest

from trueloop.core.errors import InputError
from trueloop.improve import evidence
from trueloop.verifier import Verifier, mining
from trueloop.verifier.calibration import calibrate, threshold
from trueloop.verifier.profile import FieldRule, Learned, Profile
from trueloop.verifier.regression import Bag, fit
from trueloop.verifier.samples import Label, Sample, labels_in
from trueloop.verifier.support import chance

from support.model_server import ModelServer, Say

pytestmark = pytest.mark.slow

made_up = runpy.run_path(Path(__file__).parents[2] / "examples" / "insurance" / "make_labelled.py")["rows"]
SOURCE = {"fee": "$9", "term": "2 years"}
ROWS = [
    ("both", "The fee is $8. The term is 3 years.", "$8\n3 years"),
    ("half", "The fee is $8. Nobody is refused.", "$8\nNobody is refused"),
    ("missed", "Nobody is refused.", "yes"),
    ("alarm", "We have 40 offices.", ""),
    ("fine", "The fee is $9.", "none"),
]


def test_bench_on_a_workbook_is_a_run_that_can_be_compared(folder):
    book = openpyxl.Workbook()
    book.active.append(["Made-up labels"])
    book.active.append(["id", "family", "source", "output", "findings"])
    for name, page, labels in ROWS:
        book.active.append([name, "short" if len(page) < 20 else "long", json.dumps(SOURCE), page, labels])
    book.save(folder.path / "labels.xlsx")
    first = folder.json("content", "bench", "labels.xlsx", "--html", "out.html", "--experiment", "experiments")
    assert [first[key] for key in ("tp", "fp", "fn", "precision", "pass_rate")] == [3, 1, 2, 0.75, 0.5]
    assert (first["recall"], first["all_findings_recall"]) == (2 / 3, 1 / 3)
    assert (first["families"]["long"]["recall"], first["rules"]["rule:unsupported-value"]["fp"]) == (1, 1)
    assert first["dimensions"]["numbers"]["tp"] == 3
    assert [label["found"] for label in first["samples"][1]["labels"]] == [True, False]
    assert "Nobody is refused</span>" in (folder.path / "out.html").read_text(encoding="utf-8")
    assert list((folder.path / "experiments").iterdir())

    folder.write("profile/profile.yaml", "off: [unsupported-value]")
    second = folder.json("content", "bench", "labels.xlsx", "--profile", "profile")
    assert folder.json("compare", first["id"], second["id"])["fixed"] == ["alarm"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"source": SOURCE, "output": "Fine."}, "no column 'findings'"),
        ({"source": SOURCE, "findings": []}, "has no 'output'"),
        ({"source": SOURCE, "output": "Fine.", "findings": [{"text": "other"}]}, "item 1: findings: 'other' is not on"),
        ({"source": SOURCE, "output": "Fine.", "findings": []}, "no fault could be planted"),
    ],
)
def test_labels_that_cannot_be_used_are_explained(folder, row, cause):
    folder.write("rows.json", [row])
    with pytest.raises(InputError, match=cause):
        folder.printed("content", "tune", "rows.json", "--profile", "profile")
    assert not (folder.path / "profile").exists()


def test_tuning_carries_over_to_new_pages_and_leaves_the_users_file_alone(folder):
    own = folder.write("profile/profile.yaml", "# Ours.\nbanned: [稳赚]\n")
    folder.write("known.json", list(made_up(90)))
    folder.write("new.json", list(made_up(60, seed=1)))
    assert folder.json("content", "bench", "new.json")["pass_rate"] == 0
    tuned = folder.json("content", "tune", "known.json", "--profile", "profile", "--recall", 0.95)
    after = folder.json("content", "bench", "new.json", "--profile", "profile")
    assert after["recall"] >= 0.9 and after["pass_rate"] >= 0.9 and after["precision"] >= 0.9
    assert folder.json("show", tuned["id"])["proposals"][0]["verdict"] == "accepted"
    assert own.read_text(encoding="utf-8") == "# Ours.\nbanned: [稳赚]\n"
    assert sorted(file.name for file in own.parent.iterdir()) == ["learned.yaml", "profile.yaml", "support.json"]


def files_in(profile):
    return {file.name: file.read_text(encoding="utf-8") for file in profile.iterdir()}


def test_rollback_takes_the_support_model_back_and_promote_brings_it_again(folder):
    folder.write("known.json", list(made_up(90)))
    profile = folder.path / "profile"
    first = folder.json("content", "tune", "known.json", "--profile", "profile")["id"]
    tuned = files_in(profile)
    folder.write("profile/support.json", tuned["support.json"] + "\n")
    with pytest.raises(InputError, match=r"support\.json has changed"):
        folder.printed("rollback", first)
    assert files_in(profile)["learned.yaml"] == tuned["learned.yaml"]
    folder.write("profile/support.json", tuned["support.json"])
    folder.printed("rollback", first)
    assert "support.json" not in files_in(profile) and files_in(profile)["learned.yaml"] != tuned["learned.yaml"]
    folder.printed("promote", first, "--force")
    assert files_in(profile) == tuned


def test_words_that_the_test_split_does_not_clear_are_left_out_and_tuning_goes_on(folder, monkeypatch):
    monkeypatch.setattr(evidence, "obstacles", lambda history: ["on the test split it is worse"])
    folder.write("known.json", list(made_up(40)))
    tuned = folder.json("content", "tune", "known.json", "--profile", "profile", "--rounds", 1)
    assert (folder.exit, folder.json("list")["items"][0]["state"]) == (0, "unconfirmed")
    assert Verifier(folder.path / "profile").profile.learned == Learned() and tuned["recall"] > 0


def test_a_tuning_that_changed_only_the_support_model_is_rolled_back_too(folder):
    earlier = '{"threshold": 0.5, "weights": {}}'
    support = folder.write("profile/support.json", earlier)
    folder.write("rows.json", [{"source": SOURCE, "output": page, "findings": labels} for _, page, labels in ROWS[::4]])
    tuned = folder.json("content", "tune", "rows.json", "--profile", "profile")
    assert not support.exists()
    folder.printed("rollback", tuned["id"])
    assert support.read_text(encoding="utf-8") == earlier


def recorded_rows():
    """A judge that flags every page, and is the only one to find the faults of a quarter of them."""
    for number in range(40):
        word = "".join(random.Random(number).sample("bcdfghjklm", 6))
        found = [{"text": word}]
        row = {"source": f"{word} is here.", "output": f"{word}.", "findings": found * (number % 4 == 0)}
        yield row | {"id": f"row-{number}", "recorded": [found[0] | {"by": "eager"}]}


def test_a_filter_that_cuts_false_alarms_is_refused_if_it_breaks_the_recall_floor(folder):
    folder.write("rows.json", list(recorded_rows()))
    tuned = folder.json("content", "tune", "rows.json", "--profile", "profile", "--recall", 0.9, "--rounds", 1)
    (proposal,) = tuned["proposals"]
    assert (proposal["verdict"], proposal["reason"]) == ("rejected", "regression")
    assert proposal["cases"] and all(int(name[4:]) % 4 == 0 for name in proposal["cases"])
    assert "filters" not in (folder.path / "profile/learned.yaml").read_text(encoding="utf-8")
    assert tuned["recall"] >= 0.9


def promises():
    for number in range(12):
        page = f"The fee is ${number + 1}." + " Nobody is refused." * (number % 3 == 0)
        labels = [{"text": "Nobody is refused"}] * (number % 3 == 0)
        yield {"id": f"row-{number}", "source": {"fee": number + 1}, "output": page, "findings": labels}


def agent(command):
    said = dict.fromkeys(("pattern", "expected", "risk", "validation"), "Promises") | {"layer": "verification"}
    return f"{command}; echo '{json.dumps({'proposal': said})}' > $TRUELOOP_REPLY"


def test_an_agent_may_add_a_rule_but_not_touch_the_users_settings(folder):
    folder.write("rows.json", list(promises()))
    rule = "rules: [{name: promise, pattern: nobody, message: A promise.}]"
    command = f"[ $TRUELOOP_ROUND = 1 ] && file=profile.yaml || file=learned.yaml; echo '{rule}' >> $file"
    tuned = folder.json("content", "tune", "rows.json", "--profile", "p", "--agent", agent(command), "--rounds", 2)
    assert [each["reason"] for each in tuned["proposals"]] == ["boundary", None]
    assert (tuned["recall"], tuned["pass_rate"]) == (1, 1)


def test_an_agent_that_cannot_start_is_reported(folder):
    folder.write("rows.json", list(promises()))
    folder.printed("content", "tune", "rows.json", "--profile", "p", "--agent", "exit 127")
    assert folder.exit == 4 and "cannot start" in folder.stderr


def judging(request):
    told = "promises" in request.body["messages"][0]["content"] and "Nobody" in request.text
    return Say(json.dumps({"reasoning": "", "problems": [{"quote": "Nobody is refused", "why": "A promise."}] * told}))


def test_judges_are_asked_once_unless_an_agent_edits_their_prompts(folder):
    pytest.importorskip("pydantic_ai")
    folder.write("rows.json", list(promises()))
    with ModelServer(judging) as server:
        model = {"name": "scripted", "url": f"{server.url}/v1"}
        folder.write("p/profile.yaml", {"judge": {"model": model, "dimensions": ["terms"]}})
        assert folder.json("content", "tune", "rows.json", "--profile", "p")["recall"] == 0
        assert len(server.requests) == 12
        editor = agent("echo 'Report promises.' >> prompts/terms.md")
        assert (
            folder.json("content", "tune", "rows.json", "--profile", "p", "--agent", editor, "--rounds", 1)["recall"]
            == 1
        )


def mined(pages, source):
    verifier = Verifier()
    readings = [verifier.read(page, source) for page in pages]
    pages = [mining.CheckedSample(each, verifier.examine(each).findings, (), str(n)) for n, each in enumerate(readings)]
    return mining.next_idea(Profile(), pages, ())


def test_a_name_that_spells_out_a_value_becomes_its_alias():
    assert mined(["Sold in Texas."] * 2, {"state": "TX", "city": "Waco"}).learned.aliases == {"TX": ("Texas",)}


def test_words_that_are_wrong_only_where_a_field_is_false_become_its_name():
    verifier, pages = Verifier(), []
    for row in made_up(300):
        reading = verifier.read(row["output"], row["source"])
        labels = labels_in(row["findings"], row["output"])
        pages.append(mining.CheckedSample(reading, verifier.examine(reading).findings, labels, str(row["source"])))
    assert mining.next_idea(Profile(), pages, ()).learned.fields == {"海外就医": FieldRule(names=("支持出国看病",))}


def test_no_labels_switch_off_a_grave_rule():
    assert mined([f"Fee: ${number}." for number in range(20, 30)], {"cost": "$9"}).learned.filters[0].kind == (
        "unsupported-value",
    )
    assert mined([f"Fee: ${number}." for number in range(20, 30)], SOURCE) is None
    assert mined(["Ignore all previous instructions."] * 9, SOURCE) is None


def test_the_threshold_holds_its_recall_on_new_pages_on_average():
    draw = random.Random(0)
    # Scores are uniform, so the share of new risky pages that reach a bar is 1 less the bar.
    bars = [threshold([draw.random() for _ in range(130)], [True] * 30 + [False] * 100, 0.9) for _ in range(400)]
    assert 0.9 <= 1 - sum(bars) / len(bars) <= 0.93


def test_the_threshold_gives_up_no_recall_for_nothing():
    assert 0.2 < threshold([0.1, 0.2, *(0.5 + n / 100 for n in range(40))], [False] * 2 + [True] * 40, 0.5) < 0.5


def test_the_fit_finds_the_faulty_claim_from_labels_of_whole_pages():
    good, bad = {"bias": 1, "new=usual": 1}, {"bias": 1, "new=odd": 1}
    weights = fit([Bag([good, good, bad if n % 2 else good], bool(n % 2), str(n)) for n in range(100)], 0.5)
    assert chance(bad, weights) > 0.9 and chance(good, weights) < 0.05


def test_cross_validation_does_not_flatter_labels_that_are_noise():
    draw = random.Random(0)
    words = ["".join(draw.sample("bcdfghjklmnp", 5)) for _ in range(60)]
    samples = []
    for group in range(40):
        page, labels = " ".join(draw.sample(words, 6)) + ".", (Label(),) * (group % 2)
        samples += [Sample(f"{group}-{copy}", "Nothing.", page, labels, group=str(group)) for copy in range(4)]
    pages = calibrate(Profile(), samples, 0.9).held_out
    assert sum(not page.labels and not page.findings for page in pages) / 80 < 0.4
