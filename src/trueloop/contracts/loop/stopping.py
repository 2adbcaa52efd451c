"""The stop rules of a contract loop: pure functions of its rounds."""

import itertools
from collections.abc import Iterator, Sequence

from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import Judgement
from trueloop.contracts.gate.codes import BEHAVIOUR_CHANGED, BY_THE_OLD_TESTS, EDITED, OWN_TESTS, SKIPPED_HERE, UNPROVED
from trueloop.contracts.loop.history import Round
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Verdict

DEFAULT_ROUNDS = 20
MET = StopReason(LoopOutcome.DONE, "the contract is met")
NEEDS_REVIEW = StopReason(LoopOutcome.REVIEW, "the checks pass, and a person has to settle the doubts")
DONE_BY_WAIVER = StopReason(LoopOutcome.DONE, "the checks pass, and a person has waived each doubt")
_NEARBY_LINES = 2
_LONGEST_CYCLE = 4
_CHANGING_ERRORS = 3  # Times `stalled`: errors that hold random values would otherwise look new for ever.


def only_a_person_can_settle(judgement: Judgement) -> bool:
    """Whether all its doubts are of kinds that no more work by an agent could remove."""
    codes = {reason.code for reason in judgement.reasons}
    if BEHAVIOUR_CHANGED in codes:
        codes.difference_update((BEHAVIOUR_CHANGED, OWN_TESTS, *EDITED, *BY_THE_OLD_TESTS))
    return judgement.verdict is Verdict.REVIEW and codes.issubset((UNPROVED, SKIPPED_HERE))


def has_gaps(judgement: Judgement) -> bool:
    """Whether it is done, with faults that its tests do not notice. An agent gets one round to close those."""
    return judgement.verdict is Verdict.DONE and bool(judgement.proof and judgement.proof.gaps)


def ending(stop: Stop, rounds: Sequence[Round], start: Judgement, played: int) -> StopReason | None:
    """The first stop rule that applies. `rounds` follow on from `start`, and are the last of `played` in all."""
    return next(_endings(stop, rounds, start, played), None)


def _endings(stop: Stop, rounds: Sequence[Round], start: Judgement, played: int) -> Iterator[StopReason]:
    if rounds:
        last = rounds[-1]
        if last.attempt.conflict:
            yield StopReason(LoopOutcome.CONFLICT, last.attempt.conflict)
        if last.attempt.question:
            yield StopReason(LoopOutcome.QUESTION, last.attempt.question)
        doubted = [round_ for round_ in rounds if round_.judgement.verdict is Verdict.REVIEW]
        if len(doubted) > 1 and doubted[-1] is last:  # It has had its round to remove the doubts.
            yield NEEDS_REVIEW
    without_gain = list(itertools.takewhile(lambda round_: not round_.progress, reversed(rounds)))[::-1]
    last_gain = rounds[-len(without_gain) - 1] if len(rounds) > len(without_gain) else None
    yield from _oscillating(without_gain, last_gain.judgement if last_gain else start)
    if (
        _idle_rounds(without_gain, last_gain, start) >= stop.stalled
        or len(without_gain) >= _CHANGING_ERRORS * stop.stalled
    ):
        yield StopReason(LoopOutcome.STALLED, f"{counted(len(without_gain), 'round')} in a row with no new best")
    still_gaining = stop.rounds is None and not without_gain
    if played >= (stop.rounds or DEFAULT_ROUNDS) and not still_gaining:
        yield StopReason(
            LoopOutcome.OUT_OF_ROUNDS, f"the limit of {counted(stop.rounds or DEFAULT_ROUNDS, 'round')} was reached"
        )
    yield from _repeating(stop, without_gain)


def _oscillating(without_gain: Sequence[Round], before: Judgement) -> Iterator[StopReason]:
    """Stop when the sets of failures went twice through one cycle and gained nothing the second time."""
    states = [(frozenset(j.failing), j.hidden_failed) for j in (before, *(round_.judgement for round_ in without_gain))]
    for period in range(2, _LONGEST_CYCLE + 1):
        cycle = states[-period:]
        if states[-2 * period : -period] == cycle and len(set(cycle)) > 1:
            sets = [failing for failing, _ in cycle]
            swinging = sorted(frozenset.union(*sets) - frozenset.intersection(*sets)) or ["hidden tests"]
            yield StopReason(LoopOutcome.OSCILLATING, f"fixing one failure brings back another: {listed(swinging)}")


def _idle_rounds(without_gain: Sequence[Round], last_gain: Round | None, start: Judgement) -> int:
    """How many rounds in a row got nowhere. Editing new code so that the same tests fail in a new way is exploring."""
    best = last_gain.judgement if last_gain else start
    seen, previous, idle = {best.fingerprint}, last_gain, 0
    for round_ in without_gain:
        judgement = round_.judgement
        exploring = (
            judgement.fingerprint not in seen
            and judgement.shortfall == best.shortfall
            and set(judgement.failing) == set(best.failing)
            and bool(round_.places)
            and not (previous and _shared_place(previous, round_))
        )
        idle = 0 if exploring else idle + 1
        seen.add(judgement.fingerprint)
        previous = round_
    return idle


def _repeating(stop: Stop, without_gain: Sequence[Round]) -> Iterator[StopReason]:
    """Stop when the same errors keep coming back, or the same lines keep being edited."""
    if not without_gain:
        return
    last = without_gain[-1]
    if sum(round_.judgement.fingerprint == last.judgement.fingerprint for round_ in without_gain) >= stop.same_error:
        yield StopReason(LoopOutcome.STALLED, f"the same errors {stop.same_error} times: {last.first_error}")
    if len(without_gain) >= stop.same_place:
        shared = [_shared_place(one, other) for one, other in itertools.pairwise(without_gain[-stop.same_place :])]
        if all(shared):
            yield StopReason(LoopOutcome.STALLED, f"{stop.same_place} rounds edited {shared[-1]} and gained nothing")


def _shared_place(earlier: Round, later: Round) -> str | None:
    """Where, if the later round edited nothing but lines at or next to those that the earlier one did."""
    revisited = [
        f"{path}:{first}"
        for path, first, last in later.places
        if any(p == path and a - _NEARBY_LINES <= last and first <= b + _NEARBY_LINES for p, a, b in earlier.places)
    ]
    return revisited[0] if revisited and len(revisited) == len(later.places) else None
