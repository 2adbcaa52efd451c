"""What a loop's rounds start from: the files, the frozen contract, and the verdict on the one by the other."""

import dataclasses

from trueloop.agents.loop.delivering import StartingFiles
from trueloop.contracts.gate import FrozenContract, Judge
from trueloop.contracts.gate.records import Freeze, record_verdict
from trueloop.contracts.loop.history import START_RUN, LoopStart
from trueloop.contracts.usecases import freeze
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.ledger import Home, Lifecycle
from trueloop.workcopy.work_copies import WorkCopies


def frozen_version(home: Home, work_copies: WorkCopies, subject: str, version: int | None = None) -> Freeze:
    """That version, or else the latest, of a contract on which a loop has begun."""
    found = freeze.find(home, work_copies, subject, version)
    assert found, "a contract is frozen before its loop begins, and versions are never removed"
    return found


def with_tests_editable(found: Freeze) -> Freeze:
    """For one loop. The version that is kept stays strict."""
    terms = dataclasses.replace(found.frozen.terms, edit_tests=True)
    return dataclasses.replace(found, frozen=dataclasses.replace(found.frozen, terms=terms))


def starting_at(frozen: FrozenContract, users_files: str) -> FrozenContract:
    """Tests that the user has added since the freeze are no more the agent's to weaken than the frozen ones."""
    return dataclasses.replace(frozen, terms=dataclasses.replace(frozen.terms, start=frozen.terms.start or users_files))


def judge_start(
    home: Home, work_copies: WorkCopies, subject: str, found: Freeze, files: StartingFiles, sent_back: str = ""
) -> LoopStart:
    """Judge the starting files, unless the baseline already has. Raises if the user's own break the contract."""
    frozen, waived = found.frozen, tuple(waivers(home.ledger, work_copies.project, subject))
    freeze.require_isolation(work_copies, frozen.contract)
    judge = Judge(home.ledger, work_copies, starting_at(frozen, files.snapshot), waived)
    users_own = frozen.terms.start if frozen.terms.after_others else files.snapshot
    if violations := judge.change(users_own).violations():
        problems = listed([": ".join(filter(None, (reason.path, reason.message))) for reason in violations], 3)
        raise InputError(f"your files no longer fit the frozen contract: {problems}. If so meant, run `freeze --again`")
    judgement, run = found.judgement, frozen.baseline
    if work_copies.store.edits(frozen.terms.snapshot, files.tip) or not judgement.failing:
        judged = judge.judge(files.tip, since=frozen.work_starts_at(files.snapshot), sent_back=sent_back)
        judgement = judged.judgement
        run = record_verdict(Lifecycle(home, START_RUN, work_copies.project, subject, frozen.baseline), judged).id
    judgement = dataclasses.replace(judgement, snapshot=files.tip)
    start = LoopStart(frozen.version, files.origin, files.snapshot, judgement, run, files.earlier, waived=waived)
    return dataclasses.replace(
        start, edit_tests=frozen.terms.edit_tests, proving=frozen.terms.proving, sent_back=sent_back
    )
