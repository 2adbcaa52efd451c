"""What a spec file can ask of the sandbox, and what a verdict records of it."""

from enum import StrEnum

from trueloop.core.fields import Texts
from trueloop.core.specs import Spec


class Isolation(StrEnum):
    NONE = "none"
    SANDBOX = "sandbox"


class SandboxRules(Spec):
    required: bool = False
    """Refuse to run where the sandbox does not start."""
    read: Texts = ()
    """More paths that checks and agents may read."""
    write: Texts = ()
    """More paths that checks and agents may write."""
