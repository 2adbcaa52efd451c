"""Verdicts and loops as files to pass on: Markdown, one HTML file and JUnit, from their JSON views."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from trueloop.core.results import SEPARATOR, Result, Status, Usage
from trueloop.core.text import clip, counted, listed, plain
from trueloop.runtime.render.wording import cost, duration, exit_words, fenced, markdown_text, titled, tone

View = Mapping[str, Any]
_FAILURES_SHOWN = 10


def tally(view: View) -> str:
    parts = [f"{view['passing']} of {view['total']} pass"]
    if view["hidden"]["total"]:
        parts.append(f"{view['hidden']['total'] - view['hidden']['failed']} of {view['hidden']['total']} hidden")
    parts += [f"{len(view[key])} {key}" for key in ("fixed", "broken", "skipped") if view[key]]
    return ", ".join([*parts, "sandboxed" if view["isolation"] == "sandbox" else "no sandbox"])


def notes(view: View) -> list[str]:
    excused = {
        "known to fail": view["known_failing"],
        "flaky at the freeze": view["flaky"],
        "skipped": view["skipped"],
    }
    return [*view["notes"], *(f"{words}: {listed(cases, 10)}" for words, cases in excused.items() if cases)]


def proof_words(proof: View) -> str:
    tests = listed([*proof["tests"], *([counted(proof["hidden"], "hidden test")] if proof["hidden"] else [])], 3)
    if proof["state"] == "unproved":
        return "unproved: left to a person"
    return plain(f"passed: {tests}" if proof["state"] == "met" else f"not passed: {tests or 'no test for it ran'}")


def failed(round_: View) -> bool:
    """Whether the agent's process did. One that was cut off has an exit code too, which says nothing."""
    return bool(round_["exit_code"]) and not round_["timed_out"]


def agent_words(round_: View) -> str:
    return exit_words(round_["exit_code"] if failed(round_) else 0, round_["said"])


def next_steps(view: View) -> list[str]:
    """What the person has to do or decide."""
    name, state = view["id"], view["state"]
    if view["accepted"]:
        return [f"Nothing: it was merged as {view['accepted']['commit'][:12]}."]
    if view["kind"] == "conversation":
        return [] if state == "done" else ["The work is not done. `trueloop check` judges it as it is now."]
    contract = "" if view["subject"] == "trueloop.yaml" or view["subject"].startswith("task: ") else view["subject"]
    resume = " ".join(filter(None, ("trueloop loop", contract and shlex.quote(contract.partition("#")[0]), "--resume")))
    # A command begins its line where it can, so that a narrow terminal does not break it in two.
    merge = [f"`git diff HEAD...{view['branch']}` shows the work.", f"`trueloop accept {name}` merges it."]
    merge += _unsaved_work(view)
    if view["kind"] == "plan" and state not in ("running", "done"):
        return [
            *([merge[0], f"`trueloop accept {name}` merges the features that are done."] if view["branch"] else []),
            *_unsaved_work(view),
            "`trueloop show RECORD` says more of a feature.",
            f"`{resume} --agent AGENT` goes on, once you have amended what is wrong.",
        ]
    doubts = [reason["id"] for reason in view["best"]["reasons"] if reason["doubt"]] if view.get("best") else []
    waive = f"`trueloop waive {doubts[0] if len(doubts) == 1 else 'DOUBT'} --why TEXT`"
    freeze = " ".join(filter(None, ("trueloop freeze", contract and shlex.quote(contract), "--again")))
    and_freeze = "" if "#" in contract else f", and run `{freeze}`"  # A plan freezes its features itself.
    stuck = [
        f"Decide whether the failing tests are right. If not, amend them{and_freeze}.",
        f"`{resume} --agent AGENT` goes on, with any agent, and `--supervisor AGENT` adds direction.",
        f"`trueloop show {name} ROUND` has a round's brief, transcript and diff.",
    ]
    steps = {
        "running": [f"`trueloop wait {name}` blocks until it ends."],
        "done": merge if view["branch"] else ["Nothing: its work is on the branch of its plan."],
        "review": [
            f"Read each doubt. {waive} overrules one, on the record.",
            merge[0],
            f"`trueloop accept {name}` merges it once each doubt is waived, or with --force.",
            *_unsaved_work(view),
        ],
        "conflict": [
            f"Amend what is in conflict{and_freeze}.",
            f"`{resume} --agent AGENT` then goes on.",
        ],
        "stalled": stuck,
        "oscillating": ["Decide whether those tests can all hold at once.", *stuck[1:]],
        "out_of_rounds": [f"`{resume} --agent AGENT --rounds N` goes on, with a higher limit."],
        "out_of_time": [f"`{resume} --agent AGENT --minutes N` goes on, with a higher limit."],
        "out_of_budget": [f"`{resume} --agent AGENT --usd N` goes on, with a higher limit."],
    }
    return steps.get(state, [f"`{resume} --agent AGENT` goes on from the last finished round."])


def _unsaved_work(view: View) -> list[str]:
    left_out, needs = (listed([f"`{path}`" for path in view.get(key, ())], 20) for key in ("left_out", "needs_unsaved"))
    lines = (
        left_out
        and f"The edit of {left_out} is not on the branch, since it is bound up with your unsaved work or a key. "
        "`accept` makes it in your files, uncommitted.",
        needs and f"The branch passes only with your unsaved work in {needs}. Commit that too.",
    )
    return [line for line in lines if line]


def verdict_markdown(view: View) -> str:
    return "\n".join((f"## trueloop: {view['verdict'].replace('_', ' ')}", "", tally(view), *_details(view), ""))


def loop_markdown(view: View) -> str:
    lines = _heading(view)
    lines += titled("Task", [fenced(clip(view["task"], 4_000), "text")])
    lines += _details(view["best"]) if view["best"] else ()
    rows = [
        f"| {r['round']} | {r['verdict'].replace('_', ' ')} | {_bar(r)} | {len(r['fixed'])} | {len(r['broken'])} |"
        for r in view["rounds"]
    ]
    lines += titled(
        "Rounds", rows and ["| round | verdict | passing | fixed | broke |", "|---|---|---|---|---|", *rows]
    )
    lines += titled("Tried, with no gain", [f"- {markdown_text(line)}" for line in view["tried"]])
    lines += titled("Next", [f"- {step}" for step in next_steps(view)])
    lines += titled("Diff", [fenced(view["diff"], "diff")] if view.get("diff") else [])
    return "\n".join(lines) + "\n"


def plan_markdown(view: View) -> str:
    lines = [*_heading(view), "", progress_markdown(view)]
    lines += titled("Next", [f"- {step}" for step in next_steps(view)])
    lines += titled("Diff", [fenced(view["diff"], "diff")] if view.get("diff") else [])
    return "\n".join(lines) + "\n"


def progress_markdown(view: View) -> str:
    cells = (
        (f"{f['id']}: {f['title']}", f["state"].replace("_", " "), f["why"], f["entry"] or "") for f in view["features"]
    )
    rows = (f"| {' | '.join(map(markdown_text, row))} |" for row in cells)
    about = f"Written by trueloop from the verdicts of {view['id']}; an edit here changes nothing."
    return "\n".join(("### Progress", "", about, "", "| feature | state | why | record |", "|---|---|---|---|", *rows))


def html(view: View) -> str:
    """Of a plan, a loop or one verdict."""
    from trueloop.runtime.render.pages import page

    words = {"tone": tone, "tally": tally, "notes": notes, "proof_words": proof_words, "duration": duration}
    if "outcome" not in view:
        return page("verdict.html", view=view, **words)
    template = "plan.html" if view["kind"] == "plan" else "loop.html"
    words |= {"failed": failed, "agent_words": agent_words}
    return page(template, view=view, figures=figures(view), steps=next_steps(view), **words)


def junit(view: View, results: Iterable[Result]) -> str:
    """The tests, and one case for each reason, so that the file is red exactly when the verdict is not done."""
    suite = ElementTree.Element("testsuite", name="trueloop")
    failing = set(view["failing"])

    def add(owner: str, name: str, kind: str | None, message: str = "", detail: str = "") -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=_xml(owner), name=_xml(name))
        if kind:
            ElementTree.SubElement(case, kind, message=_xml(message)).text = _xml(detail)

    for result in results:
        owner, _, name = result.case.rpartition(SEPARATOR)
        blocking = "error" if result.status is Status.ERROR else "failure"
        kind = None if result.passed else blocking if result.case in failing else "skipped"
        add(owner or result.family, name, kind, result.message, result.detail)
    for reason in view["reasons"]:
        add("trueloop", f"{reason['code']} {reason['id']}", "failure", reason["message"])
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="unicode", xml_declaration=True) + "\n"


def _xml(text: str) -> str:
    return plain(text).replace("\ufffe", "").replace("\uffff", "")


def _heading(view: View) -> list[str]:
    facts = (f"- **{name}:** {markdown_text(value)}" for name, value in figures(view))
    why = markdown_text(view["why"] or "It has not ended.")
    return [f"## trueloop: {view['state'].replace('_', ' ')}", "", why, "", *facts]


def figures(view: View) -> list[tuple[str, str]]:
    shown = {
        "Passing": view.get("best") and f"{view['best']['passing']} of {view['best']['total']}",
        "Rounds": "rounds" in view and str(len(view["rounds"])),
        "Time": duration(view["seconds"]),
        "Cost": cost(Usage(**view["usage"])),
        "Branch": view["branch"],
    }
    return [(name, value) for name, value in shown.items() if value]


def _details(view: View) -> Iterator[str]:
    reasons = [f"- `{r['code']}` {markdown_text(r['message'])}" + f" [{r['id']}]" * r["doubt"] for r in view["reasons"]]
    yield from titled("Why", reasons)
    criteria = [
        f"| {markdown_text(p['text'])} | {p['state']} | {markdown_text(proof_words(p))} |" for p in view["criteria"]
    ]
    yield from titled("Criteria", criteria and ["| criterion | state | evidence |", "|---|---|---|", *criteria])
    failures = []
    for failure in view["failures"][:_FAILURES_SHOWN]:
        failures += [f"**{markdown_text(failure['id'])}**: {markdown_text(clip(failure['message'], 300))}", ""]
        failures += [fenced(clip(failure["detail"], 2_000), "text"), ""] if failure["detail"] else []
    yield from titled(f"Failing ({len(view['failing'])})", failures)
    yield from titled("Notes", [f"- {markdown_text(note)}" for note in notes(view)])


def _bar(view: View) -> str:
    filled: int = 20 * view["passing"] // max(1, view["total"])
    return f"`{'█' * filled:░<20}` {view['passing']}/{view['total']}"
