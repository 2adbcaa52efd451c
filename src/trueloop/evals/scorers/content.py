"""`content` checks an output against its source. `findings` checks the verifier itself against a case's labels."""

from typing import Any

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.text import counted
from trueloop.core.values import as_text
from trueloop.evals.scorers.base import Mark, Scorer, ScorerFailure, Setting, Trial
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.spec import template
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.verifier import Verification, Verifier
from trueloop.verifier.measures import counts, is_true, matches
from trueloop.verifier.samples import labels_in
from trueloop.verifier.source import read_source


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    if not (check := spec.content):
        return lambda trial, output: _against_labels(spec, setting, trial, output)
    verifier = Verifier(setting.suite_folder / check.profile if check.profile else None)
    panel = await setting.shared(("content", check.profile), verifier.panel)

    async def score(trial: Trial, output: Any) -> Mark:
        try:
            if check.source_file:
                source = read_source(setting.suite_folder / template.fill_text(check.source_file, trial.values))
            else:
                source = template.fill(check.source, trial.values)
            verification = await verifier.check(verifier.read(as_text(output), source), panel)
        except (InputError, template.Unfilled) as error:
            raise ScorerFailure(str(error)) from None
        for step in verification.trace:
            trial.step("reasoning", step.judge, output=step.reasoning)
        if verification.verdict == "unverified":
            gaps = verification.gaps
            raise ScorerFailure(f"unverified: {gaps[0]}", "\n".join(gaps), usage=verification.usage)
        found = verification.findings
        message = f"{counted(len(found), 'finding')}: {found[0].message}" if found else "nothing was found"
        detail = "\n".join([*(f"{each.kind}: {each.message}" for each in found), *verification.gaps])
        return Mark(float(not found), message, detail, {"findings": len(found)}, verification.usage)

    return score


def _against_labels(spec: ScorerSpec, setting: Setting, trial: Trial, output: Any) -> Mark:
    """The score is the page's F1, and 1 for a clean page with no finding."""
    if not (target := setting.suite.target.content):
        raise ScorerFailure("the scorer 'findings' is for the target 'content'")
    try:
        labels = labels_in(wanted(spec, trial), as_text(template.fill(target.page, trial.values)))
    except InputError as error:
        raise ScorerFailure(str(error)) from None
    verification = stored.load(Verification, output)
    if verification.failures:  # The labels that the judge would have found are not misses.
        raise ScorerFailure(verification.failures[0], "\n".join(verification.failures))
    findings = verification.findings
    lines = [
        f"{'found' if any(matches(f, label) for f in findings) else 'missed'}: {label.text or label.kind}"
        for label in labels
    ]
    lines += [f"false alarm: {f.kind}: {f.message}" for f in findings if not is_true(f, labels)]
    lines += verification.gaps
    tally = counts(labels, findings, unverified=verification.verdict == "unverified")
    tp, errors = tally["tp"], tally["fp"] + tally["fn"]
    message = f"{tp} of {counted(len(labels), 'label')} found, with {counted(tally['fp'], 'false alarm')}"
    return Mark(2 * tp / (2 * tp + errors) if errors else 1, message, "\n".join(lines), tally)
