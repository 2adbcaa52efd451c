"""A page, together with its source and what the verifier found on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trueloop.verifier.finding import Verdict, Verification


@dataclass(frozen=True)
class CheckedPage:
    id: str
    """The file's path, or the row's id."""
    page: str
    source: Any
    """The user's own data: prose, or what their JSON, YAML or table holds."""
    verification: Verification


def verdict_of(pages: Sequence[CheckedPage]) -> Verdict:
    """The worst verdict of any page."""
    verdicts = {page.verification.verdict for page in pages}
    if "risky" in verdicts:
        return "risky"
    return "unverified" if "unverified" in verdicts else "clean"
