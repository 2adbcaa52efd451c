"""Going through a plan's features in order, and settling each by a loop or by a check."""

import dataclasses

from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Decided, LoopOutcome, StopReason
from trueloop.contracts.gate import ContractTerms, Judge
from trueloop.contracts.gate.records import CHECK, Freeze, record_verdict
from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.loop.plan_history import BLOCKED, FEATURE_STATUS, FeatureStatus, statuses
from trueloop.contracts.spec.plan import DONE, Feature
from trueloop.contracts.usecases import freeze
from trueloop.contracts.usecases.loops import running as loops
from trueloop.contracts.usecases.loops.closing import task_commit_message
from trueloop.contracts.usecases.loops.request import LoopRequest
from trueloop.contracts.usecases.plans.features import Plan
from trueloop.contracts.usecases.plans.limits import PlanLimits
from trueloop.contracts.usecases.plans.terms import feature_terms, red_of_finished
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core.text import listed
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Entry, Home, Lifecycle
from trueloop.workcopy.work_copies import WorkCopies


class PlanWork:
    """One start or resume of a plan."""

    def __init__(
        self, home: Home, work_copies: WorkCopies, entry: str, plan: Plan, files: StartingFiles, request: LoopRequest
    ) -> None:
        """`files` are the user's, with the features that are finished so far on top."""
        self._home = home
        self._work_copies = work_copies
        self._entry = entry
        self._plan = plan
        self._files = files
        self._request = request
        self._limits = PlanLimits(home.ledger, entry, request.limits)
        self._statuses = statuses(home.ledger, entry)

    def run(self) -> tuple[StopReason, StartingFiles]:
        """Returns why it stopped, and the files with every finished feature."""
        cut_short = self._settle_features()
        self._recheck_hidden_tests()
        return cut_short or self._ending(), self._files

    def _settle_features(self) -> StopReason | None:
        """Returns a reason only if some features were not tried."""
        outcomes: set[str] = set()
        for feature in self._plan.features:
            if feature.id in self._done:
                continue
            if reason := self._limits.ending(outcomes):
                return reason
            status = self._settle(feature)
            self._record(status)
            self._request.listener.settled(feature.id, status.state, status.why)
            if status.state == LoopOutcome.AGENT_FAILED:  # It would fail on the next one too.
                return StopReason(LoopOutcome.AGENT_FAILED, status.why)
            outcomes.add(status.state)
        return None

    def _settle(self, feature: Feature) -> FeatureStatus:
        if waiting := [other for other in feature.depends_on if other not in self._done]:
            return FeatureStatus(feature.id, BLOCKED, f"it needs {listed(waiting)}")
        if not feature.contract:
            why = "it has no contract and names no test, so nothing can prove it"
            return FeatureStatus(feature.id, LoopOutcome.REVIEW, why)
        terms = self._terms(feature)
        earlier = self._earlier_loop(feature)
        if earlier and self._was_held_to(earlier, terms):
            return self._by_earlier_loop(feature, earlier)
        found = self._freeze(feature, terms)
        needs_work = found.frozen.has_own_red or self._request.brings_tests(found.frozen) or self._request.allow_green
        status = None if needs_work else self._by_check(feature, found)
        if status:
            return status
        if earlier and earlier.state != LoopOutcome.DONE:
            return self._by_earlier_loop(feature, earlier)
        return self._by_new_loop(feature, found)

    def _earlier_loop(self, feature: Feature) -> Entry | None:
        """The feature's loop from before a resume, unless a person has dropped it."""
        status, ledger = self._statuses.get(feature.id), self._home.ledger
        loop = (
            ledger.entry(status.entry) if status and status.entry and LoopHistory.load(ledger, status.entry) else None
        )
        return loop if loop and loop.state != Decided.DROPPED else None

    def _was_held_to(self, loop: Entry, terms: ContractTerms) -> bool:
        found = freeze.find(self._home, self._work_copies, loop.subject)
        version = LoopHistory.of_started(self._home.ledger, loop.id).loop_start.version
        return bool(found and found.frozen.terms == terms and found.frozen.version == version)

    def _freeze(self, feature: Feature, terms: ContractTerms) -> Freeze:
        home, work_copies, subject = self._home, self._work_copies, self._plan.subject_of(feature)
        self._request.listener.doing(f"{feature.id}: freezing, with a baseline run")
        measured = freeze.measure(home, work_copies, subject, terms)
        red_of_others = red_of_finished(home, work_copies, self._plan, self._done)
        frozen = dataclasses.replace(measured.frozen, red_of_others=red_of_others)
        return freeze.keep(home, work_copies, subject, dataclasses.replace(measured, frozen=frozen))

    def _by_check(self, feature: Feature, found: Freeze) -> FeatureStatus | None:
        """For a feature with no red test: other work has done it, or nothing tests it. None if hidden tests fail."""
        ledger, project, subject = self._home.ledger, self._work_copies.project, self._plan.subject_of(feature)
        judge = Judge(ledger, self._work_copies, found.frozen, waivers(ledger, project, subject))
        judged = judge.judge(self._files.tip)
        judgement = judged.judgement
        if judgement.hidden_failed:
            return None
        check = record_verdict(Lifecycle(self._home, CHECK, project, subject), judged)
        if judgement.verdict is Verdict.DONE and (feature.tests or judgement.hidden_total):
            return FeatureStatus(feature.id, DONE, "its tests already pass", check.id)
        why = judgement.reasons[0].message if judgement.reasons else "no test for it fails, and it names none"
        return FeatureStatus(feature.id, LoopOutcome.REVIEW, why, check.id)

    def _by_new_loop(self, feature: Feature, found: Freeze) -> FeatureStatus:
        def announce(loop: Entry) -> None:
            self._record(FeatureStatus(feature.id, RUNNING, entry=loop.id))

        subject = self._plan.subject_of(feature)
        request = dataclasses.replace(self._request, limits=self._limits.left())
        ended = loops.begin(self._home, self._work_copies, subject, found, self._files, request, announce=announce)
        return self._status_after(feature, ended.entry, ended.history)

    def _by_earlier_loop(self, feature: Feature, loop: Entry) -> FeatureStatus:
        if loop.state == LoopOutcome.DONE:
            return self._status_after(feature, loop, LoopHistory.of_started(self._home.ledger, loop.id))
        request = dataclasses.replace(self._request, limits=self._limits.left(for_loop=loop.id))
        ended = loops.resume(self._home, self._work_copies, loop.subject, request, loop, self._files)
        return self._status_after(feature, ended.entry, ended.history)

    def _status_after(self, feature: Feature, loop: Entry, history: LoopHistory) -> FeatureStatus:
        best, steps = history.best.judgement, tuple[tuple[str, str], ...]()
        if loop.state == LoopOutcome.DONE and self._work_copies.store.edits(self._files.tip, best.snapshot):
            steps = ((best.snapshot, task_commit_message(loop, best)),)
        return FeatureStatus(feature.id, loop.state, history.closes[-1].ending.why, loop.id, steps)

    def _recheck_hidden_tests(self) -> None:
        """Run finished features' hidden tests on all the work. Later features had to keep only visible ones green."""
        tried: list[dict[str, str]] = [{}]
        for feature in self._plan.features:
            if not (feature.id in self._done and feature.contract and feature.contract.hidden):
                continue
            terms = self._terms(feature)
            if terms.hidden in tried:
                continue
            tried.append(terms.hidden)
            frozen = freeze.measure(self._home, self._work_copies, self._plan.subject_of(feature), terms).frozen
            if Judge(self._home.ledger, self._work_copies, frozen).judge(self._files.tip).judgement.hidden_failed:
                why = "its hidden tests fail on the finished work"
                self._record(FeatureStatus(feature.id, LoopOutcome.REVIEW, why, self._statuses[feature.id].entry))

    def _ending(self) -> StopReason:
        """Done, or else the gravest outcome of any feature."""
        features = self._plan.features
        left = [feature.id for feature in features if feature.id not in self._done]
        if not left:
            return StopReason(LoopOutcome.DONE, "every feature is done")
        states = (self._statuses[name].state for name in left)
        outcomes = [LoopOutcome(state) for state in states if state != BLOCKED]
        gravest = max(outcomes, key=lambda outcome: outcome.exit, default=LoopOutcome.REVIEW)
        done = len(features) - len(left)
        return StopReason(gravest, f"{done} of {len(features)} features are done; left: {listed(left)}")

    def _record(self, status: FeatureStatus) -> None:
        self._home.ledger.write(self._entry, FEATURE_STATUS, status)
        self._statuses[status.feature] = status
        self._files = dataclasses.replace(self._files, earlier=(*self._files.earlier, *status.steps))

    def _terms(self, feature: Feature) -> ContractTerms:
        return feature_terms(self._home, self._work_copies, self._plan, feature, self._done, self._files)

    @property
    def _done(self) -> set[str]:
        return {name for name, status in self._statuses.items() if status.state == DONE}
