"""The content verifier in a suite: as a scorer of a system's pages, and as the system that is measured."""

from typing import Any

from trueloop.core.fields import Text
from trueloop.core.specs import Spec


class ContentCheck(Spec):
    source: Any = "{{input}}"
    """What the output is checked against: prose, or JSON values."""
    source_file: Text | None = None
    """Or a file beside the suite, such as `products/{{id}}.json`."""
    profile: Text | None = None
    """The profile's folder."""


class ContentTarget(Spec):
    profile: Text | None = None
    """The profile's folder."""
    judges: bool = True
    """False leaves out the profile's judges and local model. A case's `recorded` findings are used either way."""
    local_model: bool = False
    """Judge meaning with the local model, even if the profile does not ask for it."""
    votes: int = 1
    """How many of a case's `recorded` judges must agree on a finding, unless the profile says."""
    page: Text = "{{input.page}}"
    source: Text = "{{input.source}}"
