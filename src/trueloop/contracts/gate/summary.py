"""From a ruling and its facts to the judgement that is stored and reported. Nothing here changes the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from trueloop.contracts.gate.decide import Mode, Ruling, decide, proof_level
from trueloop.contracts.gate.facts import ExperimentFacts, Facts, ProofFacts
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.judgement import AttachedFile, CheckSummary, Judged, Judgement, fingerprint
from trueloop.contracts.gate.proof import ChangeProof
from trueloop.core.results import Status
from trueloop.core.verdict import Verdict
from trueloop.experiments.checks import CheckRun
from trueloop.workcopy.sandbox.spec import Isolation


def runs_of(facts: Facts) -> Sequence[CheckRun]:
    """The checks of the first run, or else the setup that kept them from running."""
    outcome = facts.first.outcome
    return [outcome.failed_setup] if outcome.failed_setup else outcome.checks


def summarise(
    frozen: FrozenContract,
    facts: Facts,
    ruling: Ruling,
    *,
    isolation: Isolation,
    notes: Sequence[str],
    logs: Mapping[str, str],
    attachments: Sequence[AttachedFile],
) -> Judged:
    """`logs` has the ledger's blob for each check that did not pass."""
    found, failures, runs = facts.experiments or ExperimentFacts(), facts.failures, runs_of(facts)
    results = tuple(({result.case: result for result in facts.first.assessment.results} | failures).values())
    required = [
        result
        for result in results
        if frozen.is_frozen_test(result.case, result.family)
        and (not frozen.excuses(result.case) or result.case in frozen.red_on_base)
        and (result.passed or result.case in failures)
    ]
    by_the_checks = decide(replace(facts, review=None), Mode.FROZEN, ())
    was_green = {case for case, status in frozen.statuses.items() if status is Status.PASSED}
    # One green run says nothing of a flaky test. Work that is not refused has been through the reruns.
    not_fixed = was_green.union(frozen.flaky)
    if by_the_checks.verdict is not Verdict.NOT_DONE and facts.snapshot != frozen.terms.snapshot:
        not_fixed.difference_update(frozen.red)
    unsure = {*frozen.flaky, *(case for case, doubt in frozen.red_on_base.items() if doubt)}
    own = facts.edits.own if facts.edits else facts.first.outcome
    judgement = Judgement(
        snapshot=facts.snapshot,
        version=frozen.version,
        isolation=isolation,
        reasons=ruling.reasons,
        waived=ruling.waived,
        notes=tuple(notes),
        checks=tuple(
            CheckSummary(r.name, r.name not in logs, r.seconds, r.name in frozen.test_checks, logs.get(r.name, ""))
            for r in runs
        ),
        criteria=facts.proofs,
        passing=sum(result.passed for result in required),
        total=len(required),
        failing=tuple(failures),
        fixed=tuple(result.case for result in required if result.passed and result.case not in not_fixed),
        broken=tuple(case for case in failures if case in was_green),
        new_tests=tuple(t.case for t in own.tests if t.passed and not frozen.is_frozen_test(t.case, t.family)),
        known_failing=tuple(r.case for r in results if r.red and frozen.excuses(r.case) and r.case not in unsure),
        flaky=frozen.flaky,
        skipped=tuple(r.case for r in results if r.status is Status.SKIPPED and r.case not in failures),
        hidden_total=len(found.hidden),
        hidden_failed=found.hidden_failed,
        findings=sum(len(run.findings) for run in runs),
        fingerprint=fingerprint(failures.values(), by_the_checks.reasons, (r.excerpt for r in runs if r.findings)),
        partial=facts.first.partial,
        attachments=tuple(attachments),
        proof=_change_proof(facts.proof) if facts.proof else None,
        edited_tests=facts.edits.tests if facts.edits else (),
    )
    return Judged(judgement, results)


def _change_proof(found: ProofFacts) -> ChangeProof:
    return ChangeProof(
        level=proof_level(found),
        shown_by=found.shown_by,
        gaps=found.gaps,
        mutants=found.faults,
        left_out=found.left_out,
        proved_lines=dict(found.proved_lines),
        diff=found.diff,
    )
