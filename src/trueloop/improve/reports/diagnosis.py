"""The report of `diagnose`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.core.results import Usage
from trueloop.core.text import counted, listed, plain
from trueloop.evals.reports.wording import share
from trueloop.evals.spec.improve import Layer
from trueloop.improve import diagnosis
from trueloop.improve.diagnosis.sample import excerpt, step_line
from trueloop.runtime.render import pages
from trueloop.runtime.render.terminal import table
from trueloop.runtime.render.wording import markdown_text, titled

_EXAMPLES = 3
_MOST_STEPS = 60
_GROUPS = 12
_CITED = 2
_STEP_WIDTH = 130


@dataclass(frozen=True)
class StepLine:
    number: int
    text: str


@dataclass(frozen=True, kw_only=True)
class ExampleReport:
    """One trial that shows a cause. Long texts are cut."""

    case: str
    trial: int
    input: str
    output: str
    note: str
    cites: list[int]
    """The numbers of the steps that show the cause."""
    trace: list[StepLine]
    """The first steps, and those that are cited."""


@dataclass(frozen=True, kw_only=True)
class CauseReport:
    """Bad cases that have one cause."""

    cause: str
    """What made the cases fail in the end."""
    behaviour: str
    """What the system did that led there."""
    mechanism: str
    """What in the system allows that behaviour. From rules, it is only the usual one."""
    layer: Layer
    """Where a fix probably belongs."""
    by: str
    """`rules`, or the name of the model or agent that read the traces."""
    gain: float
    """What the score would rise by if all of these trials passed."""
    cases: list[str]
    families: list[str]
    words: list[str]
    """Words that these inputs share, and passing ones do not."""
    examples: list[ExampleReport]


@dataclass(frozen=True, kw_only=True)
class DiagnosisReport:
    id: str
    """The id of the run or the campaign, or the name of the file."""
    score: float
    trials: int
    bad: int
    """How many trials fell short."""
    groups: list[CauseReport]
    """The largest gain first."""
    usage: Usage
    """What the model or the agent used."""
    notes: list[str]
    """Outputs that have collapsed to one answer; and claims of the model or the agent that were dropped."""


def cause_report(group: diagnosis.Group, examples: int = _EXAMPLES) -> CauseReport:
    cause = group.cause
    return CauseReport(
        cause=cause.final,
        behaviour=cause.behaviour,
        mechanism=cause.mechanism,
        layer=cause.layer,
        by=cause.by,
        gain=group.gain,
        cases=group.cases,
        families=group.families,
        words=list(group.words),
        examples=[_example_report(example) for example in group.examples[:examples]],
    )


def _example_report(example: diagnosis.CauseExample) -> ExampleReport:
    trial = example.sample
    shown = {*(step.number for step in trial.steps[:_MOST_STEPS]), *example.steps}
    return ExampleReport(
        case=trial.result.case,
        trial=trial.result.trial,
        input=excerpt(trial.case.get("input"), 300),
        output=excerpt(trial.result.output, 300),
        note=example.note,
        cites=list(example.steps),
        trace=[StepLine(step.number, step_line(step)) for step in trial.steps if step.number in shown],
    )


def terminal(report: DiagnosisReport) -> RenderableType:
    groups = report.groups
    found = f"{report.bad} of {counted(report.trials, 'trial')} fell short, for {counted(len(groups), 'reason')}"
    parts: list[RenderableType] = [Text.assemble((plain(report.id), "bold"), f"  score {share(report.score)}; {found}")]
    for number, group in enumerate(groups[:_GROUPS], 1):
        gain = f"+{100 * group.gain:.1f} points"
        parts.append(Text.assemble(f"\n{number}. ", (gain, "bold green"), "  ", (plain(group.behaviour), "bold")))
        facts = table("", "")
        for label, text in _facts(group):
            facts.add_row(label, plain(text))
        parts.append(Padding(facts, (0, 0, 0, 3), expand=False))
    if rest := groups[_GROUPS:]:
        worth = 100 * sum(group.gain for group in rest)
        parts.append(Text(f"\n{len(rest)} more, worth {worth:.1f} points together, are in --json and --html.", "dim"))
    return Group(*parts, *(Text(f"note: {plain(note)}", "yellow") for note in report.notes))


def causes_markdown(groups: Sequence[CauseReport]) -> list[str]:
    lines = []
    for group in groups:
        facts = [f"- **{label}**: {markdown_text(text)}" for label, text in _facts(group)]
        lines += titled(markdown_text(f"+{100 * group.gain:.1f} points: {group.behaviour}"), facts)
    return lines


def html(report: DiagnosisReport) -> str:
    return pages.page("improve_diagnosis.html", view=report, share=share)


def _facts(group: CauseReport) -> Iterator[tuple[str, str]]:
    yield "cause", group.cause
    yield "likely why" if group.by == "rules" else "why", group.mechanism
    yield "layer", group.layer
    yield counted(len(group.cases), "case"), listed(group.cases)
    if group.words:
        yield "inputs share", ", ".join(group.words)
    example = group.examples[0]
    cited = [step.text[:_STEP_WIDTH] for step in example.trace if step.number in example.cites][:_CITED]
    yield "example", "\n".join([": ".join(filter(None, (example.case, example.note))), *cited])
