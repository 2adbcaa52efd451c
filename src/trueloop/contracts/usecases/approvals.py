"""Waivers that CI brings with it: approving reviews, each of one commit, that name the doubts which they accept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from trueloop.core.errors import InputError
from trueloop.core.text import clip, listed, plain
from trueloop.workcopy.git import Checkout

# At the start of a line, so that neither a quotation nor "do not waive" counts.
_WAIVE = re.compile(r"^[ `]*(?:trueloop +)?waive((?:[ ,`]+[0-9a-f]{8}\b)+)[ `:.,]*(.*)", re.IGNORECASE | re.MULTILINE)
_WHY_BYTES = 300


@dataclass(frozen=True)
class Approval:
    """Whoever writes the file has made sure that `by` may approve, and is not the author."""

    by: str
    commit: str
    text: str


@dataclass(frozen=True)
class Grounds:
    by: str
    why: str


@dataclass(frozen=True)
class Approved:
    waivers: dict[str, Grounds]
    """By the id of the doubt."""
    unused: tuple[str, ...]
    """Why the other approvals waive nothing."""


def read_approvals(file: Path, checkout: Checkout) -> list[Approval]:
    if any(path.is_relative_to(checkout.top) for path in (file.resolve(), file.parent.resolve())):
        raise InputError(f"--approvals: {file} is in the repository, where the change could write it; keep it outside")
    try:
        return TypeAdapter(list[Approval]).validate_json(file.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"])
        raise InputError(f"{file}: {place}{problem['msg']}; it should list objects with by, commit and text") from None


def approved(approvals: Sequence[Approval], checkout: Checkout) -> Approved:
    """An approval holds only while the work tree is exactly the commit that was approved."""
    waivers: dict[str, Grounds] = {}
    unused = []
    for approval in approvals:
        by, lines = plain(approval.by), _WAIVE.findall(approval.text)
        if lapse := _lapse(approval, checkout):
            unused.append(f"the approval by {by} has lapsed: {lapse}")
        elif not lines:
            unused.append(f"the approval by {by} waives nothing, as it has no line `waive ID`")
        else:
            for ids, why in lines:
                grounds = Grounds(by, clip(plain(why).strip(), _WHY_BYTES) or "approved in a review")
                waivers |= dict.fromkeys(re.findall(r"\w+", ids.lower()), grounds)
    return Approved(waivers, tuple(unused))


def _lapse(approval: Approval, checkout: Checkout) -> str | None:
    origin = checkout.origin()
    if approval.commit != origin.heads[""]:
        return f"it is of commit {plain(approval.commit[:12])}, and this is {origin.heads[''][:12]}"
    return f"the commit lacks the changes to {listed(origin.unsaved, 3)}" if origin.unsaved else None
