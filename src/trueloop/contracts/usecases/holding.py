"""Holding other versions of a project to a contract that it meets now."""

from collections.abc import Callable
from pathlib import Path

from trueloop.contracts.gate import Judge
from trueloop.contracts.usecases import freeze, sources
from trueloop.contracts.usecases.kept_baselines import baseline_of
from trueloop.core.errors import InputError
from trueloop.ledger import Home


def objections_by(home: Home, file: Path, start: str) -> Callable[[str], list[str]]:
    """A function from a snapshot to the reasons why it is not done. The tests are frozen as they are in `start`."""
    work_copies = sources.open_work_copies(home, file.parent)
    source = sources.from_file(work_copies, file)
    terms = freeze.terms_of(home, work_copies, source.read(), source.path, start)
    freeze.require_isolation(work_copies, terms.contract)
    frozen, _ = baseline_of(home, work_copies, f"{source.subject} as a gate", terms)
    judge = Judge(home.ledger, work_copies, frozen)

    def objections(snapshot: str) -> list[str]:
        return [f"{reason.code}: {reason.message}" for reason in judge.judge(snapshot).judgement.reasons]

    if unmet := objections(start):
        raise InputError(f"{source.subject} is not met as it is, so it would refuse every change: {unmet[0]}")
    return objections
