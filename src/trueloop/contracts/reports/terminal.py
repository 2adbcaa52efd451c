"""Verdicts and loops in a terminal, from their JSON views."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.contracts.reports.handoff import agent_words, failed, figures, next_steps, notes, proof_words, tally
from trueloop.core.results import Usage
from trueloop.core.text import clip, counted, listed, plain
from trueloop.runtime.render.terminal import badge, table
from trueloop.runtime.render.wording import cost, duration

View = Mapping[str, Any]
_FAILURES_SHOWN = 10
_MARKS = {"met": ("✓", "green"), "unmet": ("✗", "red"), "unproved": ("?", "yellow")}


def verdict(view: View) -> RenderableType:
    return Group(Text.assemble(badge(view["verdict"]), "  ", tally(view)), *_details(view))


def frozen(view: View) -> RenderableType:
    red = f"{len(view['failing'])} of {view['total']} red"
    red += f", {len(view['skipped'])} skipped" if view["skipped"] else ""
    lines = [Text.assemble((f"frozen as version {view['version']}", "bold"), f"  {red}")]
    return Group(
        *lines,
        *_failures(view),
        *_block("Changed since the last version", [Text(plain(change)) for change in view["changes"]]),
        *_block("Known to fail", [Text(plain(listed(view["known_failing"])))] if view["known_failing"] else []),
    )


def round_line(view: View) -> RenderableType:
    facts = [f"{view['passing']}/{view['total']} pass"]
    facts += [f"{name} {len(view[key])}" for name, key in (("fixed", "fixed"), ("broke", "broken")) if view[key]]
    facts += [f"{len(view['skipped'])} skipped"] if view["skipped"] else []
    facts += [duration(view["seconds"]) + (", cut off" if view["timed_out"] else "")]
    facts += [cost(Usage(**view["usage"]))] if any(view["usage"].values()) else []
    lines = [Text.assemble(f"round {view['round']:<2} ", badge(view["verdict"]), "  ", (" · ".join(facts), "dim"))]
    said = agent_words(view)
    below = [Text(said, "yellow" if failed(view) else "italic dim")] if said else []
    below += [Text(f"its reply was not used: {view['reply_problem']}", "yellow")] if view["reply_problem"] else []
    below += [Text(clip(plain(reason["message"]), 300)) for reason in view["reasons"][:2]]
    return Group(*lines, *(_indented(line, 9) for line in below))


def handoff(view: View, *, rounds: bool = False) -> RenderableType:
    parts: list[RenderableType] = [*map(round_line, view["rounds"] if rounds else ()), Text()]
    parts.append(Text.assemble(badge(view["state"]), "  ", plain(view["why"] or "")))
    facts = table("", "")
    facts.columns[0].style = "dim"
    best = f"round {view['best_round']}" if view["best_round"] else "the start"
    rows = {
        "loop": view["id"],
        "branch": view["branch"],
        "best": view["best"] and f"{best}: {tally(view['best'])}",
        "passing": _sparkline(view),
        "spent": f"{counted(len(view['rounds']), 'round')}, {duration(view['seconds'])}",
        "cost": cost(Usage(**view["usage"])),
    }
    for name, value in rows.items():
        if value:
            facts.add_row(name, plain(value))
    parts.append(_indented(facts))
    parts += _details(view["best"]) if view["best"] else ()
    parts += _block("Tried, with no gain", [Text(plain(line)) for line in view["tried"] if view["state"] != "done"])
    parts += _block("Next", [Text(plain(step)) for step in next_steps(view)])
    return Group(*parts)


def plan(view: View) -> RenderableType:
    rows = table("feature", "state", "record", "why")
    for feature in view["features"]:
        rows.add_row(plain(feature["id"]), badge(feature["state"]), feature["entry"], plain(feature["why"]))
    facts = " · ".join((view["id"], *(f"{name.lower()} {value}" for name, value in figures(view))))
    return Group(
        Text.assemble(badge(view["state"]), "  ", plain(view["why"] or "")),
        _indented(Text(f"{facts}\n", "dim")),
        _indented(rows),
        *_block("Next", [Text(plain(step)) for step in next_steps(view)]),
    )


def demonstration(view: View) -> RenderableType:
    colours = {"+": "green", "-": "red"}
    changed = [Text(line, colours[line[0]]) for line in view["diff"].splitlines() if line[:2] in ("+ ", "- ")]
    return Group(
        Text.assemble("\n", badge(view["state"]), "  ", plain(view["why"])),
        *_details(view["best"]),
        *_block("The change that was kept", changed),
        *_block("In your own repository", [Text('trueloop loop --task "Fix the failing tests" --agent claude')]),
    )


def round_in_full(view: View) -> RenderableType:
    texts = {"Brief": view["brief"], "Transcript": view["transcript"], "Diff": view["diff"]}
    blocks = [part for title, text in texts.items() if text for part in _block(title, [Text(plain(text).rstrip())])]
    return Group(round_line(view), *_details(view), *blocks)


def _details(view: View) -> Iterator[RenderableType]:
    reasons = table("", "")
    for reason in view["reasons"]:
        code = Text(reason["code"], "yellow" if reason["doubt"] else "red")
        reasons.add_row(code, Text.assemble(plain(reason["message"]), (f"  [{reason['id']}]" * reason["doubt"], "dim")))
    yield from _block("Why", [reasons] if view["reasons"] else [])
    yield from _failures(view)
    criteria = table("", "")
    for proof in view["criteria"]:
        criteria.add_row(
            Text(*_MARKS[proof["state"]]), Text.assemble(plain(proof["text"]), "\n", (proof_words(proof), "dim"))
        )
    yield from _block("Criteria", [criteria] if view["criteria"] else [])
    yield from _block("Notes", [Text(plain(note), "dim") for note in notes(view)])


def _failures(view: View) -> Iterator[RenderableType]:
    lines: list[RenderableType] = []
    for failure in view["failures"][:_FAILURES_SHOWN]:
        lines.append(Text.assemble(plain(failure["id"]), "  ", (clip(plain(failure["message"]), 200), "dim")))
        if "::" not in failure["id"] and failure["detail"]:  # A check's own message says little.
            lines.append(_indented(Text(clip(plain(failure["detail"]).rstrip(), 1_200), "dim")))
    if lines and (more := len(view["failing"]) - min(len(view["failures"]), _FAILURES_SHOWN)):
        lines.append(Text(f"and {more} more", "dim"))
    yield from _block("Failing", lines)


def _sparkline(view: View) -> str:
    if len(view["rounds"]) < 2:
        return ""
    states = [view["start"], *view["rounds"]][-60:]
    top = max(1, *(state["total"] for state in states))
    bars = "".join("▁▂▃▄▅▆▇█"[7 * state["passing"] // top] for state in states)
    return f"{states[0]['passing']} {bars} {states[-1]['passing']}"


def _block(title: str, lines: list[Any]) -> Iterator[RenderableType]:
    if lines:
        yield Text(f"\n{title}", "bold")
        yield from map(_indented, lines)


def _indented(part: RenderableType, by: int = 2) -> RenderableType:
    return Padding(part, (0, 0, 0, by), expand=False)
