"""A model's or an agent's reading of the traces. A claim is kept only where the steps that it cites exist."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from trueloop.agents import Agent, Turn, run_once
from trueloop.core.errors import BrokenEnvironment
from trueloop.core.fields import Text
from trueloop.core.results import Usage
from trueloop.core.text import clip
from trueloop.evals.spec.improve import Layer
from trueloop.improve.diagnosis.groups import Group, findings_of, grouped
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation, excerpt, step_line
from trueloop.improve.diagnosis.scope import Scope
from trueloop.runtime import models

OUTPUT = 0
"""The number under which a trial's output is cited, since many traces have no steps."""
_BRIEF_BYTES, _TRIAL_BYTES = 160_000, 8_000
_AGENT_SECONDS = 1_800
_ASK = f"""\
Below are failed trials of a system, each with a first guess at its cause. Group them by their real cause, not by their
symptom. For each group give the final cause, the behaviour that led to it, the mechanism in the system that allows that
behaviour, and the layer to fix. For each trial in a group, cite the numbers of the steps that show it; {OUTPUT} is the
output. Leave out a trial that you cannot explain. {models.DATA_RULE}"""


class _Citation(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    case: str
    steps: list[int]
    note: str = ""


class _Claim(BaseModel):
    cause: Text
    behaviour: Text
    mechanism: Text
    layer: Layer
    trials: list[_Citation]


class _Analysis(BaseModel):
    groups: list[_Claim]


async def deepen(
    samples: Sequence[CaseTrial], groups: Sequence[Group], analyst: Agent | models.Model, scope: Scope
) -> tuple[list[Group], Usage, list[str]]:
    """The groups anew, the cost, and notes on what was dropped. Trials that it did not explain keep their cause."""
    shown = {sample.result.case: (sample, text) for sample, text in _within_budget(groups)}
    reading, usage = await _ask(analyst, "\n\n".join([_ASK, *(text for _, text in shown.values())]))
    explained: dict[int, Explanation] = {}
    notes = []
    for claim in reading.groups:
        texts = [excerpt(text, 400).rstrip(".") for text in (claim.cause, claim.behaviour, claim.mechanism)]
        cause = Cause(texts[0], texts[1], texts[2], claim.layer, analyst.name)
        for cited in claim.trials:
            sample = shown[cited.case][0] if cited.case in shown else None
            if sample and cited.steps and {OUTPUT, *(step.number for step in sample.steps)}.issuperset(cited.steps):
                explained.setdefault(id(sample), Explanation(cause, tuple(cited.steps), excerpt(cited.note, 300)))
            else:
                why = "steps that its trace does not have" if sample and cited.steps else "no step of a trial shown"
                notes.append(f'dropped "{excerpt(cause.behaviour, 80)}" for {excerpt(cited.case, 80)}: it cites {why}')
    findings = [(sample, explained.get(id(sample), finding)) for sample, finding in findings_of(samples, scope)]
    return grouped(samples, findings, scope), usage, notes


def _within_budget(groups: Sequence[Group]) -> Iterator[tuple[CaseTrial, str]]:
    """As many trials as fit the brief, with their texts, taken from each group in turn."""
    left, cases = _BRIEF_BYTES, set()
    for row in itertools.zip_longest(*(group.examples for group in groups)):
        for group, example in zip(groups, row, strict=True):
            if example and example.sample.result.case not in cases:
                text = _trial(example.sample, group.cause)
                left -= len(text.encode())
                if left < 0:
                    return
                cases.add(example.sample.result.case)
                yield example.sample, text


def _trial(sample: CaseTrial, guess: Cause) -> str:
    result = sample.result
    share = max(60, _TRIAL_BYTES // (2 * len(sample.steps) or 1))
    lines = [
        f"case: {result.case}",
        *(f"{key}: {excerpt(sample.case[key], 600)}" for key in ("input", "expected") if key in sample.case),
        *(step_line(step, share) for step in sample.steps),
        f"{OUTPUT}. output: {excerpt(result.output, 600)}",
        *(f"{each.source}: {excerpt(f'{each.message} {each.detail}', 600)}" for each in result.evidence[:3]),
        f"first guess: {guess.final}. {guess.behaviour}.",
    ]
    return models.fenced("trial", clip("\n".join(lines), 2 * _TRIAL_BYTES))


async def _ask(analyst: Agent | models.Model, prompt: str) -> tuple[_Analysis, Usage]:
    if isinstance(analyst, models.Model):
        answer = await models.ask_json(analyst, prompt, _Analysis)
        return answer.value, answer.usage
    brief = f"{prompt}\n\n{models.json_instruction(_Analysis)}\n\n{run_once.HOW_TO_REPLY}"
    with run_once.ProjectView(analyst, Path.cwd()).run_dir() as run_dir:
        report = await run_once.send(analyst, run_dir, Turn(brief, 1, _AGENT_SECONDS))
    if problem := run_once.why_no_reply(report):
        raise BrokenEnvironment(problem)
    try:
        return _Analysis.model_validate({"groups": report.reply.data.get("groups")}), report.usage
    except ValueError as error:
        raise BrokenEnvironment(f"the agent's reply cannot be used: {models.explain(error)}") from None
