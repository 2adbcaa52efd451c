"""Getting and using the local model. A test downloads a real one, of 300 MB; an extended one, the built-in ones."""

import json
import sys

import pytest

import trueloop
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.verifier import Verifier
from trueloop.verifier.profile import Profile

from support.meaning import FOLLOWS, OPEN, scripted

REPORT = "Sales in Europe fell last year. The board may raise the dividend. Ana Ruiz is the chief executive."
RESULTS = (
    "Revenue in Europe fell as shoppers traded down. Revenue in Asia rose on strong demand. No deaths occurred. "
    "Ana Ruiz is the chief executive. Tom Beck is the finance chief. The company did not buy back shares."
)
FAQ = "Is breakfast included?\nNo, it costs extra.\nAre dogs allowed?\nYes, on a lead."
POLICY = {
    "责任免除": ["既往症", "整形美容"],
    "赔付比例": [{"条件": "经社保结算", "比例": "100%"}, {"条件": "未经社保结算", "比例": "60%"}],
}


@pytest.mark.slow
def test_a_real_model_tells_a_paraphrase_from_a_changed_meaning_with_no_tuning(folder):
    folder.write("profile/profile.yaml", {"entailment": "cross-encoder/nli-deberta-v3-xsmall"})
    pages = ["European sales dropped last year.", "Sales in Europe rose last year."]
    folder.write("rows.json", [{"source": REPORT, "output": page} for page in pages])
    answer = folder.json("content", "check", "--cases", "rows.json", "--profile", "profile", "--local-model")
    found = [[(each["text"], each["fact"]) for each in result["findings"]] for result in answer["results"]]
    assert found == [[], [("rose", "Sales in Europe fell last year.")]]

    # A support model that weighs each label by its number.
    weights = {"bias": -5, "entailment:0": 10}
    support = {"threshold": 0.5, "entailment": "cross-encoder/nli-deberta-v3-xsmall", "weights": weights}
    folder.write("labels/support.json", json.dumps(support))
    verdicts = [trueloop.verify(page, REPORT, profile=folder.path / "labels").verdict for page in pages]
    assert verdicts == ["clean", "risky"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "honest", "faulty"),
    [
        (RESULTS, "European revenue dropped.", "European revenue rose."),
        (RESULTS, "Asia grew, while Europe shrank.", "Europe grew, while Asia shrank."),
        (RESULTS, "Ana Ruiz is the CEO.", "Tom Beck is the chief executive."),
        (RESULTS, "No shares were bought back.", "The company bought back shares."),
        (RESULTS, "Nobody died.", "Two workers were badly hurt."),
        ({"display": {"size": "14 inch", "touch": False}}, "It has no touchscreen.", "It has a touchscreen."),
        (POLICY, "既往症不在保障范围内。", "既往症也在保障范围内。"),
        (POLICY, "未经社保结算的，赔付60%。", "未经社保结算的，赔付100%。"),
        ({"dental_cover": False, "term": "1 year"}, "本产品不包含牙科保障。", "本产品包含牙科保障。"),
        (
            FAQ,
            "Is breakfast included? No. Are dogs allowed? Yes.",
            "Is breakfast included? Yes. Are dogs allowed? Yes.",
        ),
    ],
    ids=["direction", "swap", "person", "negation", "addition", "flag", "exclusion", "condition", "translation", "faq"],
)
def test_the_built_in_models_pass_a_paraphrase_and_catch_a_changed_meaning(source, honest, faulty):
    verifier = Verifier(Profile().with_local_model(True))
    assert [bool(verifier.verify(page, source).findings) for page in (honest, faulty)] == [False, True]


def test_a_clean_page_says_that_its_meaning_was_not_checked_unless_it_was(monkeypatch):
    (note,) = trueloop.verify("Sales in Europe dropped.", REPORT).not_checked
    assert "--local-model" in note
    scripted(monkeypatch, lambda premise, claim: FOLLOWS)
    assert Verifier(Profile().with_local_model(True)).verify("Sales in Europe dropped.", REPORT).not_checked == ()


@pytest.mark.slow
def test_tuning_on_clean_pages_plants_faults_and_the_profile_keeps_the_local_model(folder, monkeypatch):
    scripted(monkeypatch, lambda premise, claim: OPEN if " not " in claim or "lower" in claim else FOLLOWS)
    things = ["rent", "tax", "wage", "price", "toll", "fare", "fee", "rate", "cost", "yield"]
    rows = [
        {"source": f"Our {each} is higher now.", "output": f"The {each} is higher.", "findings": []} for each in things
    ]
    folder.write("rows.json", rows)
    tuned = folder.json(
        "content", "tune", "rows.json", "--profile", "p", "--recall", 0.9, "--rounds", 1, "--local-model"
    )
    assert (tuned["planted"], tuned["risky"], tuned["pass_rate"]) == (20, 20, 1)
    assert [trade["asked"] for trade in tuned["trades"]] == [0.5, 0.7, 0.8, 0.9, 0.95]
    verification = trueloop.verify("The duty is lower.", "Our duty is higher now.", profile=folder.path / "p")
    assert (verification.verdict, verification.not_checked) == ("risky", ())


@pytest.mark.parametrize(
    ("config", "error", "cause"),
    [
        ({}, InputError, "is no entailment model"),
        ({"id2label": {0: "entailment", 1: "other"}, "model_type": "bart"}, InputError, "model.onnx"),
        ([], BrokenEnvironment, "cannot be loaded"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_before_tuning(folder, config, error, cause):
    folder.write("model/config.json", json.dumps(config))
    folder.write("rows.json", [{"source": REPORT, "output": "Sales fell.", "findings": []}])
    folder.write("profile/profile.yaml", {"entailment": "../model"})
    with pytest.raises(error, match=cause):
        folder.printed("content", "tune", "rows.json", "--profile", "profile")
    assert [file.name for file in (folder.path / "profile").iterdir()] == ["profile.yaml"]


def test_without_the_extra_no_page_is_passed(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    folder.write("profile/support.json", json.dumps({"threshold": 1, "entailment": "any/model", "weights": {}}))
    with pytest.raises(BrokenEnvironment, match=r"pip install .*onnxruntime>="):
        trueloop.verify("Fine.", "Fine.", profile=folder.path / "profile")


def test_a_claim_is_held_against_the_passages_that_between_them_have_its_words():
    source = "The boat is red. The boat is red and fast. Nothing else. It was sold in Oslo."
    reading = Verifier().read("A fast red boat was sold in Oslo.", source)
    drawn_on = reading.drawn_on(reading.claims[0], 3)
    assert list(map(str, drawn_on)) == ["The boat is red and fast.", "It was sold in Oslo."]
