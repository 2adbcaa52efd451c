"""A loop, a round or a plan in a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from trueloop.contracts.reports.loop import Handoff, LoopReport, PlanReport, RoundDetails, RoundReport
from trueloop.contracts.reports.loop_words import AGENT_SAYS, agent_failed, agent_words, decisions, figures, next_steps
from trueloop.contracts.reports.verdict_terminal import block, details, indented
from trueloop.contracts.reports.verdict_words import tally
from trueloop.core.results import Usage
from trueloop.core.text import clip, counted, plain
from trueloop.runtime.render.terminal import badge, table
from trueloop.runtime.render.wording import cost, duration

_SPARKLINE_WIDTH = 60


def round_line(round_: RoundReport) -> RenderableType:
    """The verdict and the counts, and under them the agent's last words and the first reasons or gaps."""
    facts = [f"{round_.passing}/{round_.total} pass"]
    facts += [f"{word} {len(cases)}" for word, cases in (("fixed", round_.fixed), ("broke", round_.broken)) if cases]
    if round_.skipped:
        facts.append(f"{len(round_.skipped)} skipped")
    if round_.new_tests:
        facts.append(counted(len(round_.new_tests), "new test"))
    if round_.proof:
        facts.append(round_.proof.level.replace("_", " "))
    facts.append(duration(round_.seconds) + (", cut off" if round_.timed_out else ""))
    if _used_anything(round_.usage):
        facts.append(cost(round_.usage))
    below = []
    if said := agent_words(round_):
        below.append(Text(said, "yellow" if agent_failed(round_) else "italic dim"))
    if round_.reply_problem:
        below.append(Text(f"its reply was not used: {round_.reply_problem}", "yellow"))
    below += [Text(clip(plain(reason.message), 300)) for reason in round_.reasons[:2]]
    gaps = round_.proof.gaps[:2] if round_.proof and not round_.reasons else ()
    below += [Text(clip(plain(f"{gap.path}:{gap.line}: {gap.words}"), 300)) for gap in gaps]
    line = Text.assemble(f"round {round_.round:<2} ", badge(round_.verdict), "  ", (" · ".join(facts), "dim"))
    return Group(line, *(indented(each, 9) for each in below))


def round_in_full(round_: RoundDetails) -> RenderableType:
    texts = {"Brief": round_.brief, "Transcript": round_.transcript, "Diff": round_.diff}
    blocks = [part for title, text in texts.items() if text for part in block(title, [Text(plain(text).rstrip())])]
    return Group(round_line(round_), *details(round_), *blocks)


def loop(report: LoopReport, *, rounds: bool) -> RenderableType:
    """The handoff. `rounds` puts a line for each round first, for a reader who did not watch them."""
    best = f"round {report.best_round}" if report.best_round else "the start"
    rows = {
        "loop": report.id,
        "branch": report.branch,
        "best": f"{best}: {tally(report.best)}" if report.best else None,
        "passing": _sparkline(report),
        "spent": f"{counted(len(report.rounds), 'round')}, {duration(report.seconds)}",
        "cost": cost(report.usage),
    }
    facts = table("", "")
    facts.columns[0].style = "dim"
    for name, value in rows.items():
        if value:
            facts.add_row(name, plain(value))
    return Group(
        *map(round_line, report.rounds if rounds else ()),
        Text(),
        _outcome(report),
        indented(facts),
        *(details(report.best) if report.best else ()),
        *block("Tried, with no gain", [Text(plain(line)) for line in report.tried]),
        *block(AGENT_SAYS, [Text(plain(text), "italic") for text in report.agent_says]),
        *_next(report),
    )


def plan(report: PlanReport) -> RenderableType:
    rows = table("feature", "state", "record", "why")
    for feature in report.features:
        rows.add_row(plain(feature.id), badge(feature.state), feature.entry, plain(feature.why))
    facts = " · ".join((report.id, *(f"{name.lower()} {value}" for name, value in figures(report))))
    return Group(_outcome(report), indented(Text(f"{facts}\n", "dim")), indented(rows), *_next(report))


def demonstration(report: LoopReport) -> RenderableType:
    """The end of `trueloop demo`."""
    return Group(
        Text(),
        _outcome(report),
        *(details(report.best) if report.best else ()),
        *block("In your own repository", [Text('trueloop loop --task "What you want" --prove --agent claude')]),
    )


def _outcome(report: Handoff) -> Text:
    return Text.assemble(badge(report.state), "  ", plain(report.why or ""))


def _next(report: LoopReport | PlanReport) -> Iterator[RenderableType]:
    yield from block("Decisions", [Text(plain(line)) for line in decisions(report)])
    yield from block("Next", [Text(plain(step)) for step in next_steps(report)])


def _used_anything(usage: Usage) -> bool:
    return bool(usage.input_tokens or usage.output_tokens or usage.usd)


def _sparkline(report: LoopReport) -> str:
    if len(report.rounds) < 2 or report.start is None:
        return ""
    verdicts = [report.start, *report.rounds][-_SPARKLINE_WIDTH:]
    top = max(1, *(verdict.total for verdict in verdicts))
    bars = "".join("▁▂▃▄▅▆▇█"[7 * verdict.passing // top] for verdict in verdicts)
    return f"{verdicts[0].passing} {bars} {verdicts[-1].passing}"
