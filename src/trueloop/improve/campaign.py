"""One campaign from its start, or from where it stopped, to its end: the baseline, the rounds and the final runs."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.agents.loop.budget import Budget, Worker, refuse_uncountable
from trueloop.agents.loop.ending import StopReason
from trueloop.agents.loop.engine import Loop
from trueloop.agents.loop.spec import Stop
from trueloop.core import specs
from trueloop.core.results import Status
from trueloop.core.text import listed
from trueloop.evals.analysis.guards import with_score_guarded
from trueloop.evals.cluster import Cluster
from trueloop.evals.spec.improve import Limits
from trueloop.evals.spec.masking import replaced
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.assigning import Assigner
from trueloop.improve.bounds import Bounds, matching
from trueloop.improve.diagnosis import Scope
from trueloop.improve.diff_review import DiffReview
from trueloop.improve.finals import FinalRuns
from trueloop.improve.gates import Gates
from trueloop.improve.history import CampaignHistory
from trueloop.improve.listener import CampaignListener
from trueloop.improve.measurements import Measurements
from trueloop.improve.policy import Improving
from trueloop.improve.proposers import ModelProposer, PatchProposer, SealedProposer
from trueloop.improve.records import CAMPAIGN, CANDIDATES, LEAK, LIMITS, START, Candidate
from trueloop.improve.registry import Registry
from trueloop.improve.reports.experiment import ExperimentFolder
from trueloop.improve.runner import CaseRunner, LimitReached
from trueloop.improve.sealing import SealedProject
from trueloop.improve.selection import CandidateSelection
from trueloop.improve.supervising import Supervisor
from trueloop.improve.systems import CannotStart, SystemLauncher, improve_block, secrets_to_mask
from trueloop.improve.trial_log import TrialLog
from trueloop.ledger import Entry, Home
from trueloop.workcopy.sandbox import why_no_sandbox

ContractOpener = Callable[[Home, Path, str], Callable[[str], Sequence[str]]]
"""From a contract's file and the snapshot that meets it, to a function that says why another snapshot does not."""


@dataclass(frozen=True)
class CampaignRequest:
    proposers: Sequence[Worker]
    """Each makes one proposal a round, side by side and from the same parent."""
    limits: Mapping[str, float] = field(default_factory=dict)
    """Keys of `improve.stop`, in place of the suite's values."""
    use_repository: bool = True
    """False takes the suite's folder by itself, and makes no branch, even within a repository."""
    retry_rejected: bool = False
    """Judge again what earlier campaigns rejected."""
    listener: CampaignListener = field(default_factory=CampaignListener)
    cluster: Cluster | None = None
    """Where cases run. Proposers always run here."""
    supervisor: Worker | None = None
    """Gives direction after each round in which nothing was accepted."""
    experiment: ExperimentFolder | None = None
    open_contract: ContractOpener | None = None
    """Needed for a suite with `improve.contract`. Campaigns know nothing of contracts, so the caller brings this."""

    def limits_over(self, given: Limits) -> Limits:
        """The given limits, with this request's in their place where it has any."""
        limits = specs.validate(Limits, {**given.model_dump(), **self.limits}, "limits")
        refuse_uncountable(_stop(limits), [*self.proposers, *filter(None, [self.supervisor])])
        return limits


class Campaign:
    def __init__(
        self,
        home: Home,
        entry: Entry,
        suite_version: SuiteVersion,
        history: CampaignHistory,
        limits: Limits,
        request: CampaignRequest,
    ) -> None:
        """`history` is what has been done so far. `run` adds to it."""
        self._home, self._ledger, self._entry, self._suite_version = home, home.ledger, entry, suite_version
        self._history, self._limits, self._request, self._listener = history, limits, request, request.listener
        terms, self._spec = history.terms, improve_block(suite_version)
        self._judging_files = [Path(name) for name in CAMPAIGN.load(entry.data).hidden]
        self._project = SealedProject(home, entry.id, terms, self._spec, self._judging_files)
        self._bounds = Bounds(suite_version.suite, self._spec, terms.root, terms.withheld)
        self._secrets = secrets_to_mask(self._project, suite_version)
        self._budget = Budget(home.ledger, entry.id, _stop(limits), self._listener.doing)
        self._log = TrialLog(home, entry, suite_version, terms.splits)

    def run(self) -> StopReason:
        """Run the campaign, and return why the search ended."""
        history = self._history
        self._ledger.write(history.id, LIMITS, self._limits)
        self._report_leaks()
        self._project.work_copies.sweep()
        with self._case_runner() as runner:
            try:
                ending = self._search(runner)
            except LimitReached as limit:
                ending = limit.ending
            if history.improved:  # Each look makes the test split flatter more, so none is spent on the start alone.
                self._run_finals(runner)
        self._budget.close_round()
        self._log.finish(whole={run for final in history.finals for run in final.runs})
        return ending

    @contextlib.contextmanager
    def _case_runner(self) -> Iterator[CaseRunner]:
        suite_version, start = self._suite_version, self._history.terms.start
        launcher = SystemLauncher(self._project, suite_version, self._history.id, self._secrets, self._request.cluster)
        try:
            with CaseRunner(suite_version, launcher, self._log, self._limits, self._budget, start=start) as runner:
                yield runner
        finally:
            self._project.remove_copies()

    def _search(self, runner: CaseRunner) -> StopReason:
        history = self._history
        contract = self._contract()
        measurements = Measurements(runner, self._project.store, self._bounds, self._suite_version, history)
        if not history.candidates:
            history.candidates[START] = self._baseline(measurements)
            self._ledger.write(history.id, CANDIDATES, [history.candidates[START]], key=START)
        self._listener.opened(self._entry, history.candidates[START], history.terms.objective)
        self._write_experiment()
        policy = self._policy(runner, measurements, contract)
        proposers = [SealedProposer(proposer, self._secrets) for proposer in self._request.proposers]
        loop = Loop(self._ledger, self._project.work_copies, history.id, proposers, self._budget, self._listener.doing)
        test_trials = 2 * len(history.terms.cases_in("test")) * self._suite_version.suite.repeats
        with runner.reserving(test_trials):
            ending = loop.run(policy)
            with contextlib.suppress(LimitReached):
                policy.selection.prune()
        return ending

    def _contract(self) -> Callable[[str], Sequence[str]] | None:
        """Why a candidate does not meet the suite's contract, if there is one."""
        if not self._spec.contract:
            return None
        assert self._request.open_contract
        self._listener.doing(f"running the checks of {self._spec.contract}")
        file = self._project.suite_folder / self._spec.contract
        objections = self._request.open_contract(self._home, file, self._history.terms.whole)
        return lambda snapshot: replaced(objections(self._project.unsealed(snapshot)), self._secrets)

    def _write_experiment(self) -> None:
        if self._request.experiment:
            self._request.experiment.add_versions(self._history)

    def _policy(
        self, runner: CaseRunner, measurements: Measurements, contract: Callable[[str], Sequence[str]] | None
    ) -> Improving:
        ledger, project, history, request = self._ledger, self._project, self._history, self._request
        registry = Registry.load(ledger, self._entry, history, retry_rejected=request.retry_rejected)
        readers = filter(None, (*request.proposers, request.supervisor))
        whole_train = not all(isinstance(each, ModelProposer | PatchProposer) for each in readers)
        spec, scope = with_score_guarded(self._spec), Scope.of(self._suite_version.suite)
        assigner = Assigner(project, spec, scope, self._bounds, history, registry, measurements, whole_train)
        train = list(measurements.train.values())
        review = DiffReview(ledger, project, self._suite_version, self._bounds, registry, train, self._secrets)
        gates = Gates(history, review, runner, measurements, contract)
        selection = CandidateSelection(
            ledger, project.work_copies, history, gates, runner, self._listener, self._write_experiment
        )
        supervisor = None
        if request.supervisor:
            sealed = SealedProposer(request.supervisor, self._secrets)
            supervisor = Supervisor(sealed, ledger, project.work_copies, self._budget)
        return Improving(history, self._limits, assigner, selection, runner, supervisor)

    def _baseline(self, measurements: Measurements) -> Candidate:
        terms = self._history.terms
        self._listener.doing("scoring the system as it is")
        for warning in self._setup_warnings():
            self._listener.warn(warning)
        try:
            start = measurements.baseline()
        except CannotStart as failure:
            raise CannotStart(
                f"the system does not start as it is: {failure}\nIt runs in a copy, without {listed(terms.withheld)} "
                "and without ignored files, your variables or paths outside the project; `improve.include`, "
                "`improve.env` and `improve.sandbox` add those that it needs"
            ) from None
        firsts = [trials[0] for trials in measurements.results(start.snapshot).values()]
        errors = [result for result in firsts if result.status is Status.ERROR]
        if 2 * len(errors) > len(firsts):
            self._listener.warn(
                f"most cases end in an error: {errors[0].message}. If they do not under `eval`, the system may need "
                "a variable (`improve.env`), an ignored file (`improve.include`) or a path (`improve.sandbox`)"
            )
        return start

    def _setup_warnings(self) -> Iterator[str]:
        terms = self._history.terms
        editable = self._bounds.editable(self._project.store.files(terms.start))
        if empty := [layer for layer, files in editable.items() if not files]:
            yield f"no file matches improve.editable yet, under {listed(empty, 7)}; files that git ignores are left out"
        private = matching(self._spec.private, terms.root, terms.withheld).union(terms.needed)
        unasked = (name for name in terms.withheld if name not in private)
        if copies := [name for name in unasked if Path(terms.top, name) not in self._judging_files]:
            yield (
                f"held-out inputs stand in {listed(copies)}, so the system runs without that; "
                "if it needs it, name it in `improve.include`"
            )
        if not terms.cases_in("test"):
            yield "the suite has no test cases, so no gain can be confirmed at the end"

    def _run_finals(self, runner: CaseRunner) -> None:
        self._listener.doing("running the test split")
        try:
            FinalRuns(self._ledger, self._entry, self._suite_version, runner, self._log).run(self._history)
        except LimitReached as limit:
            self._listener.warn(f"not all of the final runs were made: {limit.ending.why}")

    def _report_leaks(self) -> None:
        """Warn of each way in which held-out cases could be read, and store those that are due to this machine."""
        leaks, cluster = {}, self._request.cluster
        if why := why_no_sandbox():
            leaks["sandbox"] = f"{why}, so proposers and candidates could read the suite and its test cases"
        if cluster and not cluster.guarded:
            leaks["cluster"] = (
                "the cluster has no TLS, so proposers and candidates could have it run code outside the sandbox"
            )
        for key, leak in leaks.items():
            self._ledger.write(self._history.id, LEAK, leak, key=key)
        for leak in (*self._history.terms.leaks, *leaks.values()):
            self._listener.warn(f"not sealed: {leak}")


def _stop(limits: Limits) -> Stop:
    return Stop(minutes=limits.minutes, round_minutes=limits.round_minutes, usd=limits.usd)
