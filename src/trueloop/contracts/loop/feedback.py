"""Telling an agent, within a budget of bytes, what stands between its work and done."""

import re
from collections.abc import Iterable, Sequence

from trueloop.contracts.gate import Judgement, Proving
from trueloop.core.results import Result, Status, container_of
from trueloop.core.text import clip, counted
from trueloop.runtime.render.wording import fenced

PROOF_TERMS = {
    Proving.CHANGE: "Tests show the change: at least one fails on the old code and passes on yours, so write it. "
    "Faults are then planted in your lines, and the tests should notice them: check exact results and boundaries",
    Proving.REFACTORING: "Behaviour stays the same, and tests run every function that you change. "
    "Faults are then planted in your lines: add a test where one would go unnoticed",
}
"""What an agent is told that it has to show."""

_CLOSING_GAPS = (
    "Add tests that run these lines, and that would fail with each edit. Leave an edit that changes no behaviour, "
    "and do not bend the code to be rid of one."
)
_LEAST_DETAIL = 700
_LINE = 400
_SUMMED_UP = ("tests_failed", "tests_missing", "tests_skipped")
_VALUE = re.compile(r""""[^"\n]*"|'[^'\n]*'|-?\d[\w.]*""")
_FRAME = re.compile(r"""([\w./-]+\.[a-z]{1,4})(?::|", line )(\d+)""")
_ASSERTION = re.compile(r"assert|expect", re.IGNORECASE)


def bullets(lines: Iterable[str], budget: int, *, each: int = _LINE) -> str:
    """A list of as many lines as fit in `budget` bytes, and then a count of the rest."""
    items = [f"- {clip(' '.join(line.split()), each)}" for line in lines]
    kept, used = [], 30
    for item in items:
        used += len(item.encode(errors="replace")) + 1
        if used > budget:
            break
        kept.append(item)
    return "\n".join([*kept, *([f"- … and {len(items) - len(kept)} more"] if len(kept) < len(items) else [])])


def section(title: str, body: str) -> str:
    return f"## {title}\n\n{body.strip()}\n\n" if body.strip() else ""


def feedback(judgement: Judgement, results: Iterable[Result], budget: int, *, first: Sequence[str] = ()) -> str:
    """Reasons, then failures. Those in `first`, such as the newly broken ones, are the surest to be shown."""
    reasons = [reason for reason in judgement.reasons if reason.code not in _SUMMED_UP]
    lines = [f"{reason.place + ': ' if reason.place else ''}{reason.message}" for reason in reasons]
    refusals = bullets((line for line, r in zip(lines, reasons, strict=True) if not r.doubt), budget // 8)
    doubts = bullets((line for line, r in zip(lines, reasons, strict=True) if r.doubt), budget // 8)
    text = section("Why it is not done", refusals)
    text += section("In doubt (settle each, or say in your notes why the work is right as it is)", doubts)
    text += section("Gaps in the tests", _gaps(judgement, budget // 4))

    failing, urgent = set(judgement.failing), set(first)
    failures = sorted(
        (result for result in results if result.case in failing),
        key=lambda r: (r.status is Status.MISSING, r.case != r.family, r.case not in urgent),
    )
    return text + section(counted(len(failures), "failure"), _failures(failures, budget - len(text.encode()) - 40))


def _gaps(judgement: Judgement, budget: int) -> str:
    gaps = judgement.proof.gaps if judgement.proof else ()
    lines = (f"{gap.path}:{gap.line}: {gap.words}" for gap in gaps)
    return f"{_CLOSING_GAPS}\n\n{bullets(lines, max(budget - len(_CLOSING_GAPS), 0))}" if gaps else ""


def _failures(failures: Sequence[Result], budget: int) -> str:
    """Grouped by cause. As many causes as fit get one traceback each, and the failures of the rest are named."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    for failure in failures:
        groups.setdefault(_cause(failure), []).append(failure)
    space = budget * 7 // 8
    shown = [group for group in groups.values() if group[0].detail][: max(1, space // _LEAST_DETAIL)]
    blocks: dict[str, str] = {}
    # The shortest come first, so that the room which they leave goes to the longer ones.
    for done, group in enumerate(sorted(shown, key=lambda group: len(group[0].detail))):
        block = _in_full(group, max(200, space // (len(shown) - done)))
        blocks[group[0].case] = block
        space -= len(block.encode())
    text = "".join(blocks[group[0].case] for group in shown)
    unshown = (failure for group in groups.values() if group[0].case not in blocks for failure in group)
    rest = (f"{failure.case} ({failure.status}): {failure.message}" for failure in unshown)
    return text + bullets(rest, budget - len(text.encode()), each=240)


def _cause(failure: Result) -> tuple[str, ...]:
    """What failures have in common that one traceback explains.

    That is the message without its values, and where it was raised. An assertion says little but its values, so its
    place is all of its frames. For any other error, the frames of the tests that led to it do not matter.
    """
    if not failure.detail or failure.case == failure.family:
        return (failure.case,)
    message = _VALUE.sub("_", failure.message)
    frames = [":".join(frame) for frame in _FRAME.findall(failure.detail)]
    if _ASSERTION.search(message) and frames:
        return tuple(frames)
    own_file = container_of(failure.case).rpartition("/")[2]
    beyond = [frame for frame in frames if own_file not in frame]
    return (message, *beyond) if beyond else (failure.message,)


def _in_full(group: Sequence[Result], budget: int) -> str:
    first, *alike = group
    message = "" if first.message in first.detail else f"{clip(first.message, _LINE)}\n"
    heading = f"### {clip(first.case, 200)}\n\n{message}"
    others = ""
    if alike:
        lines = (each.case + ("" if each.message == first.message else f": {each.message}") for each in alike)
        others = f"{counted(len(alike), 'more test')} like it:\n{bullets(lines, budget // 3, each=200)}\n\n"
    detail = clip(first.detail, max(100, budget - len((heading + others).encode()) - 20))
    return clip(f"{heading}{fenced(detail)}\n\n{others}", budget)
