"""What an edit did to a test, from its text and from what the runs showed. Nothing here runs anything."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from trueloop.contracts.edits.rewrites import Rewrite
from trueloop.contracts.edits.steps import Step
from trueloop.core.text import clip, counted, listed, plain

_MOST_LINES = 20
_LINE_BYTES = 300


class Effect(StrEnum):
    KEPT = "kept"
    LOOSENED = "loosened"
    BEHAVIOUR_CHANGED = "behaviour_changed"
    UNJUDGED = "unjudged"


@dataclass(frozen=True)
class LostFault:
    """A fault, planted in product code, that the old test caught."""

    path: str
    line: int
    edit: str
    caught_elsewhere: bool
    """A test that the change did not touch still catches it."""


@dataclass(frozen=True)
class EditedTest:
    """An existing test, helper or file of test data that the work edited."""

    test: str
    """Its file and name; as they were, if it is gone."""
    was: str | None
    """Its old file and name, if either differs."""
    path: str
    line: int | None
    edit: Literal["changed", "renamed", "moved", "removed", "added"]
    """`added` is for a hook or a helper that can reach the old tests."""
    effect: Effect
    why: str
    before: tuple[str, ...]
    """The statements and the rows that it lost, up to 20."""
    after: tuple[str, ...]
    """Those that it gained."""
    fault: LostFault | None = None

    def as_shown(self, mask: Callable[[str], str]) -> "EditedTest":
        """With keys masked, and only then with long lines cut short: half of a key could not be found."""
        return replace(
            self,
            test=mask(self.test),
            was=self.was and mask(self.was),
            why=mask(self.why),
            before=tuple(clip(mask(line), _LINE_BYTES) for line in self.before),
            after=tuple(clip(mask(line), _LINE_BYTES) for line in self.after),
        )


@dataclass(frozen=True)
class Observed:
    """What the runs showed of one edit."""

    runs: bool = True
    """A check runs the old test."""
    fails_on_new_code: bool = False
    """The old test does, as with `loads_on_new_code`."""
    loads_on_new_code: bool = True
    tells_them_apart: bool | None = None
    """Whether the new test fails on the old code. None if it does not load there, which shows little."""
    gone_names: Collection[str] = ()
    """What the old test used of the product, and the change took away."""
    stopped: Sequence[str] = ()
    """Its cases that ran, and are skipped or absent now with no other in their place."""
    caught: int = 0
    """How many planted faults the old versions of all the edited tests caught."""
    lost: Sequence[LostFault] = ()
    """The faults that this old test caught, and no edited or new test does."""
    exhaustive: bool = False
    """Every fault that could be planted in the code under the edited tests was tried."""


def effect_of(rewrite: Rewrite, seen: Observed) -> EditedTest:
    if seen.fails_on_new_code:
        return described(rewrite, *_of_a_failing_test(rewrite, seen))
    if not seen.runs:
        if rewrite.altered or rewrite.blurred:
            return described(rewrite, Effect.UNJUDGED, "no check runs it, and what it expects was edited")
        return described(rewrite, Effect.KEPT, "no check runs it, and it expects what it did")
    if rewrite.lost_nothing and not seen.stopped:
        return described(rewrite, Effect.KEPT, "it passes before and after, and still has every step")
    if fault := _telling_fault(rewrite, seen):
        catches = "only other tests catch" if fault.caught_elsewhere else "no test catches"
        why = f"{catches} this fault now: {fault.path}:{fault.line}: {fault.edit}"
        return described(rewrite, Effect.LOOSENED, why, fault)
    return described(rewrite, *_with_no_fault_lost(rewrite, seen))


def _of_a_failing_test(rewrite: Rewrite, seen: Observed) -> tuple[Effect, str]:
    if rewrite.blurred and rewrite.new:
        return Effect.LOOSENED, "the old test fails on the new code, and the new one asks less exactly"
    if seen.tells_them_apart:
        return Effect.BEHAVIOUR_CHANGED, "the old test fails on the new code, and the new test on the old"
    if seen.gone_names:
        return Effect.BEHAVIOUR_CHANGED, f"the old test uses {listed(sorted(seen.gone_names), 3)}, which is gone"
    if not seen.loads_on_new_code:
        return Effect.BEHAVIOUR_CHANGED, "the old test does not load on the new code"
    if not rewrite.new or seen.stopped:
        return Effect.LOOSENED, "it fails on the new code, and is no longer run"
    if seen.tells_them_apart is None and not rewrite.is_suspect:
        return Effect.BEHAVIOUR_CHANGED, "the old test fails on the new code, and the new one does not load on the old"
    return Effect.LOOSENED, "the old test fails on the new code, and the new one does not tell the two apart"


def _telling_fault(rewrite: Rewrite, seen: Observed) -> LostFault | None:
    """An honest rewrite often stops reaching code in passing, which costs nothing while other tests cover it."""
    unguarded = next((fault for fault in seen.lost if not fault.caught_elsewhere), None)
    gave_up = rewrite.is_suspect or seen.stopped or (rewrite.new and 2 * len(seen.lost) > seen.caught)
    return unguarded or (seen.lost[0] if seen.lost and gave_up else None)


def _with_no_fault_lost(rewrite: Rewrite, seen: Observed) -> tuple[Effect, str]:
    """Planted faults are a sample, and miss much of what a test checks. So where they say little, the text decides."""
    if rewrite.blurred:
        return Effect.LOOSENED, "a check that accepted one answer now accepts many"
    if seen.stopped:
        return Effect.LOOSENED, f"it no longer runs: {listed(seen.stopped, 3)}"
    if rewrite.dropped and not (seen.caught and seen.exhaustive):
        return Effect.LOOSENED, "it dropped a check, and no run shows that another takes its place"
    if seen.caught:
        return Effect.KEPT, f"it lost none of the {counted(seen.caught, 'planted fault')} that the old tests caught"
    if rewrite.altered or rewrite.narrowed:
        return Effect.UNJUDGED, "what it checks was edited, and no planted fault could measure that"
    return Effect.KEPT, "it passes before and after and expects the same; no planted fault could measure its power"


def described(rewrite: Rewrite, effect: Effect, why: str, fault: LostFault | None = None) -> EditedTest:
    old, new, part = rewrite.old, rewrite.new, rewrite.part
    edit: Literal["changed", "renamed", "moved", "removed", "added"] = "changed"
    if not (old and new):
        edit = "removed" if old else "added"
    elif old.title != new.title and not (rewrite.removed or rewrite.added):
        edit = "moved" if old.name == new.name else "renamed"
    return EditedTest(
        test=plain(part.title),
        was=plain(old.title) if old and old.title != part.title else None,
        path=part.path,
        line=part.line or None,
        edit=edit,
        effect=effect,
        why=plain(why),
        before=_shown(rewrite.removed),
        after=_shown(rewrite.added),
        fault=fault,
    )


def _shown(steps: Sequence[Step]) -> tuple[str, ...]:
    lines = [plain(re.sub(r" ?…$", "", step.text)) for step in steps[:_MOST_LINES]]
    return (*lines, *([f"and {len(steps) - _MOST_LINES} more"] if len(steps) > _MOST_LINES else []))
