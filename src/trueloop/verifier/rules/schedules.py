"""Days of the week and their hours, against a source that has a field for each day."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from trueloop.verifier.reading import Claim, Hit, Reading
from trueloop.verifier.source import Fact, ParsedSource
from trueloop.verifier.values import Value, same

_ENGLISH = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = (
    r"\b(?:(?a:(?:mon|tues|wednes|thurs|fri|satur|sun)days?)|(?-i:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun))\b"
    r"|(?:周|星期|礼拜)[一二三四五六日天]"
)
_DAYS = re.compile(
    rf"(?P<first>{_DAY})(?:\s?(?:[-–—~至到]|to|through|thru|until)\s?(?P<last>{_DAY}))?"
    r"|(?P<all>\b(?:(?:seven|7) days a week|every ?day|daily)\b|每天|每日)"
    r"|(?P<work>\bweekdays?\b|工作日)|(?P<rest>\bweekends?\b|周末)",
    re.IGNORECASE,
)
_GROUPS = {"all": range(7), "work": range(5), "rest": range(5, 7)}
_OPEN = re.compile(r"\bopens?\b|\boperat|\bhours\b|营业|开放|服务时间", re.IGNORECASE)
_CLOSED = re.compile(r"\bclosed\b|\bexcept|\bnot open|休息|不营业|闭|除", re.IGNORECASE)
_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Days(NamedTuple):
    start: int
    end: int
    days: list[int]


def _number(name: str) -> int:
    return _ENGLISH.index(name[:3].lower()) if name.isascii() else min(6, "一二三四五六日天".index(name[-1]))


def _days_in(text: str, start: int, end: int) -> Iterator[Days]:
    for match in _DAYS.finditer(text, start, end):
        if match["first"]:
            first, last = _number(match["first"]), _number(match["last"] or match["first"])
            yield Days(*match.span(), [(first + step) % 7 for step in range((last - first) % 7 + 1)])
        else:
            yield Days(*match.span(), list(_GROUPS[match.lastgroup or ""]))


def _week(source: ParsedSource) -> dict[int, list[Fact]]:
    week: dict[int, list[Fact]] = {}
    distinct: dict[tuple[str, str], Fact] = {}  # Many rows keep the same hours.
    for fact in source.fields:
        distinct.setdefault((fact.label, fact.text), fact)
    for fact in distinct.values():
        if _DAYS.fullmatch(fact.label) and any(value.kind == "time" for value in fact.values):
            for day in next(_days_in(fact.label, 0, len(fact.label))).days:
                week.setdefault(day, []).append(fact)
    return week


def is_about_the_timetable(reading: Reading, claim: Claim) -> bool:
    """Whether this rule holds the claim's days and times against the source."""
    return bool(reading.source.derived(_week) and _DAYS.search(claim.text)) and _is_about_hours(claim)


def _is_about_hours(claim: Claim) -> bool:
    return any(value.kind == "time" for value in claim.values) or _OPEN.search(claim.text) is not None


def schedules(reading: Reading) -> Iterator[Hit]:
    if week := reading.source.derived(_week):
        for claim in reading.claims:
            yield from _check(reading, claim, week)


def _check(reading: Reading, claim: Claim, week: dict[int, list[Fact]]) -> Iterator[Hit]:
    if not _is_about_hours(claim):
        return
    times = [value for value in claim.values if value.kind == "time"]
    named = list(_days_in(reading.text, claim.start, claim.end))
    closed = [days for days in named if _CLOSED.search(reading.text, *claim.clause_at(days.start))]
    named = [days for days in named if days not in closed]
    for days in named:
        shut = [day for day in days.days if day not in week and not any(day in each.days for each in closed)]
        if shut:
            yield Hit(
                "wrong-schedule", days[:2], f"The source gives no hours for {_NAMES[shut[0]]}.", week[min(week)][0]
            )
    pairs = list(_paired(named, times))
    for group, hours in pairs:
        # Days that have hours of their own are exceptions to a wider span.
        others = {day for each, _ in pairs if len(each) < len(group) for day in each}
        for day, said in itertools.product(sorted(group - others), hours):
            known = [value for fact in week.get(day, ()) for value in fact.values]
            known = [value for value in known if said.end_of_range in ("", value.end_of_range)]
            if known and not any(same(said, value) for value in known):
                span = said.start, said.end
                message = (
                    f"The page says {reading.quote(span)} for {_NAMES[day]}, and the source says “{week[day][0]}”."
                )
                yield Hit("wrong-schedule", span, message, week[day][0])
                break


def _paired(named: list[Days], times: list[Value]) -> Iterator[tuple[set[int], list[Value]]]:
    """Pairs each run of days with a run of times. A sentence keeps to the order that it starts with."""
    parts: list[Days | Value] = sorted([*named, *times], key=lambda part: part.start)
    runs = [list(run) for _, run in itertools.groupby(parts, key=type)]
    if len(runs) % 2 and len(runs) > 1 and isinstance(runs[0][0], Days):
        runs = runs[1:] if len(runs[0][0].days) == 7 else runs  # Open daily, from 9 to 5 on weekdays and ...
    for pair in zip(runs[::2], runs[1::2], strict=False):
        both = [*pair[0], *pair[1]]
        groups = [part.days for part in both if isinstance(part, Days)]
        groups = [days for days in groups if len(days) < 7] or groups
        yield {day for days in groups for day in days}, [part for part in both if isinstance(part, Value)]
