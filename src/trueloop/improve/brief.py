"""The brief that a proposer reads: what it may change, why train cases fail, and what was tried before."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trueloop.core.text import clip, counted, listed
from trueloop.evals.analysis.figures import Formula, Reading
from trueloop.evals.reports.wording import amount, is_headline
from trueloop.evals.spec.improve import Improve
from trueloop.improve.diagnosis import CauseExample, Group
from trueloop.improve.diagnosis.sample import excerpt, step_line
from trueloop.improve.records import Candidate
from trueloop.improve.registry import PastProposal, Registry
from trueloop.runtime.models import DATA_RULE, fenced

_GROUPS, _NAMED_GROUPS, _EXAMPLES, _FAMILIES, _STEPS, _FIGURES = 4, 12, 3, 40, 8, 20
_EXAMPLE_BYTES, _PAST_BYTES, _SHORTEST_BYTES = 2_000, 12_000, 100
_LAYERS = {
    "context": "prompts and what the model is told",
    "memory": "what is kept between steps or cases",
    "skill": "tools and know-how",
    "protocol": "formats and interfaces",
    "orchestration": "the order of steps, retries and budgets",
    "verification": "checks on the system's own work",
    "governance": "what it may and may not do",
}
_SHARES = {
    ("caught", ("risky",)): "the share of labelled pages with any finding",
    ("passed", ("clean",)): "the share of pages without a label that get no finding",
    ("tp", ("tp", "fn")): "the share of labels that are found",
    ("tp", ("tp", "fp")): "tp / (tp + fp), where fp counts the findings that meet no label",
}
_ALL_CASES = """\
## All train cases

The file that $TRUELOOP_CASES names has every train case uncut, as one JSON object a line: `id`, `input`, `expected`, \
and the system's `output`, `status`, `score`, `evidence`, `metrics` and `trace`. Try your change on them if you can."""
_REPLY = """\
## Your reply

Make the change in this folder. Then write one JSON object to the file that $TRUELOOP_REPLY names:

{"proposal": {"pattern": "the one pattern of failure that you address", "layer": "one of the layers above",
 "expected": "the effect", "risk": "what could get worse", "validation": "how to tell that it worked",
 "cases": ["ids of train cases above that it fixes; optional"]}, "notes": "optional, for later rounds"}
"""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where the campaign stands as a round begins."""

    figures: Sequence[Reading]
    """The parent's, on the train cases."""
    costliest: Mapping[str, str]
    """A line about each train case that harms the objective most, by id."""
    held: Sequence[Candidate]
    """The accepted proposals that the parent has."""
    direction: str
    """The supervisor's."""
    has_all_cases: bool
    """The proposer is given the file of all train cases."""


def examples_to_show(groups: Sequence[Group], seed: str) -> list[tuple[Group, list[CauseExample]]]:
    """A few examples of the main causes, and one of each failing family that those leave out.

    At most half of a cause is drawn. The other half reveals whether a proposal is a rule or a memorised answer.
    """
    chance = random.Random(seed)
    drawn = [
        chance.sample(group.examples, max(1, min(_EXAMPLES, len(group.examples) // 2))) if number < _GROUPS else []
        for number, group in enumerate(groups)
    ]
    families = {example.sample.result.family for examples in drawn for example in examples}
    for group, examples in zip(groups, drawn, strict=True):
        for example in group.examples:
            if example.sample.result.family not in families and len(families) < _FAMILIES:
                families.add(example.sample.result.family)
                examples.append(example)
    return [pair for number, pair in enumerate(zip(groups, drawn, strict=True)) if pair[1] or number < _NAMED_GROUPS]


def write(
    spec: Improve, standing: Standing, shown: Sequence[tuple[Group, Sequence[CauseExample]]], registry: Registry
) -> str:
    """The text of a proposer's brief."""
    aim = f"makes {spec.objective.label} {spec.objective.should}" if spec.objective else "ends one pattern of failure"
    no_failure = "" if spec.objective else "No train case fails, though others do. Look for what could go wrong."
    parts = [
        "# Improve this system",
        spec.goal,
        f"Propose one small change, in one layer, that {aim}. Only a gain on cases that you do "
        "not see counts, so write a rule: a change that copies a case or its answer is refused. " + DATA_RULE,
        standing.direction and f"## From your supervisor\n\n{standing.direction}",
        _bounds(spec),
        _figures(spec, standing),
        "## Why train cases fail" if shown else no_failure,
        *(_group(number, group, examples) for number, (group, examples) in enumerate(shown, 1)),
        _ALL_CASES if standing.has_all_cases else "",
        _earlier(registry, standing.held),
        _REPLY,
    ]
    return "\n\n".join(filter(None, parts))


def _figures(spec: Improve, standing: Standing) -> str:
    readings = [each for each in standing.figures if is_headline(each.formula.name)][:_FIGURES]
    lines = [f"{each.formula.name}: {amount(each.value)}{_meaning(each.formula)}" for each in readings]
    parts = [
        "## Today's figures",
        "On the train cases. A guard must hold on the others too.",
        fenced("figures", "\n".join(lines)),
    ]
    if spec.objective and standing.costliest:
        cases = "\n".join(f"{case}: {line}" for case, line in standing.costliest.items())
        parts += [f"These train cases harm {spec.objective.label} most.", fenced("cases", cases)]
    return "\n\n".join(parts)


def _meaning(formula: Formula) -> str:
    if (formula.metric, formula.over) in _SHARES:
        return f" ({_SHARES[formula.metric, formula.over]})"
    return f" (total {formula.metric} over total {' + '.join(formula.over)})" if formula.over else ""


def _bounds(spec: Improve) -> str:
    lines = [f"- {layer} ({_LAYERS[layer]}): {', '.join(patterns)}" for layer, patterns in spec.editable.items()]
    lines += [f"\nAt most {counted(spec.max_lines, 'line')}, added and removed."]
    lines += [f"Never change {', '.join(spec.forbidden)}."] if spec.forbidden else []
    lines += [f"The figure {guard.label} must {guard.demand}." for guard in spec.guards]
    lines += [f"The checks of the contract {spec.contract} must pass, with its tests as they are."] * bool(
        spec.contract
    )
    return "\n".join(["## What you may change", "", *lines])


def _group(number: int, group: Group, examples: Sequence[CauseExample]) -> str:
    cause = group.cause
    facts = [
        f"{cause.final}. {cause.behaviour}.",
        f"Likely mechanism ({cause.layer}): {cause.mechanism}.",
        f"Families: {listed(group.families)}." if group.families else "",
        f"Their inputs share: {', '.join(group.words)}." if group.words else "",
    ]
    heading = f"### {number}. {counted(len(group.examples), 'case')}, worth {100 * group.gain:.1f} points"
    return "\n\n".join([heading, fenced("cause", "\n".join(filter(None, facts))), *map(_example, examples)])


def _example(example: CauseExample) -> str:
    sample = example.sample
    cited = [step for step in sample.steps if step.number in example.steps][:_STEPS]
    last = [step for step in sample.steps[::-1] if step not in cited][: _STEPS - len(cited)]
    told = {key: sample.case.get(key) for key in ("id", "input", "expected")} | {"output": sample.result.output}
    lines = [f"{key}: {excerpt(value, 400)}" for key, value in told.items() if value is not None]
    lines += [f"{each.source}: {excerpt(each.message, 300)}" for each in sample.result.evidence[:2]]
    lines += [example.note] if example.note and example.note != sample.result.message else []
    lines += [step_line(step, 100) for step in sorted([*cited, *last], key=lambda step: step.number)]
    return fenced("case", clip("\n".join(lines), _EXAMPLE_BYTES))


def _earlier(registry: Registry, held: Sequence[Candidate]) -> str:
    """Every earlier proposal and note. The more there are, the shorter the older ones are cut."""
    records = registry.records
    notes = [record.candidate.attempt.notes for record in records if record.candidate.attempt]
    lessons = list(dict.fromkeys(filter(None, notes)))
    parts = [
        "## Earlier proposals\n\nA repeat of one that was rejected or rolled back is refused.",
        fenced("proposals", _within_budget([_past(record, held) for record in records])),
        *(["## Notes from earlier rounds", fenced("notes", _within_budget(lessons))] if lessons else ()),
        *(f"Try another direction: {dead_end}." for dead_end in list(registry.dead_ends())[-5:]),
    ]
    return "\n\n".join(parts) if records else ""


def _past(record: PastProposal, held: Sequence[Candidate]) -> str:
    """The title and the verdict are at its two ends, which is what cutting keeps."""
    candidate = record.candidate
    verdict = "accepted" if candidate in held else "accepted in another version of the system"
    if record.rolled_back is not None:
        verdict = f"rolled back after release: {excerpt(record.rolled_back, 300) or 'no reason was given'}"
    elif candidate.reason:
        verdict = f"rejected ({candidate.reason}): {excerpt(candidate.message, 300)}"
    change = excerpt(" ".join(line for own in candidate.lines.values() for line in own), 160)
    return f"{excerpt(candidate.title, 160)}{f' [{change}]' if change else ''}: {verdict}"


def _within_budget(texts: Sequence[str]) -> str:
    """A list in which each text, from the newest back, has up to twice its share of what is left."""
    lines, left = list[str](), _PAST_BYTES
    for older, text in reversed(list(enumerate(texts))):
        lines.append(f"- {excerpt(text, max(_SHORTEST_BYTES, min(_EXAMPLE_BYTES, 2 * left // (older + 2))))}")
        left -= len(lines[-1].encode())
    return "\n".join(reversed(lines))
