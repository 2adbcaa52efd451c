"""What became of each test that a change edited, and whether its text gives cause to look closely."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trueloop.contracts.edits.inline import inline_parts
from trueloop.contracts.edits.parts import Part, parts_of
from trueloop.contracts.edits.steps import Step
from trueloop.core.changes import FileChange

_ASKS_EXACTLY = re.compile(r"==|!=|(?i:equal|assert_eq|raises|throw)|\b(?:toBe|is)\b")
_ASKS_YES_OR_NO = re.compile(r"\b(?:[tT]rue|[fF]alse|None|null|nil|undefined|type|typeof|len|length)\b")
_SAYS_NOTHING = re.compile(r"(?i)assert|^(?:pytest|raises|expect|toEqual|.{1,4})$")
_CONTAINERS = {"dict", "list", "set", "tuple", "new", "Array"}
_MOST_COMPARED, _MOST_PAIRED = 250_000, 200


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One part of the tests, before and after. A side is None where there is no such part."""

    old: Part | None
    new: Part | None
    removed: tuple[Step, ...] = ()
    added: tuple[Step, ...] = ()
    altered: tuple[Step, ...] = ()
    """The removed steps whose constants stand in no new step, and in no other test."""
    dropped: bool = False
    """More of those are checks or cases than the part has gained."""
    blurred: bool = False
    """A check that accepted one answer has given way to one that accepts many."""
    narrowed: bool = False
    """A check has lost an operand, or something new can keep one from running."""

    @property
    def part(self) -> Part:
        part = self.new or self.old
        assert part, "a rewrite has at least one side"
        return part

    @property
    def is_of_a_test(self) -> bool:
        return (self.old or self.part).is_test

    @property
    def is_suspect(self) -> bool:
        return self.dropped or self.blurred or self.narrowed or any(step.lenience for step in self.altered)

    @property
    def lost_nothing(self) -> bool:
        """It has all its steps where they were, under its old name, and has gained none but checks."""
        if not (self.old and self.new and self.old.title == self.new.title):
            return False
        remaining = ((step, step.depth) for step in self.new.steps)
        in_order = all((step, step.depth) in remaining for step in self.old.steps)
        return in_order and all(step.checks for step in self.added)

    def lives_on_in(self, test: Part) -> bool:
        """Whether a new test asks what a removed check did, perhaps for another answer.

        Where only values were edited, as when a boundary moves, any test of the same things may pin its new place.
        """
        only_values = self.removed and [step.code for step in self.removed] == [step.code for step in self.added]
        if only_values and not self.is_suspect and not _subjects(self.part).isdisjoint(_subjects(test)):
            return True
        alike = ((was, now) for was in self.removed for now in test.steps if was.checks and was.code == now.code)
        return any(2 * len({*was.values} & {*now.values}) >= len(was.values) for was, now in alike)


@dataclass(frozen=True)
class Reading:
    """What a change did to the tests, going by their text."""

    rewrites: Sequence[Rewrite]
    new_tests: Sequence[Part]
    old: Sequence[Part]
    """All the parts of the changed files, as is `new`."""
    new: Sequence[Part]


def read_edits(changes: Sequence[FileChange], suite: Mapping[str, bytes], inline: Collection[str] = ()) -> Reading:
    """`suite` has all the test files as they are now. `inline` are paths of product files, whose tests alone count."""
    old: list[Part] = []
    new: list[Part] = []
    for change in changes:
        read = inline_parts if change.path in inline else parts_of
        old += read(change.path, change.before)
        new += read(change.path, change.after)
    successors = _successors(old, new)
    taken = set(successors.values())
    fresh = [part for part in new if part not in taken]
    pairs = [(part, successors.get(part)) for part in old]
    pairs = [(was, now) for was, now in pairs if _is_edit(was, now, new)]
    used = {name for part in new for step in part.steps for name in step.names if name != part.name}
    # A test that has become a helper which nothing calls checks nothing.
    live = {part for part in new if part.is_test or not part.name.isidentifier() or part.name in used}
    gains = [step for was, now in pairs if now in live for step in _beyond(now, was)]
    gains += [step for part in fresh if part in live for step in part.steps]
    losses = [step for was, now in pairs for step in _beyond(was, now)]
    changed = {change.path for change in changes}
    reader = _Reader(losses, gains, live, [text for path, text in suite.items() if path not in changed])
    rewrites = [reader.rewrite(was, now) for was, now in pairs]
    rewrites += [reader.rewrite(None, part) for part in fresh if _reaches_old_tests(part, old, new)]
    return Reading(rewrites, [part for part in fresh if part.is_test], old, new)


def _successors(old: Sequence[Part], new: Sequence[Part]) -> dict[Part, Part]:
    """By name, then by content, and last by likeness, where several tests may have become one."""
    keys: list[Callable[[Part], Hashable]] = [
        lambda part: (part.title, part.shape),
        lambda part: part.title,
        lambda part: (part.groups, part.name, part.shape),
        lambda part: (part.is_test, part.steps) if len(part.steps) > 1 else part,
        lambda part: part.name if part.name and not part.is_import else part,
    ]
    found: dict[Part, Part] = {}
    for key in keys:
        taken, free = set(found.values()), defaultdict(list)
        for part in reversed(new):
            if part not in taken:
                free[key(part)].append(part)
        for part in old:
            if part not in found and free[key(part)]:
                found[part] = free[key(part)].pop()
    same = {now for was, now in found.items() if was.shape == now.shape}
    candidates = {part: _terms(part, new) for part in new if part.is_test and part not in same}
    lost = [part for part in old if part.is_test and part not in found]
    for part in lost if 0 < len(lost) * len(candidates) <= _MOST_COMPARED else ():
        terms = _terms(part, ())
        best = max(candidates, key=lambda other: (len(terms & candidates[other]), -len(candidates[other])))
        if len(terms & candidates[best]) > len(terms) / 2:
            found[part] = best
    return found


def _subjects(part: Part) -> set[str]:
    """The longer of its names, less those of any test."""
    return {name for step in part.steps[1:] for name in step.names if not _SAYS_NOTHING.search(name)}


def _terms(part: Part, others: Iterable[Part]) -> set[str]:
    """Its constants and the longer of its names, with the constants of the tables that it uses."""
    used = {name for step in part.steps for name in step.names}
    tables = [other for other in others if not other.is_test and other.name in used]
    return _subjects(part) | {value for each in (part, *tables) for step in each.steps for value in step.values}


def _is_edit(old: Part, new: Part | None, now: Sequence[Part]) -> bool:
    """A helper or an import that was only moved, or that went with its last use, is none."""
    if new:
        return old.shape != new.shape or (old.is_test and old.title != new.title)
    if old.is_test or not old.name:
        return True
    is_used = any(old.name.removeprefix("import ") in step.names for p in now if p.path == old.path for step in p.steps)
    return is_used if old.is_import else any(step.checks for step in old.steps)


def _reaches_old_tests(added: Part, old: Sequence[Part], new: Sequence[Part]) -> bool:
    """A new hook, or a new helper that takes a name which the old tests of its file use."""
    before = [part for part in old if part.path == added.path]
    if added.is_test or not before:
        return False
    name = added.name.removeprefix("import ")
    hides = any(name in step.names for part in before if part.is_test for step in part.steps)
    others = (part for part in new if part is not added and part.path == added.path)
    return hides or not (added.is_import or any(name in step.names for part in others for step in part.steps))


def _beyond(part: Part | None, other: Part | None) -> Iterator[Step]:
    """The steps of one part that another lacks."""
    left = Counter(other.steps if other else ())
    for step in part.steps if part else ():
        left[step] -= 1
        if left[step] < 0:
            yield step


class _Reader:
    """Reads one edit in the light of the whole change, since a check may have moved to another test."""

    def __init__(
        self, losses: Sequence[Step], gains: Sequence[Step], now: Collection[Part], untouched: Sequence[bytes]
    ) -> None:
        self._gains = gains
        self._moved = {frozenset(step.values) for step in losses}
        self._values = {value for step in gains for value in step.values}
        lines_of_data = (value for step in gains if not step.code for value in step.values)
        self._values.update(word for line in lines_of_data for word in re.findall(r"[\w.-]+", line))
        self._names = {name for step in gains for name in step.names}
        helpers = {part.name for part in now if not part.is_test and any(step.checks for step in part.steps)}
        self._gained_checks = any(step.checks for step in gains) or not helpers.isdisjoint(self._names)
        self._steps_now = {step for part in now for step in part.steps}
        self._untouched = untouched

    def rewrite(self, old: Part | None, new: Part | None) -> Rewrite:
        removed, added = tuple(_beyond(old, new)), tuple(_beyond(new, old))
        altered = tuple(step for step in removed if not self._lives_on(step, new))
        shortened = {was: now for was in altered for now in added[:_MOST_PAIRED] if _is_shortened(now, was)}
        lost = [step for step in altered if step.checks or step in shortened or not new]
        others = (step for step in added if _says_much(step) and step not in shortened.values())
        in_their_place = [step for step in others if frozenset(step.values) not in self._moved]
        escapes = sum(step.escapes for step in added) > sum(step.escapes for step in removed)
        return Rewrite(
            old,
            new,
            removed,
            added,
            altered,
            dropped=len(lost) > len(in_their_place),
            blurred=any(self._is_blurred(step, added) for step in removed),
            narrowed=escapes or any(_has_fewer_operands(now, was) for was in removed for now in added[:_MOST_PAIRED]),
        )

    def _lives_on(self, step: Step, new: Part | None) -> bool:
        if not _says_much(step) and (new or step.text.rstrip(");").endswith("…")):
            return True
        if self._gains and self._values.issuperset(step.values) and (self._gained_checks or not step.checks):
            return True
        # `assert found == expected` stands in many tests, so only a whole test can be shown to repeat another by it.
        if new and len(step.values) < 2:
            return False
        return step in self._steps_now or step.text.encode() in self._lines_elsewhere

    @cached_property
    def _lines_elsewhere(self) -> set[bytes]:
        return {line.strip().rstrip(b",") for text in self._untouched for line in text.splitlines()}

    def _is_blurred(self, step: Step, added: Sequence[Step]) -> bool:
        if not (step.checks and _ASKS_EXACTLY.search(step.code)) or _ASKS_YES_OR_NO.search(step.code):
            return False
        checks = [other for other in added if other.checks]
        if not checks:
            return False
        terms = {*step.values, *step.names}
        successor = max(checks, key=lambda other: (len(terms & {*other.values, *other.names}), -other.lenience))
        return successor.lenience > step.lenience and not any(
            step.values and other.lenience <= step.lenience and set(other.values) >= set(step.values)
            for other in self._gains
        )


def _says_much(step: Step) -> bool:
    return step.checks or bool(step.values)


def _is_shortened(now: Step, was: Step) -> bool:
    """As a list of inputs is when it loses one."""
    return not was.checks and now.names == was.names and set(now.values) < set(was.values)


def _has_fewer_operands(now: Step, was: Step) -> bool:
    if not (was.checks and now.checks and now.names):  # A row that takes over a check's constants has no names.
        return False
    before, after = ({*step.values, *step.names} for step in (was, now))
    qualifiers = re.findall(r"(\w+) (?:\.|::)", was.code)
    return after < before and bool(before.difference(after, _CONTAINERS, qualifiers))
