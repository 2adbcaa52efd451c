"""A script in place of the local model."""

from trueloop.verifier import Verifier
from trueloop.verifier.meaning import model
from trueloop.verifier.profile import Profile

FOLLOWS, OPEN, CONTRADICTED = model.Chances(0.99, 0), model.Chances(0.001, 0.001), model.Chances(0, 0.999)


class ScriptedModel:
    def __init__(self, answer):
        self.answer, self.asked = answer, []

    def embedder(self):
        return None

    def chances(self, premise, claim):
        self.asked.append((premise, claim))
        return self.answer(premise, claim)

    def verify(self, page, source, **names):
        return Verifier(Profile().with_local_model(True)).verify(page, source, **names)


def scripted(monkeypatch, answer):
    """`answer` is from a premise and a claim to their chances."""
    script = ScriptedModel(answer)
    monkeypatch.setattr(model, "load", lambda name, profile: script)
    return script
