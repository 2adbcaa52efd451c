"""Working through many features: one loop each, every one starting from the finished work before it."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.agents.loop import delivering
from trueloop.agents.loop.budget import account
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Close, LoopOutcome, StopReason
from trueloop.contracts.gate import ContractTerms, Judge, Judgement
from trueloop.contracts.gate.records import CHECK, Freeze, record_verdict
from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.reports import views
from trueloop.contracts.reports.handoff import progress_markdown
from trueloop.contracts.spec import plan
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.spec.plan import DONE, Feature
from trueloop.contracts.usecases import features, freeze, loops, unsaved_work
from trueloop.contracts.usecases.features import Plan
from trueloop.contracts.usecases.loops import LoopRequest
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.patterns import below, may_define
from trueloop.core.results import Usage
from trueloop.core.text import listed
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Entry, Home, Ledger
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.work_copies import WorkCopies

_PENDING, _BLOCKED = "pending", "blocked"


@dataclass(frozen=True)
class Standing:
    """Where one feature stands. This is stored in the ledger: a new field needs a default."""

    feature: str
    state: str
    why: str = ""
    entry: str = ""
    """The loop or the check that says so."""
    steps: tuple[tuple[str, str], ...] = ()
    """The snapshots, with their messages, that it adds to the plan's branch."""


def run(work_copies: WorkCopies, file: Path, request: LoopRequest, *, resume: bool = False) -> Entry:
    read, ledger = features.read(work_copies, file), work_copies.ledger
    for feature in read.features:
        if feature.contract:
            request.stop(feature.contract.stop)
    with loops.alone(work_copies, read.subject):
        if resume:
            entry = loops.unfinished(work_copies, read.subject, kind="plan")
        else:
            entry = ledger.begin("plan", work_copies.project, read.subject, {})
        with work_copies.home.claim(entry.id):
            at = _start(work_copies, entry)
            limits = {**_last(ledger, entry.id, "limits", {}), **request.limits}
            ledger.append(entry.id, "limits", limits)
            ledger.append(entry.id, "features", [[feature.id, feature.title] for feature in read.features])
            ledger.set_state(entry.id, RUNNING)
            _Work(work_copies, entry, read, at, dataclasses.replace(request, limits=limits, in_plan=True)).finish()
    return ledger.entry(entry.id)


def work_of(work_copies: WorkCopies, entry: Entry) -> tuple[StartingFiles, str, list[Entry]]:
    """Where it began, what its branch holds, and the loops that made that."""
    ledger = work_copies.ledger
    at = stored.load(StartingFiles, _last(ledger, entry.id, "start"))
    return at, _last(ledger, entry.id, "tip"), _finished(ledger, entry)


def _finished(ledger: Ledger, entry: Entry) -> list[Entry]:
    """The loops whose work is on the plan's branch."""
    return [ledger.entry(s.entry) for s in _standings(ledger, entry.id).values() if s.state == DONE and s.steps]


def doubted_on_branch(ledger: Ledger, entry: Entry) -> list[str]:
    """Features whose work is on the plan's branch, and that have since stopped counting as done."""
    noted = [stored.load(Standing, event.data) for event in ledger.events(entry.id, "feature")]
    now = _standings(ledger, entry.id)
    return sorted({each.feature for each in noted if each.steps and now[each.feature].state != DONE})


def view(home: Home, entry: Entry, *, diff: bool = False) -> views.View:
    ledger = home.ledger
    shown, standings = views.header(home, entry), _standings(ledger, entry.id)
    close = stored.load(Close, data) if (data := _last(ledger, entry.id, "close")) else None
    ended = close.ending if close and close.ending.outcome == shown["state"] else None
    seconds, usage = _spent(ledger, entry.id)
    shown |= {
        "outcome": ended and ended.outcome.value,
        "why": ended and ended.why,
        "branch": close and close.branch,
        "left_out": list(close.left_out) if close else [],
        "needs_unsaved": list(close.needs) if close else [],
        "accepted": _last(ledger, entry.id, "accepted"),
        "seconds": round(seconds, 1),
        "usage": stored.dump(usage),
        "features": [
            _feature_view(home, title, standings.get(name) or Standing(name, _PENDING))
            for name, title in _last(ledger, entry.id, "features", [])
        ],
    }
    if diff and (tip := _last(ledger, entry.id, "tip")):
        shown["diff"] = views.diff_between(home, entry, _last(ledger, entry.id, "start")["snapshot"], tip)
    return shown


class _Work:
    def __init__(
        self, work_copies: WorkCopies, entry: Entry, read: Plan, at: StartingFiles, request: LoopRequest
    ) -> None:
        self._work_copies, self._ledger = work_copies, work_copies.ledger
        self._entry, self._plan, self._at, self._request = entry, read, at, request
        self._standings = _standings(self._ledger, entry.id)

    def finish(self) -> None:
        ending = None
        for feature in self._plan.features:
            if self._state(feature.id) == DONE:
                continue
            if ending := self._out_of_means():
                break
            standing = self._work_on(feature)
            self._note(standing)
            self._request.listener.settled(feature.id, standing.state, standing.why)
            if standing.state == LoopOutcome.AGENT_FAILED:  # It would fail on the next one too.
                ending = StopReason(LoopOutcome.AGENT_FAILED, standing.why)
                break
        self._recheck_hidden()
        self._close(ending or self._ending())

    def _work_on(self, feature: Feature) -> Standing:
        if waiting := [other for other in feature.depends_on if self._state(other) != DONE]:
            return Standing(feature.id, _BLOCKED, f"it needs {listed(waiting)}")
        if not feature.contract:
            return Standing(
                feature.id, LoopOutcome.REVIEW, "it has no contract and names no test, so nothing can prove it"
            )
        work_copies, subject, at = self._work_copies, self._subject(feature), self._at
        terms = self._terms(feature, feature.contract)
        found = freeze.find(work_copies.home, work_copies, subject)
        if found and found.frozen.terms == terms and (earlier := self._loop_on(feature, found.frozen.version)):
            if earlier.state != LoopOutcome.DONE:
                earlier = loops.resume(work_copies, earlier, self._with_what_is_left(earlier.id))
            return self._outcome_of(feature, earlier)
        self._request.listener.doing(f"{feature.id}: freezing, with a baseline run")
        measured = freeze.measure(work_copies.home, work_copies, subject, terms)
        frozen = dataclasses.replace(measured.frozen, red_of_others=self._red_of_finished())
        found = freeze.keep(work_copies.home, work_copies, subject, dataclasses.replace(measured, frozen=frozen))
        needs_work = frozen.has_own_red or self._request.allow_green
        standing = None if needs_work else self._without_work(feature, found)
        if standing:
            return standing

        def announce(loop: Entry) -> None:
            self._note(Standing(feature.id, RUNNING, entry=loop.id))

        entry = loops.begin(work_copies, subject, found, at, self._with_what_is_left(None), announce=announce)
        return self._outcome_of(feature, entry)

    def _terms(self, feature: Feature, own: Contract) -> ContractTerms:
        others = [other for other in self._plan.features if other is not feature and other.contract]
        finished = [other for other in others if self._state(other.id) == DONE]
        required = [test for one in (feature, *finished) for test in one.tests]
        later = [test for other in others for test in other.tests if test not in required]
        contract = plan.among_others(
            own, [f.contract for f in finished if f.contract], [f.contract for f in others if f.contract], later
        )
        if feature.shares_contract and len(finished) < len(others):
            contract = contract.model_copy(update={"hidden": None})
        # The baseline is taken on the user's own files: an earlier feature's agent must have no say in it.
        terms = freeze.terms_of(
            self._work_copies.home, self._work_copies, contract, feature.path or self._plan.path, self._at.snapshot
        )
        excused = (*contract.known_failing, *self._files_for_later(terms, required, later))
        contracts = (other.contract for other in self._plan.features if other.contract)
        unseen = tuple(sorted({folder for other in contracts for folder in freeze.unseen(self._work_copies, other)}))
        contract = contract.model_copy(update={"known_failing": excused})
        return dataclasses.replace(
            terms, contract=contract, head="", unseen=unseen, start=self._at.tip, after_others=True
        )

    def _red_of_finished(self) -> tuple[str, ...]:
        finished = (self._subject(feature) for feature in self._plan.features if self._state(feature.id) == DONE)
        earlier = filter(
            None, (freeze.find(self._work_copies.home, self._work_copies, subject) for subject in finished)
        )
        return tuple(sorted({case for other in earlier for case in other.frozen.red}))

    def _files_for_later(self, terms: ContractTerms, required: list[str], later: list[str]) -> Iterator[str]:
        """A test file that does not load yet shows no test's name, so we look for the names in its text."""
        store = self._work_copies.store
        for path, text in store.read(terms.snapshot, terms.protected(store.files(terms.snapshot))).items():
            name = below(terms.contract.root, [path])[0]
            if any(may_define(test, name, text) for test in later):
                yield from () if any(may_define(test, name, text) for test in required) else (name,)

    def _loop_on(self, feature: Feature, version: int) -> Entry | None:
        standing = self._standings.get(feature.id)
        history = LoopHistory.load(self._ledger, standing.entry) if standing and standing.entry else None
        return (
            self._ledger.entry(standing.entry)
            if standing and history and history.loop_start.version == version
            else None
        )

    def _without_work(self, feature: Feature, found: Freeze) -> Standing | None:
        """Nothing of its own is red: other work has done it, or nothing tests it, or only hidden tests fail."""
        subject = self._subject(feature)
        judged = Judge(
            self._work_copies.ledger,
            self._work_copies,
            found.frozen,
            waivers(self._work_copies.ledger, self._work_copies.project, subject),
        ).judge(self._at.tip)
        judgement = judged.judgement
        if judgement.hidden_failed:
            return None
        check = record_verdict(Lifecycle(self._work_copies.home, CHECK, self._work_copies.project, subject), judged).id
        if judgement.verdict is Verdict.DONE and (feature.tests or judgement.hidden_total):
            return Standing(feature.id, DONE, "its tests already pass", check)
        why = judgement.reasons[0].message if judgement.reasons else "no test for it fails, and it names none"
        return Standing(feature.id, LoopOutcome.REVIEW, why, check)

    def _outcome_of(self, feature: Feature, loop: Entry) -> Standing:
        history = LoopHistory.load(self._ledger, loop.id)
        assert history, "a loop that has ended has a footing"
        own = loops.steps(history)[len(self._at.earlier) :] if loop.state == LoopOutcome.DONE else []
        steps = tuple((snapshot, f"{feature.id}: {message}") for snapshot, message in own)
        return Standing(feature.id, loop.state, history.closes[-1].ending.why, loop.id, steps)

    def _note(self, standing: Standing) -> None:
        self._ledger.append(self._entry.id, "feature", stored.dump(standing))
        self._standings[standing.feature] = standing
        self._at = dataclasses.replace(self._at, earlier=(*self._at.earlier, *standing.steps))

    def _recheck_hidden(self) -> None:
        """Later features had to keep the visible tests green, and never met the hidden ones."""
        tried: list[dict[str, str]] = [{}]
        for feature in self._plan.features:
            if not (self._state(feature.id) == DONE and feature.contract and feature.contract.hidden):
                continue
            if (terms := self._terms(feature, feature.contract)).hidden not in tried:
                tried.append(terms.hidden)
                frozen = freeze.measure(self._work_copies.home, self._work_copies, self._subject(feature), terms).frozen
                if (
                    Judge(self._work_copies.ledger, self._work_copies, frozen)
                    .judge(self._at.tip)
                    .judgement.hidden_failed
                ):
                    why = "its hidden tests fail on the finished work"
                    self._note(Standing(feature.id, LoopOutcome.REVIEW, why, self._standings[feature.id].entry))

    def _left(self, but: str | None = None) -> dict[str, float]:
        """Limits of time and money are for the whole plan."""
        seconds, usage = _spent(self._ledger, self._entry.id, but)
        spent = {"minutes": seconds / 60, "usd": usage.usd or 0}
        return {key: self._request.limits[key] - spent[key] for key in spent if key in self._request.limits}

    def _with_what_is_left(self, loop: str | None) -> LoopRequest:
        return dataclasses.replace(self._request, limits={**self._request.limits, **self._left(but=loop)})

    def _out_of_means(self) -> StopReason | None:
        for key, outcome in (("minutes", LoopOutcome.OUT_OF_TIME), ("usd", LoopOutcome.OUT_OF_BUDGET)):
            ran_out = key in self._request.limits and self._ended_just_now(outcome)
            if ran_out or self._left().get(key, 1) <= 0:
                return StopReason(outcome, f"the plan's limit of {self._request.limits[key]:g} {key} was reached")
        return None

    def _ended_just_now(self, outcome: LoopOutcome) -> bool:
        """Since this plan was started or resumed. What is left after that would not cover a round."""
        began = self._ledger.events(self._entry.id, "limits")[-1].at
        return any(e.at >= began and e.data["state"] == outcome for e in self._ledger.events(self._entry.id, "feature"))

    def _ending(self) -> StopReason:
        states = {feature.id: self._state(feature.id) for feature in self._plan.features}
        if not (left := [name for name, state in states.items() if state != DONE]):
            return StopReason(LoopOutcome.DONE, "every feature is done")
        outcomes = [LoopOutcome(state) for state in states.values() if state not in (DONE, _BLOCKED)] or [
            LoopOutcome.REVIEW
        ]
        why = f"{len(states) - len(left)} of {len(states)} features are done; left: {listed(left)}"
        return StopReason(max(outcomes, key=lambda outcome: outcome.exit), why)

    def _close(self, ending: StopReason) -> None:
        closing = Close(ending, 0)
        if any(standing.state == DONE for standing in self._standings.values()):
            closing = self._delivered(closing)
        self._ledger.append(self._entry.id, "close", stored.dump(closing))
        self._ledger.set_state(self._entry.id, ending.outcome)

    def _delivered(self, closing: Close) -> Close:
        work_copies, entry, at = self._work_copies, self._entry, self._at
        states = {name: standing.state for name, standing in self._standings.items()}
        report = progress_markdown(view(work_copies.home, entry))
        tip = features.with_progress(work_copies, self._plan, at.snapshot, at.tip, states, report)
        judged = list(self._finished_loops())
        tests = {path for judge, _ in judged for path in unsaved_work.frozen_tests(judge.frozen.terms, at.origin)}
        closing = delivering.deliver(
            work_copies,
            dataclasses.replace(closing, tests=tuple(sorted(tests))),
            delivering.branch_name(work_copies, Path(entry.subject).stem, entry.id),
            dataclasses.replace(at, earlier=(*at.earlier, (tip, "Record the progress"))),
            [stored.load(Close, event.data) for event in self._ledger.events(entry.id, "close")],
        )
        self._ledger.append(entry.id, "tip", tip)
        if not judged:
            return closing
        # The last feature had to keep the checks of all the others green.
        return dataclasses.replace(
            closing, needs=unsaved_work.unsaved_work_needed(self._work_copies, closing, at, *judged[-1])
        )

    def _finished_loops(self) -> Iterator[tuple[Judge, Judgement]]:
        for loop in _finished(self._ledger, self._entry):
            history = LoopHistory.load(self._ledger, loop.id)
            found = history and freeze.find(
                self._work_copies.home, self._work_copies, loop.subject, history.loop_start.version
            )
            assert history and found, "a loop that is done has a footing, and a frozen contract"
            yield Judge(self._work_copies.ledger, self._work_copies, found.frozen), history.best.judgement

    def _state(self, feature: str) -> str:
        return self._standings[feature].state if feature in self._standings else _PENDING

    def _subject(self, feature: Feature) -> str:
        return f"{self._plan.subject}#{feature.id}"


def _start(work_copies: WorkCopies, entry: Entry) -> StartingFiles:
    """The user's files with the finished features on top. If the files have changed since, the two are merged."""
    ledger, now = work_copies.ledger, StartingFiles.now(work_copies)
    if begun := ledger.events(entry.id, "start")[-1:]:
        at = stored.load(StartingFiles, begun[0].data)
        since = [stored.load(Standing, e.data) for e in ledger.events(entry.id, "feature") if e.at >= begun[0].at]
        at = dataclasses.replace(at, earlier=(*at.earlier, *(step for standing in since for step in standing.steps)))
        if not work_copies.store.edits(at.snapshot, now.snapshot):
            return at
        try:
            merged = work_copies.store.merge(at.snapshot, now.snapshot, at.tip)
        except Conflict as conflict:
            raise InputError(f"your changes and the finished features have a {conflict}; start anew") from None
        now = dataclasses.replace(now, earlier=((merged, "Features finished so far"),) if at.earlier else ())
    ledger.append(entry.id, "start", stored.dump(now))
    return now


def _standings(ledger: Ledger, entry: str) -> dict[str, Standing]:
    return {event.data["feature"]: stored.load(Standing, event.data) for event in ledger.events(entry, "feature")}


def _spent(ledger: Ledger, entry: str, but: str | None = None) -> tuple[float, Usage]:
    named = {event.data.get("entry") for event in ledger.events(entry, "feature")} - {but, "", None}
    accounts = [account(ledger, loop) for loop in named]
    seconds = sum(max((item.elapsed for item in items), default=0) for items in accounts)
    return seconds, sum((item.usage for items in accounts for item in items), Usage())


def _last(ledger: Ledger, entry: str, kind: str, default: Any = None) -> Any:
    return events[-1].data if (events := ledger.events(entry, kind)) else default


def _feature_view(home: Home, title: str, standing: Standing) -> Mapping[str, Any]:
    state = home.state_of(home.ledger.entry(standing.entry)) if standing.state == RUNNING else standing.state
    return {
        "id": standing.feature,
        "title": title,
        "state": state,
        "why": standing.why,
        "entry": standing.entry or None,
    }
