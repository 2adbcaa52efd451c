"""The brief that a proposer reads: what it may change, why train cases fail, and what was tried before."""

import random
from collections.abc import Sequence

from trueloop.core.text import clip, counted, listed
from trueloop.evals.spec.improve import Improve
from trueloop.improve.diagnosis import CauseExample, Group
from trueloop.improve.diagnosis.sample import excerpt, step_line
from trueloop.improve.records import Candidate
from trueloop.improve.registry import Registry
from trueloop.runtime.models import DATA_RULE, fenced

_GROUPS, _EXAMPLES, _STEPS, _PROPOSALS = 4, 3, 8, 15
_EXAMPLE_BYTES = 1_600
_LAYERS = {
    "context": "prompts and what the model is told",
    "memory": "what is kept between steps or cases",
    "skill": "tools and know-how",
    "protocol": "formats and interfaces",
    "orchestration": "the order of steps, retries and budgets",
    "verification": "checks on the system's own work",
    "governance": "what it may and may not do",
}
_REPLY = """\
## Your reply

Make the change in this folder. Then write one JSON object to the file that $TRUELOOP_REPLY names:

{"proposal": {"pattern": "the one pattern of failure that you address", "layer": "one of the layers above",
 "expected": "the effect", "risk": "what could get worse", "validation": "how to tell that it worked",
 "cases": ["ids of train cases above that it fixes; optional"]}, "notes": "optional, for later rounds"}
"""


def examples_to_show(groups: Sequence[Group], seed: str) -> list[tuple[Group, list[CauseExample]]]:
    """At most half of a group is shown. The other half reveals whether a proposal is a rule or a memorised answer."""
    chance = random.Random(seed)
    return [
        (group, chance.sample(group.examples, max(1, min(_EXAMPLES, len(group.examples) // 2))))
        for group in groups[:_GROUPS]
    ]


def write(
    spec: Improve, shown: Sequence[tuple[Group, Sequence[CauseExample]]], registry: Registry, held: Sequence[Candidate]
) -> str:
    """The text of a proposer's brief. `held` are the accepted proposals that the parent has."""
    parts = [
        "# Improve this system",
        spec.goal,
        "Propose one small change, in one layer, that ends one pattern of failure. It is judged on cases that you do "
        "not see, so write a rule: a change that copies a case or its answer is refused. " + DATA_RULE,
        _bounds(spec),
        "## Why train cases fail" if shown else "No train case fails, though others do. Look for what could go wrong.",
        *(_group(number, group, examples) for number, (group, examples) in enumerate(shown, 1)),
        _earlier(registry, held),
        _REPLY,
    ]
    return "\n\n".join(filter(None, parts))


def _bounds(spec: Improve) -> str:
    lines = [f"- {layer} ({_LAYERS[layer]}): {', '.join(patterns)}" for layer, patterns in spec.editable.items()]
    lines += [f"\nAt most {counted(spec.max_lines, 'line')}, added and removed."]
    lines += [f"Never change {', '.join(spec.forbidden)}."] if spec.forbidden else []
    lines += [f"The figure {guard.label} must {guard.demand}." for guard in spec.guards]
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
    records, dead_ends, lines = registry.records, list(registry.dead_ends()), []
    for candidate in (record.candidate for record in records[-_PROPOSALS:]):
        verdict = "accepted" if candidate in held else "accepted in another version of the system"
        if candidate.reason:
            verdict = f"rejected ({candidate.reason}): {excerpt(candidate.message, 300)}"
        change = excerpt(" ".join(line for own in candidate.lines.values() for line in own), 160)
        lines.append(f"- {excerpt(candidate.title, 160)}{f' [{change}]' if change else ''}: {verdict}")
    notes = [each.attempt.notes for each in (record.candidate for record in records[-3:]) if each.attempt]
    lines += [f"- Note: {excerpt(note, 400)}" for note in notes if note]
    warnings = [f"Try another direction: {dead_end}." for dead_end in dead_ends[-5:]]
    heading = "## Earlier proposals\n\nA repeat of a rejected one is refused."
    return "\n\n".join([heading, fenced("proposals", "\n".join(lines)), *warnings]) if lines else ""
