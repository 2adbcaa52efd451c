"""What is known of the system under diagnosis, so that advice fits it."""

from dataclasses import dataclass, replace

from trueloop.evals.spec.improve import Layer
from trueloop.evals.spec.suite import Suite
from trueloop.improve.diagnosis.sample import Cause

_NEAREST: tuple[Layer, ...] = ("skill", "context", "verification", "protocol", "orchestration", "governance", "memory")


@dataclass(frozen=True)
class Scope:
    layers: tuple[Layer, ...] = ()
    """Those that can be edited. Empty if nobody has said."""
    target: str = ""
    """Its kind, such as `python`."""

    @classmethod
    def of(cls, suite: Suite) -> "Scope":
        return cls(tuple(suite.improve.editable) if suite.improve else (), suite.target.kind)

    def fitted(self, cause: Cause) -> Cause:
        """The cause, in a layer that can be edited."""
        if not self.layers or cause.layer in self.layers:
            return cause
        return replace(cause, layer=next(layer for layer in _NEAREST if layer in self.layers))
