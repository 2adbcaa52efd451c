"""The loop that every job shares. A policy says what a round is for, how it is judged and when to stop."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from trueloop.agents.loop.attempt import PAID_ATTEMPT, Attempt, PaidAttempt, attempt_of
from trueloop.agents.loop.budget import Budget, Worker
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.ledger import Ledger
from trueloop.runtime import process
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import RunDir
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class Assignment:
    """The work of one round. A policy may add facts of its own in a subclass."""

    snapshot: str
    """What the agent starts from."""
    enter: Callable[[Copy], tuple[RunDir, str]]
    """Makes a copy hold the snapshot, and returns the run dir to work in and the brief."""
    ignore: Sequence[str] = ()
    """Gitignore patterns of what is no part of the work."""


A = TypeVar("A", bound=Assignment)


class Policy(Protocol[A]):
    """What differs from one job to the next."""

    @property
    def rounds_played(self) -> int: ...

    def ending(self) -> StopReason | None:
        """Why to stop now, if there is a reason."""

    def assign(self, number: int) -> A | StopReason:
        """The work for that round, or why there is none."""

    def judge(self, number: int, assignment: A, attempts: Sequence[Attempt]) -> None:
        """Judge and record the round, so that it counts as played. Until then, a resume brings the same attempts."""


class Loop:
    """Plays rounds until the policy or the budget says to stop."""

    def __init__(
        self,
        ledger: Ledger,
        work_copies: WorkCopies,
        entry: str,
        agents: Sequence[Worker],
        budget: Budget,
        tell: Callable[[str], None],
    ) -> None:
        """Each of `agents` makes one attempt a round, side by side."""
        self._ledger = ledger
        self._work_copies = work_copies
        self._entry = entry
        self._agents = agents
        self._budget = budget
        self._tell = tell

    def run(self, policy: Policy[A]) -> StopReason:
        with contextlib.ExitStack() as held:
            copies = [held.enter_context(self._work_copies.copy("agent")) for _ in self._agents]
            while True:
                reason = self._reason_to_stop(policy) or self._play_round(policy, copies)
                if reason:
                    return reason

    def _reason_to_stop(self, policy: Policy[A]) -> StopReason | None:
        if reason := policy.ending():
            return reason
        if self._unjudged(policy.rounds_played + 1):
            return None  # Judging what has been paid for needs no more budget.
        return self._budget.ending()

    def _play_round(self, policy: Policy[A], copies: Sequence[Copy]) -> StopReason | None:
        """Assign, attempt, judge. Returns a reason only if the loop cannot go on."""
        number = policy.rounds_played + 1
        assignment = policy.assign(number)
        if isinstance(assignment, StopReason):
            return assignment
        attempts = self._unjudged(number).get(assignment.snapshot) or self._attempts(number, assignment, copies)
        if worked := [attempt for attempt in attempts if self._counts(assignment, attempt)]:
            policy.judge(number, assignment, worked)
        self._budget.close_round()
        if all(attempt.trouble for attempt in attempts):
            return self._after_agents_failed(policy, attempts[0])
        return None

    def _attempts(self, number: int, assignment: Assignment, copies: Sequence[Copy]) -> list[Attempt]:
        self._tell(f"round {number}: {', '.join(agent.name for agent in self._agents)} at work")
        with ThreadPoolExecutor(len(copies)) as pool:
            try:
                return list(pool.map(lambda a, copy: self._attempt(number, assignment, a, copy), self._agents, copies))
            except BaseException:
                process.stopping.set()
                pool.shutdown()
                process.stopping.clear()
                raise

    def _attempt(self, number: int, assignment: Assignment, agent: Worker, copy: Copy) -> Attempt:
        run_dir, brief = assignment.enter(copy)
        brief = self._work_copies.secrets.without_keys(brief)
        report = self._budget.take(agent, run_dir, brief, role="worker", number=number, sharing=len(self._agents))
        snapshot = copy.snapshot(assignment.snapshot, f"Round {number}", ignore=assignment.ignore)
        attempt = attempt_of(self._ledger, agent.name, snapshot, brief, report)
        if not attempt.trouble:
            self._ledger.write(self._entry, PAID_ATTEMPT.of(number), PaidAttempt(assignment.snapshot, attempt))
        return attempt

    def _unjudged(self, number: int) -> Mapping[str, list[Attempt]]:
        """The attempts at a round that was cut short before its verdict, by the snapshot that they started from."""
        found: dict[str, list[Attempt]] = {}
        for paid in self._ledger.read(self._entry, PAID_ATTEMPT.of(number)):
            found.setdefault(paid.started_from, []).append(paid.attempt)
        return found

    def _counts(self, assignment: Assignment, attempt: Attempt) -> bool:
        """An agent that could not work, and so changed nothing, has not used up a round."""
        return not attempt.trouble or bool(self._work_copies.store.edits(assignment.snapshot, attempt.snapshot))

    def _after_agents_failed(self, policy: Policy[A], attempt: Attempt) -> StopReason:
        """What they did before they failed may have been enough."""
        reason = policy.ending()
        if reason and reason.outcome is LoopOutcome.DONE:
            return reason
        return self._budget.ending() or StopReason(LoopOutcome.AGENT_FAILED, f"{attempt.agent} {attempt.trouble}")
