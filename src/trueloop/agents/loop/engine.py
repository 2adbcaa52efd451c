"""The one loop. What a round is for, how it is judged and when to stop are a policy's to say."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

from trueloop.agents.loop.budget import Budget, Worker
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.core import stored
from trueloop.core.results import Usage
from trueloop.runtime import process
from trueloop.runtime.render.wording import exit_words
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import RunDir
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class Assignment:
    snapshot: str
    """What the agent starts from."""
    enter: Callable[[Copy], tuple[RunDir, str]]
    """Makes a copy hold the snapshot, and gives the room to work in and the brief."""
    ignore: Sequence[str] = ()
    """Gitignore patterns of what is no part of the work."""


@dataclass(frozen=True)
class Attempt:
    """What one agent made of one assignment. This is stored in the ledger: a new field needs a default."""

    agent: str
    snapshot: str
    exit_code: int = 0
    seconds: float = 0.0
    timed_out: bool = False
    usage: Usage = Usage()
    last_words: str = ""
    notes: str = ""
    conflict: str = ""
    reply: Mapping[str, Any] = field(default_factory=dict)
    reply_problem: str = ""
    trouble: str = ""
    brief: str = ""
    """The ledger's blob, as is `transcript`."""
    transcript: str = ""

    @property
    def failure(self) -> str:
        """Why it may have left nothing to judge, if its process did not end well."""
        if self.timed_out:
            return "the agent was cut off at its time limit"
        return exit_words(self.exit_code, self.last_words) if self.exit_code else ""


class Policy(Protocol):
    @property
    def rounds_played(self) -> int: ...

    def ending(self) -> StopReason | None: ...

    def assign(self, number: int) -> Assignment | StopReason: ...

    def judge(self, number: int, assignment: Assignment, attempts: Sequence[Attempt]) -> None:
        """Record the round in the ledger. Until that is done, a resumed loop brings the same attempts again."""


class Loop:
    def __init__(
        self, work_copies: WorkCopies, entry: str, agents: Sequence[Worker], budget: Budget, tell: Callable[[str], None]
    ) -> None:
        """Each of `agents` makes one attempt a round, side by side."""
        self._work_copies = work_copies
        self._ledger = work_copies.ledger
        self._entry = entry
        self._agents = agents
        self._budget = budget
        self._tell = tell

    def run(self, policy: Policy) -> StopReason:
        unjudged = self._unjudged(policy.rounds_played + 1)
        with contextlib.ExitStack() as held:
            copies = [held.enter_context(self._work_copies.copy("agent")) for _ in self._agents]
            while not (ending := policy.ending() or (None if unjudged else self._budget.ending())):
                number = policy.rounds_played + 1
                assignment = policy.assign(number)
                if isinstance(assignment, StopReason):
                    return assignment
                attempts = unjudged.get(assignment.snapshot) or self._attempts(number, assignment, copies)
                unjudged = {}
                # An agent that could not work, and so changed nothing, has not used up a round.
                if worked := [a for a in attempts if not a.trouble or self._changed(assignment, a)]:
                    policy.judge(number, assignment, worked)
                self._budget.close_round()
                if all(attempt.trouble for attempt in attempts):
                    return self._gave_out(policy, attempts[0])
        return ending

    def _gave_out(self, policy: Policy, attempt: Attempt) -> StopReason:
        if (ending := policy.ending()) and ending.outcome is LoopOutcome.DONE:
            return ending
        return self._budget.ending() or StopReason(LoopOutcome.AGENT_FAILED, f"{attempt.agent} {attempt.trouble}")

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
        report = self._budget.take(agent, run_dir, brief, role="worker", number=number, sharing=len(self._agents))
        attempt = Attempt(
            agent=agent.name,
            snapshot=copy.snapshot(assignment.snapshot, f"Round {number}", ignore=assignment.ignore),
            exit_code=report.exit_code,
            seconds=report.seconds,
            timed_out=report.timed_out,
            usage=report.usage,
            last_words=report.last_words,
            notes=report.reply.notes,
            conflict=report.reply.conflict,
            reply=report.reply.data,
            reply_problem=report.reply.problem,
            trouble=f"{_TROUBLES[report.trouble.kind]}: {report.trouble.message}" if report.trouble else "",
            brief=self._ledger.put_blob(brief.encode(errors="replace")),
            transcript=self._ledger.put_blob(report.transcript.encode(errors="replace")),
        )
        if not attempt.trouble:
            # It has been paid for, so a kill while it is being judged must not lose it.
            self._ledger.append(
                self._entry, f"attempt {number}", {"from": assignment.snapshot, "attempt": stored.dump(attempt)}
            )
        return attempt

    def _unjudged(self, number: int) -> dict[str, list[Attempt]]:
        found: dict[str, list[Attempt]] = {}
        for event in self._ledger.events(self._entry, f"attempt {number}"):
            found.setdefault(event.data["from"], []).append(stored.load(Attempt, event.data["attempt"]))
        return found

    def _changed(self, assignment: Assignment, attempt: Attempt) -> bool:
        return bool(self._work_copies.store.edits(assignment.snapshot, attempt.snapshot))


_TROUBLES = {
    "cannot_start": "cannot start",
    "unreachable": "cannot reach its model",
    "rate_limited": "is still at a rate or usage limit",
}
