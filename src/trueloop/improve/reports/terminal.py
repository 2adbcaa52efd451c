"""Campaigns and diagnoses in a terminal, as Markdown and as a page."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.core.text import clip, counted, listed, plain
from trueloop.evals.reports.figures import View, share
from trueloop.improve.reports import figures as words
from trueloop.runtime.render import pages
from trueloop.runtime.render.terminal import badge, table
from trueloop.runtime.render.wording import fenced, markdown_text, titled, tone

_GROUPS = 12
_CITED = 2
_STEP_WIDTH = 130


def candidate_line(candidate: View) -> RenderableType:
    why = " ".join(plain(words.outcome(candidate)).split())
    sacrificed = (
        f" ({listed(candidate['cases'], 3)})" if candidate["reason"] == "regression" and candidate["cases"] else ""
    )
    name = f"{candidate['name']:<6} "
    return Group(
        Text.assemble(name, badge(candidate["verdict"]), f"  {clip(plain(candidate['title']), 80)}"),
        Padding(Text(clip(why, 300) + plain(sacrificed), "dim"), (0, 0, 0, len(name)), expand=False),
    )


def campaign(view: View, *, proposals: bool) -> RenderableType:
    why = f"\n{plain(view['why'])}" if view["why"] else ""
    heading = Text.assemble(badge(view["state"]), f"  {plain(view['name'])}  {view['id']}", (why, "dim"))
    shown: list[RenderableType] = [heading, _table(["", ""], words.figures(view))]
    if proposals and (candidates := words.candidates(view)):
        shown += [Text("\nProposals", "bold"), *map(candidate_line, candidates)]
    for section in words.sections(view):
        shown += [Text(f"\n{section.title}", "bold"), _table(section.headings, section.rows)]
    closing = [Text.assemble(("warning: ", "yellow"), plain(text)) for text in words.warnings(view)]
    closing += [Text(plain(step)) for step in words.next_steps(view)]
    if view["proposals"]:
        closing.append(Text(f"`trueloop show {view['id']} NAME` has a proposal's diff and cases.", "dim"))
    return Group(*shown, Text(), *closing)


def candidate_in_full(candidate: View) -> RenderableType:
    heading = Text.assemble(badge(candidate["verdict"]), f"  {candidate['name']}  {plain(candidate['title'])}")
    styles = {"+": "green", "-": "red"}
    diff = (Text(line, styles.get(line[:1], "")) for line in plain(candidate["diff"]).splitlines())
    return Group(heading, _table(["", ""], words.details(candidate)), Text(), *diff)


def markdown(view: View) -> str:
    lines = [f"## {markdown_text(view['name'])}: {view['state'].replace('_', ' ')}", ""]
    lines += [f"- **{label}**: {markdown_text(text)}" for label, text in words.figures(view)]
    lines += titled("Warnings", [f"- {markdown_text(text)}" for text in words.warnings(view)])
    for section in words.sections(view):
        rows = [section.headings, ["---"] * len(section.headings), *section.rows]
        lines += titled(section.title, [f"| {' | '.join(map(markdown_text, row))} |" for row in rows])
    for each in words.candidates(view):
        facts = [f"- **{label}**: {markdown_text(text)}" for label, text in words.details(each)]
        diff = ["", fenced(each["diff"], "diff")] if each["diff"] else []
        lines += titled(markdown_text(f"{each['name']}, {each['verdict']}: {each['title']}"), [*facts, *diff])
    return "\n".join(lines) + "\n"


def html_values(view: View) -> dict[str, Any]:
    """What `improve_body.html` needs."""
    return {"view": view, "words": words, "tone": tone}


def html(view: View) -> str:
    return pages.page("improve.html", **html_values(view))


def diagnosis(view: View) -> RenderableType:
    groups = view["groups"]
    found = f"{view['bad']} of {counted(view['trials'], 'trial')} fell short, for {counted(len(groups), 'reason')}"
    parts: list[RenderableType] = [
        Text.assemble((plain(view["id"]), "bold"), f"  score {share(view['score'])}; {found}")
    ]
    for number, group in enumerate(groups[:_GROUPS], 1):
        gain = f"+{100 * group['gain']:.1f} points"
        parts.append(Text.assemble(f"\n{number}. ", (gain, "bold green"), "  ", (plain(group["behaviour"]), "bold")))
        parts.append(Padding(_table(["", ""], _group_facts(group)), (0, 0, 0, 3), expand=False))
    if rest := groups[_GROUPS:]:
        worth = 100 * sum(group["gain"] for group in rest)
        parts.append(Text(f"\n{len(rest)} more, worth {worth:.1f} points together, are in --json and --html.", "dim"))
    return Group(*parts, *(Text(f"note: {plain(note)}", "yellow") for note in view["notes"]))


def diagnosis_html(view: View) -> str:
    return pages.page("improve_diagnosis.html", view=view, share=share)


def _group_facts(group: View) -> Iterator[tuple[str, str]]:
    yield "cause", group["cause"]
    yield "likely why" if group["by"] == "rules" else "why", group["mechanism"]
    yield "layer", group["layer"]
    yield counted(len(group["cases"]), "case"), listed(group["cases"])
    if group["words"]:
        yield "inputs share", ", ".join(group["words"])
    example = group["examples"][0]
    cited = [step["text"][:_STEP_WIDTH] for step in example["trace"] if step["number"] in example["cites"]][:_CITED]
    yield "example", "\n".join([": ".join(filter(None, (example["case"], example["note"]))), *cited])


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> RenderableType:
    made = table(*map(plain, headings))
    for row in rows:
        made.add_row(*map(plain, row))
    return made
