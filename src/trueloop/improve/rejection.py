"""Why a proposal is refused."""

from collections.abc import Iterable
from enum import StrEnum


class RejectionCode(StrEnum):
    """In the order of the gates, which is cheapest first."""

    SCHEMA = "schema"
    BOUNDARY = "boundary"
    APPLICATION = "application"
    ACTIVATION = "activation"
    DUPLICATE = "duplicate"
    ATTRIBUTION = "attribution"
    REGRESSION = "regression"
    GENERALIZATION = "generalization"
    BENEFIT = "benefit"


class Rejected(Exception):
    """Later proposers read `message`, so it names no case outside train. `cases`, which may, is for people."""

    def __init__(self, reason: RejectionCode, message: str, cases: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.reason, self.message, self.cases = reason, message, tuple(cases)
