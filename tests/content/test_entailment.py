"""The support model with a local entailment model. Most of these need the extra, and download a model of 280 MB."""

import json
import sys

import pytest

import trueloop
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.verifier import Verifier

MODEL = "cross-encoder/nli-deberta-v3-xsmall"
OPPOSITES = [
    ("cheap", "inexpensive", "costly"),
    ("large", "big", "tiny"),
    ("fast", "quick", "slow"),
    ("quiet", "silent", "noisy"),
    ("old", "ancient", "new"),
    ("clean", "spotless", "dirty"),
    ("safe", "secure", "dangerous"),
    ("wet", "damp", "dry"),
]


def rows():
    """A clean page and a risky one differ from their source by one word each, so only meaning tells them apart."""
    for said, same, opposite in OPPOSITES:
        for word in (same, opposite):
            yield {"source": f"The boat is {said}.", "output": f"The boat is {word}.", "findings": word != same}


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def test_a_profile_tuned_with_it_tells_a_synonym_from_an_opposite(folder, transformers):
    for kind in (transformers.AutoTokenizer, transformers.AutoModelForSequenceClassification):
        kind.from_pretrained(MODEL).save_pretrained(folder.path / "model")
    folder.write("rows.json", list(rows()))
    folder.write("profile/profile.yaml", {"entailment": "../model"})
    assert folder.json("content", "tune", "rows.json", "--profile", "profile", "--recall", 0.8)["pass_rate"] > 0.7

    # The weights are only good with their own model, so they keep it until the next tuning.
    folder.write("profile/profile.yaml", {})
    source = "It was built in spring. The room is warm."
    assert trueloop.verify("The room is heated.", source, profile=folder.path / "profile").verdict == "clean"
    folder.write("new.json", [{"source": source, "output": "The room is freezing."}])
    (result,) = folder.json("content", "check", "--cases", "new.json", "--profile", "profile")["results"]
    assert [finding["fact"] for finding in result["findings"]] == ["The room is warm."]


def test_a_model_that_cannot_classify_is_refused_before_tuning(folder, transformers):
    tiny = transformers.BertConfig(hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4)
    transformers.BertModel(tiny).save_pretrained(folder.path / "model")
    transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder.path / "model")
    folder.write("rows.json", list(rows()))
    folder.write("profile/profile.yaml", {"entailment": "../model"})
    with pytest.raises(InputError, match="is no entailment model"):
        folder.printed("content", "tune", "rows.json", "--profile", "profile")
    (folder.path / "model/model.safetensors").unlink()
    with pytest.raises(BrokenEnvironment, match="cannot be loaded"):
        folder.printed("content", "tune", "rows.json", "--profile", "profile")
    assert [file.name for file in (folder.path / "profile").iterdir()] == ["profile.yaml"]


def test_without_the_extra_no_page_is_passed(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    folder.write("profile/support.json", json.dumps({"threshold": 1, "entailment": "any/model", "weights": {}}))
    with pytest.raises(BrokenEnvironment, match=r"pip install .torch>="):
        trueloop.verify("Fine.", "Fine.", profile=folder.path / "profile")


def test_a_claim_is_held_against_the_passages_that_between_them_have_its_words():
    source = "The boat is red. The boat is red and fast. Nothing else. It was sold in Oslo."
    reading = Verifier().read("A fast red boat was sold in Oslo.", source)
    drawn_on = reading.drawn_on(reading.claims[0], 3)
    assert list(map(str, drawn_on)) == ["The boat is red and fast.", "It was sold in Oslo."]
