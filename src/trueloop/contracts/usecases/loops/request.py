"""What a person asks of a loop, besides the contract."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trueloop.agents import Agent
from trueloop.agents.loop.budget import refuse_uncountable
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import FrozenContract, Proving
from trueloop.contracts.loop.history import LoopStart, Round
from trueloop.contracts.spec.contract import Contract
from trueloop.core import specs
from trueloop.core.progress import ProgressListener

Limits = Mapping[str, int | float]
"""Some keys of `Stop`, with their values."""


class LoopListener(ProgressListener):
    """Hears how a contract loop is going."""

    def began(self, loop: str, task: str, loop_start: LoopStart) -> None:
        """The loop with that id is about to play its rounds."""

    def played(self, round_: Round) -> None:
        """A round has its verdict."""

    def settled(self, feature: str, state: str, why: str) -> None:
        """A plan has finished with a feature, for better or worse."""


@dataclass(frozen=True)
class LoopRequest:
    agents: Sequence[Agent]
    """One for each attempt in a round."""
    limits: Limits = field(default_factory=dict)
    """These override the contract's `stop`."""
    supervisor: Agent | None = None
    reviewer: Agent | None = None
    promise: str | None = None
    """The text by which an agent says that it has finished."""
    allow_green: bool = False
    """Start although nothing was red at the freeze."""
    prove: bool = False
    edit_tests: bool = False
    """The agent may change existing tests, which are then judged as in a pull request."""
    answer: str | None = None
    """What the person says to the agent of a loop that is resumed."""
    in_plan: bool = False
    """Work that is done then arrives on the plan's branch, and needs none of its own."""
    listener: LoopListener = field(default_factory=LoopListener)

    def proving_for(self, contract: Contract) -> Proving:
        return Proving.asked(prove=self.prove or contract.prove, allow_green=self.allow_green)

    def brings_tests(self, frozen: FrozenContract) -> bool:
        """Whether the agent is to write or edit the tests, so that none has to be red at the freeze."""
        return frozen.wants_tests or frozen.contract.prove or self.prove or self.edit_tests

    def limits_over(self, given: Stop) -> Stop:
        """`given`, with this request's limits. Raises if they are invalid, or could not be kept with these agents."""
        stop = specs.validate(Stop, {**given.model_dump(), **self.limits}, "limits")
        refuse_uncountable(stop, [*self.agents, *filter(None, (self.supervisor, self.reviewer))])
        return stop
