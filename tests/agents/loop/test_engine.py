"""The shared loop, with a policy and a worker that are no more than its protocols ask."""

import dataclasses

import pytest

from trueloop.agents import Reply, Report, Trouble
from trueloop.agents.loop.budget import Budget, total_spent
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.engine import Assignment, Loop
from trueloop.agents.loop.spec import Stop
from trueloop.core.results import Usage
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.work_copies import WorkCopies


@dataclasses.dataclass
class Paid:
    """Each turn costs a dollar."""

    trouble: Trouble | None = None
    turns: int = 0
    name = "paid"
    reports_cost = True

    def work(self, run_dir, turn):
        self.turns += 1
        return Report(0, 0.0, False, Usage(usd=1.0), f"turn {self.turns}", "", Reply(), self.trouble)


class DoneAfter:
    def __init__(self, work_copies, rounds):
        self._work_copies, self._rounds, self.judged = work_copies, rounds, []

    @property
    def rounds_played(self):
        return len(self.judged)

    def ending(self):
        return StopReason(LoopOutcome.DONE, "enough") if self.rounds_played == self._rounds else None

    def assign(self, number):
        snapshot = self._work_copies.snapshot()

        def enter(copy):
            copy.move_to(snapshot)
            return self._work_copies.run_dir(copy), "brief"

        return Assignment(snapshot, enter)

    def judge(self, number, assignment, attempts):
        self.judged += [attempt.last_words for attempt in attempts]


class KilledWhileJudging(DoneAfter):
    def judge(self, number, assignment, attempts):
        raise KeyboardInterrupt


@pytest.fixture
def play(project):
    """Each call goes on with the same entry, as a resume does."""
    home = project.commit({"file": ""}).home
    work_copies, entry = WorkCopies(home, Checkout(project.dir)), home.ledger.begin("loop", "project", "subject", {}).id

    def run(worker, policy_class=DoneAfter, rounds=1, **limits):
        policy, budget = policy_class(work_copies, rounds), Budget(home.ledger, entry, Stop(**limits), print)
        reason = Loop(home.ledger, work_copies, entry, [worker], budget, print).run(policy)
        return reason.outcome, policy.judged, total_spent(home.ledger, entry).usage.usd

    return run


def test_no_round_begins_that_the_money_would_not_cover(play):
    assert play(Paid(), rounds=9, usd=2.5) == (LoopOutcome.OUT_OF_BUDGET, ["turn 1", "turn 2"], 2)


def test_a_paid_attempt_is_judged_after_a_kill_though_the_money_is_gone(play):
    worker = Paid()
    with pytest.raises(KeyboardInterrupt):
        play(worker, KilledWhileJudging, usd=1)
    assert play(worker, usd=1) == (LoopOutcome.DONE, ["turn 1"], 1)


def test_an_agent_that_cannot_work_uses_up_no_round(play):
    assert play(Paid(Trouble("unreachable", "no route")))[:2] == (LoopOutcome.AGENT_FAILED, [])


@pytest.mark.parametrize(("kind", "outcome"), [("overloaded", "done"), ("out_of_quota", "agent_failed")])
def test_an_overload_is_waited_out_and_a_spent_quota_is_not(play, monkeypatch, kind, outcome):
    class RefusedOnce(Paid):
        refusal = Trouble(kind, "try later")

        def work(self, run_dir, turn):
            refusal, self.refusal = self.refusal, None
            return Paid(refusal).work(run_dir, turn)

    monkeypatch.setenv("TRUELOOP_LIMIT_WAIT", "0.01")
    assert play(RefusedOnce())[0] == outcome
