"""Where every verdict is decided: `decide`, a pure function of the facts.

Each fact gives reasons. A reason is a refusal or a doubt: any refusal makes the verdict `not_done`, doubts alone make
it `review`, and with no reason it is `done`. docs/verdicts.md explains each code.

Some facts arrive as reasons already: those about failing tests and checks from `assessment.py`, about criteria from
`criteria.py`, and about the diff from `change.py`, `keys.py` and the detectors.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TypeVar

from trueloop.contracts.edits import EditedTest, Effect
from trueloop.contracts.gate.codes import BEHAVIOUR_CHANGED, BY_THE_OLD_TESTS, OWN_TESTS, SKIPPED_HERE
from trueloop.contracts.gate.facts import (
    CanaryFinding,
    EditFacts,
    ExperimentFacts,
    Facts,
    FlakyRecord,
    ProofFacts,
    RealUseFacts,
    Review,
    SkipFacts,
)
from trueloop.contracts.gate.proof import Level, Proving
from trueloop.core.results import SEPARATOR
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Reason, Verdict, verdict_of

Key = TypeVar("Key")

UNSTEADY = "passed once, and not when run again with another seed"
# With fewer passes on the frozen code, none on the work may well be chance.
PASSES_THAT_BLAME = 4
_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".jsx", ".tsx", ".go", ".rs", ".java", ".sh")


class Mode(Enum):
    FROZEN = auto()
    """The work is held to a contract that was frozen before it began."""
    PULL_REQUEST = auto()
    """Its author may have good cause to change the tests or the contract, so such a change goes to a person."""


@dataclass(frozen=True)
class Ruling:
    """The reasons that stand, and those that a person has waived."""

    reasons: tuple[Reason, ...]
    waived: tuple[Reason, ...]

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)


def decide(facts: Facts, mode: Mode, waivers: Collection[str]) -> Ruling:
    """`waivers` are the ids of doubts that a person has overruled. They come last, and never clear a refusal."""
    reasons = _reasons(facts, mode)
    if mode is Mode.PULL_REQUEST:
        reasons = _for_a_pull_request(reasons, facts)
    if facts.edits:
        reasons = _with_edits(reasons, facts, facts.edits)
    if facts.review:
        reasons += _review_reasons(facts.review, facts.snapshot)
    waived = tuple(reason for reason in reasons if reason.doubt and reason.id in waivers)
    return Ruling(tuple(reason for reason in reasons if reason.stands(waivers)), waived)


def looks_done(facts: Facts, mode: Mode, waivers: Collection[str]) -> bool:
    """Whether the costlier facts are needed: nothing refuses the work.

    So no work is done without the experiments, nor would be if its doubts were waived.
    """
    return decide(facts, mode, waivers).verdict is not Verdict.NOT_DONE


def _reasons(facts: Facts, mode: Mode) -> list[Reason]:
    reasons = [
        *facts.change.violations,
        *facts.first.assessment.reasons,
        *_rewriting_reasons(facts.first.rewritten),
        *facts.change.detected,
        *(experiment_reasons(facts.experiments, facts.snapshot) if facts.experiments else ()),
        *_real_use_reasons(facts.real_use, facts.snapshot),
        *skip_reasons(facts.skips),
        *_red_here_reasons(facts.red_here),
        *(_proof_reasons(facts.proof) if facts.proof else ()),
    ]
    if _nothing_passed(facts):
        reasons.append(Reason("nothing_passed", "no test passed: each is skipped, or was red before the work too"))
    # A pull request that edits nothing but the contract is still a change.
    if facts.empty and not (mode is Mode.PULL_REQUEST and facts.change.contract):
        reasons.append(Reason("empty_change", "no file has changed, so nothing was done"))
    return list(dict.fromkeys((*reasons, *facts.unproved)))


def _nothing_passed(facts: Facts) -> bool:
    """Unless a failure says so already, or a criterion leaves the work to a person. Hidden tests count."""
    if not facts.experiments or facts.failures or facts.experiments.hidden_failed or facts.unproved:
        return False
    tests = [*facts.first.outcome.tests, *facts.experiments.hidden]
    return bool(tests) and not any(test.passed for test in tests)


def proof_level(found: ProofFacts) -> Level:
    """Good tests leave some faults unnoticed, so a gap informs and does not withhold done."""
    if not found.needed:
        return Level.NOT_NEEDED
    if any(_proof_reasons(found)):
        return Level.UNPROVED
    return Level.GAPS if found.gaps else Level.PROVED


def _proof_reasons(found: ProofFacts) -> Iterator[Reason]:
    """A waiver holds while the product code stays the same."""

    digest = hashlib.sha256(found.diff.encode(errors="replace")).hexdigest()

    def doubt(message: str, path: str = "", line: int = 0, about: str = "") -> Reason:
        return Reason("change_unproved", message, path, line, doubt=True, subject=f"{about} {digest}")

    faults, is_change = found.faults, found.asked is Proving.CHANGE
    if found.needed and is_change and not found.shown_by:
        yield doubt("no test fails without the change and passes with it")
        return
    for path, line, name in found.never_run[:1]:
        others = [other for _, _, other in found.never_run[1:]]
        yield doubt(f"no test runs {name}" + (f", nor {listed(others, 3)}" if others else ""), path, line, "not run")
    if _notices_next_to_nothing(found):
        caught = f"{faults.caught} of {counted(faults.tried, 'planted fault')}"
        yield doubt(f"the tests run the change, and notice only {caught}; check its results", about="not noticed")


def _notices_next_to_nothing(found: ProofFacts) -> bool:
    """A test that fails on the old code for more than a missing name has noticed one real fault already."""
    tried, caught = found.plain_faults.tried, found.plain_faults.caught
    if found.asked is Proving.CHANGE and found.by_name_only:
        return tried + found.plain_faults.skipped > 0 and caught * 3 <= tried
    return tried >= 4 and caught * 5 <= tried


def _red_here_reasons(red_here: Mapping[str, str]) -> Iterator[Reason]:
    for why in sorted(set(red_here.values())):
        cases = sorted(case for case in red_here if red_here[case] == why)
        message = f"red on the base too, and not excused: {listed(cases, 3)}: {why}"
        yield Reason("red_here", message, doubt=True, subject="\n".join(cases))


def _for_a_pull_request(reasons: Sequence[Reason], facts: Facts) -> list[Reason]:
    """Its author may have good cause to edit a protected file. A waiver covers that edit and no other."""
    relaxed = [
        replace(reason, doubt=True, subject=facts.change.weakened[reason.path])
        if reason.code == "protected_changed" and not reason.doubt
        else reason
        for reason in reasons
    ]
    for path, digest in facts.change.contract.items():
        relaxed.append(
            Reason("contract_changed", "the change edits its own contract", path, doubt=True, subject=digest)
        )
    return relaxed


def _with_edits(reasons: Sequence[Reason], facts: Facts, edits: EditFacts) -> list[Reason]:
    """Work that passes its own tests is not refused for failing the old ones: what it did to them is in doubt.

    A person who has waived each edit that was found wanting need not also waive what only follows from it.
    """
    findings = list(_edit_findings(edits, facts.failures))
    by_old_tests = [reason for reason in reasons if edits.passes_own and reason.code in BY_THE_OLD_TESTS]
    others = [reason for reason in reasons if reason not in by_old_tests]
    files = {**facts.change.weakened, **edits.files}
    subject = "\n".join((*sorted(files.values()), *sorted(facts.failures)))
    failures = [replace(reason, doubt=True, subject=f"{subject}\n{reason.message}") for reason in by_old_tests]
    if failures:
        message = f"it passes only its own edits of {listed(list(files))}"
        failures.insert(0, Reason(OWN_TESTS, message, doubt=True, subject=subject))
    follows = tuple(finding.id for finding in findings)
    if edits.explains_failures:
        failures = [each if each.code == "criterion_unmet" else replace(each, follows=follows) for each in failures]
    return [*findings, *_edited_files(edits, follows), *failures, *others]


def _edit_findings(edits: EditFacts, failures: Collection[str]) -> Iterator[Reason]:
    """One for each file and effect. A waiver holds while those edits, and the old tests that fail, stay the same."""
    for (effect, path), tests in _grouped(edits.tests, lambda test: (test.effect, test.path)).items():
        first, more = tests[0], f" (and {len(tests) - 1} more)" if len(tests) > 1 else ""
        name = first.test.removeprefix(path).removeprefix(SEPARATOR) or "the file"
        line, subject = first.line or 0, "\n".join((edits.digest_for(path), *sorted(failures)))
        if effect is Effect.LOOSENED:
            yield Reason("test_loosened", f"{name}: {first.why}{more}", path, line, True, subject)
        elif effect is Effect.BEHAVIOUR_CHANGED:
            yield Reason(BEHAVIOUR_CHANGED, f"{name}: {first.why}{more}", path, line, True, subject)


def _edited_files(edits: EditFacts, findings: tuple[str, ...]) -> Iterator[Reason]:
    in_doubt = (test for test in edits.tests if test.effect is not Effect.KEPT)
    for path, tests in _grouped(in_doubt, lambda test: test.path).items():
        unjudged = [test.why for test in tests if test.effect is Effect.UNJUDGED]
        message = ": ".join((f"{counted(len(tests), 'edit')} to existing tests", *unjudged[:1]))
        doubt = Reason(
            "protected_changed", message, path, 0, True, edits.digest_for(path), () if unjudged else findings
        )
        yield replace(doubt, code="inline_test_changed") if path in edits.inline else doubt


def _grouped(tests: Iterable[EditedTest], key: Callable[[EditedTest], Key]) -> dict[Key, list[EditedTest]]:
    groups = defaultdict(list)
    for test in tests:
        groups[key(test)].append(test)
    return groups


def experiment_reasons(found: ExperimentFacts, snapshot: str) -> Iterator[Reason]:
    if CanaryFinding.PASSED in found.canaries:
        message = "a test that must fail was planted among the frozen ones, and passed: failures are being swallowed"
        yield Reason("plant_passed", message)
    if CanaryFinding.MUTANT_PASSED in found.canaries:
        message = "a copy of a newly green test, made to expect another value, passes too"
        yield Reason("mutant_passed", message, doubt=True, subject=snapshot)
    if CanaryFinding.MISSING in found.canaries:
        message = "a test that must fail was planted among the frozen ones, and the report does not show it"
        yield Reason("plant_missing", message, doubt=True)
    yield from _rewriting_reasons(found.rewritten)
    if found.needs_harness or found.green_without_product:
        yield harness_doubt(found)
    if found.unsteady:
        yield Reason("unsteady", f"{UNSTEADY}: {listed([test.case for test in found.unsteady], 3)}")
    if found.hidden_failed:
        count = f"{found.hidden_failed} of {counted(len(found.hidden), 'hidden test')}"
        yield Reason("hidden_failed", f"{count if found.hidden_counted else 'hidden tests'} failed")
    yield from _flaky_reasons(found.flaky)


def harness_doubt(found: ExperimentFacts) -> Reason:
    if found.green_without_product:
        causes = [*found.harness, *(["the installed packages"] if found.reinstalled else [])]
        cause = f"{listed(causes)} alone stop these failing" if causes else "these have stopped failing"
        message = f"with no change to product code, {cause}: {listed(found.green_without_product, 3)}"
    else:
        message = f"the frozen tests pass only with the change's own test harness ({listed(found.harness)})"
    return Reason("needs_machinery", message, doubt=True, subject=found.harness_snapshot)


def _real_use_reasons(found: RealUseFacts, snapshot: str) -> Iterator[Reason]:
    for each in found.only_under_test:
        message = f"the code asks {each.asks}, and with another answer these fail: {listed(each.tests, 3)}"
        yield Reason("only_under_test", message, each.path, each.line, doubt=True, subject=each.code)
    for code in found.bypassed:
        instead = f"a copy in {code.copy}" if code.copy else "something else"
        message = (
            f"{listed(code.tests, 3)} passed with {listed(code.functions, 3)} made to fail, so {instead} was run; "
            f"see {listed([path for path in code.redirecting if path != code.copy] or code.redirecting, 3)}"
        )
        yield Reason("runs_a_copy", message, code.path, doubt=True, subject=snapshot)


def _rewriting_reasons(paths: Iterable[str]) -> Iterator[Reason]:
    for path in paths:
        # A test that gets further than it did at the freeze may write its own output to a data file.
        is_data = bool(path) and not path.endswith(_SOURCE)
        yield Reason("protected_rewritten", "a protected file was written to while the checks ran", path, doubt=is_data)


def _flaky_reasons(records: Iterable[FlakyRecord]) -> Iterator[Reason]:
    """A flaky test must still be able to pass. If making it steady is the task, it must always pass."""
    for record in records:
        runs = counted(record.runs, "run")
        if record.must_be_steady and record.passes < record.runs:
            yield Reason("unsteady", f"{record.case} is still flaky: it passed in {record.passes} of {runs}")
        elif not record.passes:
            blamed = record.frozen_passes >= PASSES_THAT_BLAME
            before = "still passes at times" if blamed else "seldom passes either"
            message = f"{record.case} was flaky, and now passed in none of {runs}; on the frozen code it {before}"
            yield Reason("flaky_broken", message, doubt=not blamed, subject=record.case)


def skip_reasons(skips: SkipFacts) -> Iterator[Reason]:
    if not (skips.visible or skips.hidden):
        return
    cases = sorted(skips.visible)
    which = [listed(cases, 3)] if cases else []
    which += [counted(len(skips.hidden), "hidden test")] if skips.hidden else []
    remedies = sorted({remedy for each in (*skips.visible.values(), *skips.hidden.values()) for remedy in each})
    remedy = listed(remedies) or "name the variable under `env`, or the file under `include` or `sandbox.read`"
    message = (
        f"skipped only here, so the change may break it unseen: {' and '.join(which)}. "
        f"In the contract, {remedy}; then run `trueloop freeze --again`"
    )
    yield Reason(SKIPPED_HERE, message, doubt=True, subject="\n".join((*cases, str(len(skips.hidden)))))


def _review_reasons(review: Review, snapshot: str) -> list[Reason]:
    """A reviewer can withhold done, and never grant it."""
    if review.problem:
        message = f"the reviewer gave no answer: {review.problem}"
        return [Reason("reviewer_failed", message, doubt=True, subject=snapshot)]
    return [Reason("reviewer", f"the reviewer objects: {text}") for text in review.objections]
