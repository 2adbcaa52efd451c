"""Starting, resuming and closing a campaign of improvement."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trueloop.agents.loop.budget import Budget, Worker, refuse_uncountable
from trueloop.agents.loop.ending import Close, LoopOutcome, StopReason
from trueloop.agents.loop.engine import Loop
from trueloop.agents.loop.spec import Stop
from trueloop.core import specs, stored
from trueloop.core.errors import InputError
from trueloop.core.progress import ProgressListener
from trueloop.core.results import Status
from trueloop.core.text import listed
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.cluster import Cluster
from trueloop.evals.spec.improve import Limits
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import code_digests, frozen_suites, runs, suites
from trueloop.improve import finals
from trueloop.improve.bounds import matching
from trueloop.improve.gates import Gates
from trueloop.improve.history import KIND, START, CampaignHistory, Candidate
from trueloop.improve.lab import SEARCH, CannotStart, Lab, Sitting, Spent
from trueloop.improve.policy import Options, RaiseScore
from trueloop.improve.proposers import Discreet, FunctionProposer, NamedFunctionProposer
from trueloop.improve.registry import Registry
from trueloop.improve.sealing import SealedWorkCopies
from trueloop.improve.splits import SEARCHED
from trueloop.improve.usecases import promotion
from trueloop.improve.usecases import terms as improve_terms
from trueloop.ledger import RUNNING, Busy, Entry, Home
from trueloop.workcopy.folders import checkout_around
from trueloop.workcopy.sandbox import why_no_sandbox

IMPROVED, UNIMPROVED = "improved", "not_improved"


class CampaignListener(ProgressListener):
    def opened(self, entry: Entry, start: Candidate) -> None: ...

    def decided(self, candidate: Candidate) -> None: ...


@dataclass(frozen=True)
class CampaignRequest:
    proposers: Sequence[Worker]
    """Each makes one proposal a round, side by side and from the same parent."""
    limits: Mapping[str, Any] = field(default_factory=dict)
    """Keys of `improve.stop`, over the suite's."""
    use_repository: bool = True
    """False takes the suite's folder by itself, and makes no branch, even within a repository."""
    retry_rejected: bool = False
    """Judge again what earlier campaigns rejected."""
    listener: CampaignListener = field(default_factory=CampaignListener)
    cluster: Cluster | None = None
    """Where cases run. Proposers always run here."""

    def over(self, given: Limits) -> Limits:
        limits = specs.validate(Limits, {**given.model_dump(), **self.limits}, "limits")
        refuse_uncountable(_stop(limits), self.proposers)
        return limits


def start(home: Home, path: Path, request: CampaignRequest) -> Entry:
    """Improve the system of the suite at `path`, to the end."""
    ledger, suite = home.ledger, suites.read_suite(path)
    limits = request.over(improve_terms.spec_of(suite, path.name).stop)
    suite_version = suites.suite_version_of(suite, path.absolute().parent, path.name)
    frozen_suites.hold_to_frozen(ledger, path, suite_version)
    with _alone(home, path):
        suite_version = improve_terms.with_splits(ledger, path, suite_version)
        _require_runs(suite_version, limits)
        hidden = improve_terms.judging_files(path, suite, suite_version)
        checkout = checkout_around(path.absolute().parent) if request.use_repository else None
        data = {**suites.store(ledger, suite_version), "hidden": sorted(map(str, hidden))}
        entry = ledger.begin(KIND, *frozen_suites.place_of(path), data)
        with home.claim(entry.id):
            terms = improve_terms.lay(home, entry.id, path, suite_version, hidden, checkout)
            ledger.append(entry.id, "terms", stored.dump(terms))
            return _Campaign(home, entry, suite_version, CampaignHistory(terms, limits), request).run()


def resume(home: Home, path: Path, request: CampaignRequest) -> Entry:
    """Go on with the suite's last campaign, on the files and cases that it began with."""
    ledger, (project, subject) = home.ledger, frozen_suites.place_of(path)
    with _alone(home, path):
        entry = next(iter(ledger.entries(kind=KIND, project=project, subject=subject, limit=1)), None)
        if not entry or not (history := CampaignHistory.load(ledger, entry.id)):
            raise InputError(f"no campaign to resume on {path.name}: none was started")
        if ledger.events(entry.id, "promoted"):
            raise InputError(f"{entry.id} has been promoted; start a new campaign from the files as they are now")
        suite_version = suites.restore(ledger, entry.data, secrets_from=path)
        code_digests.require_judges(suite_version, path.absolute().parent, entry.id)
        history.limits = request.over(history.limits)
        with home.claim(entry.id):
            ledger.set_state(entry.id, RUNNING)
            return _Campaign(home, entry, suite_version, history, request).run()


class _Campaign:
    def __init__(
        self, home: Home, entry: Entry, suite_version: SuiteVersion, history: CampaignHistory, request: CampaignRequest
    ) -> None:
        self._home, self._ledger, self._entry = home, home.ledger, entry
        self._suite_version, self._history, self._request = suite_version, history, request
        self._spec = improve_terms.spec_of(suite_version.suite, entry.subject)
        self._listener = request.listener
        hidden = [Path(name) for name in entry.data["hidden"]]
        self._work_copies = SealedWorkCopies(home, entry.id, history.terms, self._spec, hidden)
        self._budget = Budget(self._ledger, entry.id, _stop(history.limits), self._listener.doing)

    def run(self) -> Entry:
        history, entry = self._history, self._entry
        self._ledger.append(entry.id, "limits", stored.dump(history.limits))
        for leak in (*history.terms.leaks, *self._unsandboxed(), *self._unguarded()):
            self._listener.warn(f"not sealed: {leak}")
        self._work_copies.sweep()
        scorers = functools.partial(code_digests.require_judges, self._suite_version, self._work_copies.base, entry.id)
        terms = self._suite_version, history.limits, self._budget
        with Lab(self._work_copies, entry, *terms, self._describe, scorers, self._request.cluster) as lab:
            try:
                ending = self._search(lab)
            except Spent as spent:
                ending = spent.ending
            if history.candidates and (history.rounds or ending.outcome is not LoopOutcome.AGENT_FAILED):
                self._finals(lab)
        self._budget.close_round()
        self._close_runs(lab)
        improved = bool(history.candidates) and history.best.name != START
        close = Close(ending, history.rounds)
        close = promotion.deliver(self._home, entry, history, close) if improved else close
        self._ledger.append(entry.id, "close", stored.dump(close))
        self._ledger.set_state(entry.id, IMPROVED if improved else UNIMPROVED)
        return self._ledger.entry(entry.id)

    def _search(self, lab: Lab) -> StopReason:
        history, entry, request, listener = self._history, self._entry, self._request, self._listener
        places = self._work_copies.base, self._work_copies.checkout.top
        alters_a_scorer = functools.partial(code_digests.alters_a_scorer, self._suite_version, *places)
        gates = Gates(self._work_copies, self._suite_version, history, lab, alters_a_scorer)
        if not history.candidates:
            listener.doing("scoring the system as it is")
            history.candidates[START] = self._baseline(gates, lab)
            self._ledger.append(entry.id, "candidates", [stored.dump(history.candidates[START])], key=START)
        lab.hold_back(2 * len(finals.cases_in(history.terms, "test")) * self._suite_version.suite.repeats)
        listener.opened(entry, history.candidates[START])
        registry = Registry.before(self._ledger, entry, None if request.retry_rejected else history.terms.key)
        whole_train = any(isinstance(each, FunctionProposer | NamedFunctionProposer) for each in request.proposers)
        options = Options(self._spec, whole_train, listener.doing, listener.decided)
        policy = RaiseScore(self._work_copies, entry.id, history, (lab, gates, registry), options)
        proposers = [Discreet(proposer, lab.hidden) for proposer in request.proposers]
        ending = Loop(self._ledger, self._work_copies, entry.id, proposers, self._budget, listener.doing).run(policy)
        with contextlib.suppress(Spent):
            policy.prune()
        return ending

    def _baseline(self, gates: Gates, lab: Lab) -> Candidate:
        terms = self._history.terms
        editable = gates.bounds.editable(self._work_copies.store.files(terms.start))
        if empty := [layer for layer, files in editable.items() if not files]:
            self._listener.warn(
                f"no file matches improve.editable yet, under {listed(empty, 7)}; files that git ignores are left out"
            )
        own = {Path(name) for name in self._entry.data["hidden"]}
        private = matching(self._spec.private, terms.root, terms.withheld).union(terms.needed)
        if copies := [name for name in terms.withheld if name not in private and Path(terms.top, name) not in own]:
            self._listener.warn(
                f"held-out inputs stand in {listed(copies)}, so the system runs without that; "
                "if it needs it, name it in `improve.include`"
            )
        if not finals.cases_in(terms, "test"):
            self._listener.warn("the suite has no test cases, so no gain can be confirmed at the end")
        try:
            start = gates.baseline()
        except CannotStart as failure:
            raise CannotStart(
                f"the system does not start as it is: {failure}\nIt runs in a copy, without {listed(terms.withheld)} "
                "and without ignored files, your variables or paths outside the project; `improve.include`, "
                "`improve.env` and `improve.sandbox` add those that it needs"
            ) from None
        firsts = [trials[0] for trials in lab.results(Sitting(start.snapshot)).values()]
        if 2 * len(errors := [result for result in firsts if result.status is Status.ERROR]) > len(firsts):
            self._listener.warn(
                f"most cases end in an error: {errors[0].message}. If they do not under `eval`, the system may need "
                "a variable (`improve.env`), an ignored file (`improve.include`) or a path (`improve.sandbox`)"
            )
        return start

    def _finals(self, lab: Lab) -> None:
        lab.hold_back(0)
        self._listener.doing("running the test split")
        try:
            finals.hold(self._ledger, self._entry, self._suite_version, self._history, lab)
        except Spent as spent:
            self._listener.warn(f"not all of the final runs were made: {spent.ending.why}")

    def _close_runs(self, lab: Lab) -> None:
        for sitting, run in lab.runs.items():
            if sitting.purpose == SEARCH or run.id not in {each for f in self._history.finals for each in f.runs}:
                self._ledger.set_state(run.id, "stopped")
            else:
                runs.finish(
                    self._home, run, Tally(self._ledger.results(run.id), self._suite_version.cases.groups).summary()
                )

    def _unsandboxed(self) -> list[str]:
        if not (why := why_no_sandbox()):
            return []
        leak = f"{why}, so proposers and candidates could read the suite and its test cases"
        self._ledger.append(self._entry.id, "leak", leak, key="sandbox")
        return [leak]

    def _unguarded(self) -> list[str]:
        if not (cluster := self._request.cluster) or cluster.guarded:
            return []
        leak = "the cluster has no TLS, so proposers and candidates could have it run code outside the sandbox"
        self._ledger.append(self._entry.id, "leak", leak, key="cluster")
        return [leak]

    def _describe(self, suite_version: SuiteVersion, purpose: str) -> dict[str, Any]:
        return {**self._parts[purpose], "suite": suite_version.settings}

    @functools.cached_property
    def _parts(self) -> dict[str, dict[str, Any]]:
        dealt = self._history.terms.splits
        parts = {SEARCH: SEARCHED, "test": ("test",), "challenge": ("challenge",)}
        return {
            purpose: suites.store(self._ledger, self._suite_version.only(case for case in dealt if dealt[case] in own))
            for purpose, own in parts.items()
        }


def _stop(limits: Limits) -> Stop:
    return Stop(minutes=limits.minutes, round_minutes=limits.round_minutes, usd=limits.usd)


def _require_runs(suite_version: SuiteVersion, limits: Limits) -> None:
    dealt = [suite_version.cases.document(name)["split"] for name in suite_version.cases]
    searched, repeats = sum(split in SEARCHED for split in dealt), suite_version.suite.repeats
    needed = searched * (max(2, repeats) + 1) + 2 * dealt.count("test") * repeats
    if limits.case_runs and limits.case_runs < needed:
        raise InputError(
            f"{limits.case_runs} case runs are too few: the start, one candidate and the test need {needed}"
        )


@contextlib.contextmanager
def _alone(home: Home, path: Path) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(home.claim(f"{KIND} {frozen_suites.place_of(path)}"))
        except Busy:
            raise InputError(f"another campaign is already running on {path.name}") from None
        yield
