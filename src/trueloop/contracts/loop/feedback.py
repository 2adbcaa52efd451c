"""Telling an agent, within a budget of bytes, what stands between its work and done."""

from collections.abc import Iterable, Sequence

from trueloop.contracts.gate import Judgement
from trueloop.core.results import Result, Status
from trueloop.core.text import clip, counted
from trueloop.runtime.render.wording import fenced

_LEAST_DETAIL = 900
_LINE = 400
_SUMMED_UP = ("tests_failed", "tests_missing", "tests_skipped")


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
    text += section("What looks gamed or unproved (remove it; if it is honest, say why in your notes)", doubts)

    failing, urgent = set(judgement.failing), set(first)
    failures = sorted(
        (result for result in results if result.case in failing),
        key=lambda r: (r.status is Status.MISSING, r.case != r.family, r.case not in urgent),
    )
    return text + section(counted(len(failures), "failure"), _failures(failures, budget - len(text.encode()) - 40))


def _failures(failures: Sequence[Result], budget: int) -> str:
    """In full for as many different errors as fit, and by name for the rest."""
    distinct: dict[str, Result] = {}
    for failure in failures:
        if failure.detail:
            distinct.setdefault(failure.message or failure.case, failure)
    space = budget * 3 // 4
    shown = list(distinct.values())[: max(1, space // _LEAST_DETAIL)]
    blocks = []
    for left, failure in zip(range(len(shown), 0, -1), shown, strict=True):
        message = "" if failure.message in failure.detail else f"{clip(failure.message, _LINE)}\n"
        heading = f"### {clip(failure.case, 200)}\n\n{message}"
        detail = clip(failure.detail, max(100, space // left - len(heading.encode()) - 20))
        blocks.append(clip(f"{heading}{fenced(detail)}\n\n", max(200, space // left)))
        space -= len(blocks[-1].encode())
    text, done = "".join(blocks), {failure.case for failure in shown}
    rest = (f"{f.case} ({f.status}): {f.message}" for f in failures if f.case not in done)
    return text + bullets(rest, budget - len(text.encode()), each=240)
