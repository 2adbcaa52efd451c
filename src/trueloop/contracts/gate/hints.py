"""The notes beside a verdict or a freeze. They decide nothing, and mostly say why a clean copy may fare worse."""

import re
from collections.abc import Iterator

from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.facts import Facts, FirstRun, Review
from trueloop.contracts.gate.frozen import ContractTerms, FrozenContract
from trueloop.core.patterns import below
from trueloop.core.text import clip, listed
from trueloop.ecosystems.harness import is_manifest
from trueloop.experiments.scenario import Outcome
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.sandbox import why_no_sandbox
from trueloop.workcopy.sandbox.spec import Isolation
from trueloop.workcopy.work_copies import WorkCopies

_LACKS = re.compile(
    r"(?i)no module named|cannot import name|cannot find (?:module|package)|no such file|not found|missing packages"
)
_COMPILED = (".so", ".pyd", ".node")


def change_notes(frozen: FrozenContract, change: Change, first: FirstRun) -> Iterator[str]:
    if frozen.again and frozen.version > 1:
        yield f"the contract was frozen again; this is version {frozen.version}"
    if change.gained:
        yield f"protected files changed, and are not weakened: {listed(change.gained)}"
    pulled = [path for path in change.pulled if path not in change.weakened]
    if pulled:
        yield f"commits since the freeze changed {listed(pulled)}; after a pull, run `trueloop freeze --again`"
    manifests = list(filter(is_manifest, change.files))
    if install := first.outcome.failed_install:
        why = clip(" ".join(install.excerpt.split()), 300)
        yield f"the new dependencies could not be installed, so the checks used the packages in your checkout: {why}"
    elif manifests and not frozen.contract.setup and _lacks(first.outcome):
        yield f"{listed(manifests)} changed; if a package that it adds is still missing, install it in your checkout"


def run_notes(work_copies: WorkCopies, frozen: FrozenContract, facts: Facts) -> Iterator[str]:
    yield from absent_files(work_copies.checkout, frozen.terms, facts.first.outcome)
    if facts.first.partial:
        yield "slow checks ran only the tests that failed before; all of them run before `done`"
    if work_copies.isolation is Isolation.NONE:
        offline = ", and the network was not cut off" if frozen.contract.network == "none" else ""
        yield f"no sandbox ({why_no_sandbox()}): tampering is detected, not prevented{offline}"
    if facts.review:
        yield from review_notes(facts.review)


def review_notes(review: Review) -> Iterator[str]:
    if not (review.objections or review.problem):
        yield f"the reviewer ({review.reviewer}) raised no objection, which proves nothing"


def absent_files(checkout: Checkout, terms: ContractTerms, outcome: Outcome) -> Iterator[str]:
    """Ignored files that the checks seem to need. Tests of a compiled module often just skip without it."""
    lacks = _lacks(outcome)
    not_included = (path for path in checkout.ignored if not any(name.startswith(path) for name in terms.included))
    absent = below(terms.contract.root, not_included)
    compiled = [path for path in absent if path.endswith(_COMPILED)]
    if compiled and not terms.contract.setup:
        yield f"git ignores {listed(compiled)}, so the checks run without that compiled code; build it in `setup`"
    named = [path for path in absent if not path.endswith(_COMPILED) and _is_named(path, lacks)]
    if named:
        yield f"git ignores {listed(named)}, which the checks miss; make it in `setup`, or list it under `include`"
    yield from unseen_paths(outcome)


def how_to_get_packages(terms: ContractTerms) -> str:
    if terms.contract.network == "none":
        return "the checks have no network; install the packages in your checkout, or fetch them in `setup`"
    return (
        "the checks get your package settings without their logins; install the packages in your checkout, "
        "or list the file with the login under `sandbox.read`"
    )


def unseen_paths(outcome: Outcome) -> Iterator[str]:
    if outcome.unseen:
        yield f"the sandbox keeps {listed(outcome.unseen)} from the checks; list what they need under `sandbox.read`"


def _lacks(outcome: Outcome) -> str:
    """The lines in which failures say that something is not there."""
    texts = {test.message for test in outcome.tests if test.red}
    texts.update(run.excerpt for run in outcome.checks if not run.succeeded)
    return "\n".join(line[:500] for text in texts for line in text.splitlines() if _LACKS.search(line))


def _is_named(path: str, text: str) -> bool:
    name = path.rstrip("/").rpartition("/")[2].removesuffix(".py")
    return name in text and bool(re.search(rf"""['"./]{re.escape(name)}['"./]""", text))
