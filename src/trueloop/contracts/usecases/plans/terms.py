"""What one feature of a plan is held to: its own contract, among those of the others."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from trueloop.agents.loop.delivering import StartingFiles
from trueloop.contracts.gate import ContractTerms
from trueloop.contracts.spec.plan import Feature, among_others
from trueloop.contracts.usecases import freeze
from trueloop.contracts.usecases.plans.features import Plan
from trueloop.core.patterns import below, may_define
from trueloop.ledger import Home
from trueloop.workcopy.git import Store
from trueloop.workcopy.work_copies import WorkCopies


def feature_terms(
    home: Home, work_copies: WorkCopies, plan: Plan, feature: Feature, done: Collection[str], files: StartingFiles
) -> ContractTerms:
    """The features in `done` must stay so, and tests that only unfinished ones name may stay red."""
    assert feature.contract, "a feature with no contract is left to a person"
    others = [other for other in plan.features if other is not feature and other.contract]
    finished = [other for other in others if other.id in done]
    required = [test for one in (feature, *finished) for test in one.tests]
    later = [test for other in others for test in other.tests if test not in required]
    contract = among_others(
        feature.contract,
        [f.contract for f in finished if f.contract],
        [f.contract for f in others if f.contract],
        later,
    )
    if feature.shares_contract and len(finished) < len(others):
        contract = contract.model_copy(update={"hidden": None})
    # The baseline is taken on the user's own files: an earlier feature's agent must have no say in it.
    terms = freeze.terms_of(home, work_copies, contract, feature.path or plan.path, files.snapshot)
    excused = (*contract.known_failing, *_files_for_later(work_copies.store, terms, required, later))
    contracts = (other.contract for other in plan.features if other.contract)
    unseen = tuple(sorted({folder for other in contracts for folder in freeze.unseen(work_copies, other)}))
    contract = contract.model_copy(update={"known_failing": excused})
    return dataclasses.replace(terms, contract=contract, head="", unseen=unseen, start=files.tip, after_others=True)


def red_of_finished(home: Home, work_copies: WorkCopies, plan: Plan, done: Collection[str]) -> tuple[str, ...]:
    """The tests that were red when the finished features were frozen, and that those have turned green."""
    freezes = (freeze.find(home, work_copies, plan.subject_of(f)) for f in plan.features if f.id in done)
    return tuple(sorted({case for found in freezes if found for case in found.frozen.red}))


def _files_for_later(
    store: Store, terms: ContractTerms, required: Sequence[str], later: Sequence[str]
) -> Iterator[str]:
    """The test files that hold only `later` tests. One that does not load yet names no test, so its text is read."""
    for path, text in store.read(terms.snapshot, terms.protected(store.files(terms.snapshot))).items():
        name = below(terms.contract.root, [path])[0]
        has_later = any(may_define(test, name, text) for test in later)
        if has_later and not any(may_define(test, name, text) for test in required):
            yield name
