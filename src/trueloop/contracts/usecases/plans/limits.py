"""A plan's limits of time and money, which hold for all of its loops together."""

from collections.abc import Collection
from dataclasses import dataclass

from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.contracts.loop.plan_history import spent_by_loops
from trueloop.contracts.usecases.loops.request import Limits
from trueloop.ledger import Ledger

_SHARED = {"minutes": LoopOutcome.OUT_OF_TIME, "usd": LoopOutcome.OUT_OF_BUDGET}


@dataclass(frozen=True)
class PlanLimits:
    ledger: Ledger
    plan: str
    given: Limits

    def left(self, *, for_loop: str | None = None) -> Limits:
        """The limits, less what the plan's loops have spent. A loop that is resumed counts its own spending itself."""
        spent = spent_by_loops(self.ledger, self.plan, but=for_loop)
        used = {"minutes": spent.seconds / 60, "usd": spent.usage.usd or 0}
        return {key: value - used.get(key, 0) for key, value in self.given.items()}

    def ending(self, outcomes: Collection[str]) -> StopReason | None:
        """Why no more features fit, if so.

        `outcomes` are those of the loops since the plan was started or resumed. After one has run out, what is left
        would not cover a round.
        """
        left = self.left()
        for key, outcome in _SHARED.items():
            if key in left and (outcome in outcomes or left[key] <= 0):
                return StopReason(outcome, f"the plan's limit of {self.given[key]:g} {key} was reached")
        return None
