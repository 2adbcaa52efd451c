"""A run as the ledger holds it, and as plain values for every kind of report."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from trueloop.core import stats, stored
from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.core.text import counted
from trueloop.evals.analysis.summary import Summary, Tally
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import suites
from trueloop.ledger import Entry, Home

KIND = "run"
_SHORTFALLS_READ = 1_000
_WORST_FIRST = (Status.ERROR, Status.FAILED, Status.PARTIAL, Status.PASSED)


class StoredRun:
    def __init__(self, home: Home, entry: Entry) -> None:
        if entry.kind != KIND:
            raise InputError(f"{entry.id} is not a run of a suite; its kind is {entry.kind}")
        self.home, self.entry, self.id = home, entry, entry.id
        self.suite = suites.stored_suite(entry.data)
        self.label: str | None = entry.data.get("label")
        self.path = Path(entry.project, entry.subject)

    @classmethod
    def named(cls, home: Home, name: str) -> "StoredRun":
        return cls(home, home.ledger.entry(name))

    @cached_property
    def suite_version(self) -> SuiteVersion:
        """The cases that it was to run, with their secrets masked."""
        return suites.restore(self.home.ledger, self.entry.data)

    @cached_property
    def summary(self) -> Summary:
        if kept := self.home.ledger.events(self.id, "summary"):
            return stored.load(Summary, kept[0].data)
        return Tally(self.results(), self.suite_version.cases.groups).summary()

    def results(self) -> Iterator[Result]:
        return self.home.ledger.results(self.id)

    @property
    def missing(self) -> int:
        """Trials that were planned and have no result."""
        return int(self.entry.data["selected"] * self.suite.repeats - self.summary.trials)

    def reaches(self, min_score: float | None = None) -> bool:
        return not self.missing and self.summary.score >= (self.suite.min_score if min_score is None else min_score)

    @property
    def diff(self) -> str:
        """The changes that were not committed when it ran."""
        kept = (self.entry.data.get("source") or {}).get("diff")
        return self.home.ledger.blob(kept).decode() if kept else ""

    def notes(self) -> list[str]:
        data = self.entry.data
        notes = [event.data for event in self.home.ledger.events(self.id, "note")]
        if data["selected"] < data["size"]:
            notes.append(f"only {data['selected']:,} of the suite's {data['size']:,} cases were chosen")
        if self.missing:
            notes.append(f"{counted(self.missing, 'trial')} not run; the score is of the others")
        frozen, bar = data.get("frozen") or {}, self.suite.min_score
        if bar < frozen.get("min_score", 0):
            notes.append(f"the bar of {bar:g} is below the frozen suite's, which is {frozen['min_score']:g}")
        if approval := frozen.get("approval"):
            changes = "; ".join(approval["changes"])
            notes.append(f"{approval['by']} approved version {approval['number']} of the frozen suite: {changes}")
        return notes

    def overview(self) -> dict[str, Any]:
        entry, data = self.entry, self.entry.data
        figures = stored.dump(self.summary)
        return {
            "id": self.id,
            "kind": KIND,
            "state": self.home.state_of(entry),
            "name": self.suite.name,
            "label": self.label,
            "version": data["version"],
            "frozen": data.get("frozen"),
            "commit": (data.get("source") or {}).get("commit"),
            "rescored": data.get("rescored"),
            "started": entry.started.isoformat(timespec="seconds"),
            "seconds": entry.ended and (entry.ended - entry.started).total_seconds(),
            "min_score": self.suite.min_score,
            "total": figures.pop("cases"),
            "missing": self.missing,
            **figures,
            "error_rate": self.summary.error_rate,
            "notes": self.notes(),
        }

    def cases(self) -> list[dict[str, Any]]:
        """In the suite's order, without their traces. One that was never tried is `missing`."""
        trials: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        for result in self.results():
            trials[result.case].append(trial_view(result))
        return [self._case(name, trials[name]) for name in self.suite_version.cases]

    def case(self, name: str) -> dict[str, Any]:
        """With each trial's steps, files and scores."""
        if name not in self.suite_version.cases:
            raise InputError(f"{self.id} has no case '{name}'")
        results = self.home.ledger.results(self.id, case=name)
        return self._case(name, [trial_view(result) | {"trace": result.trace or {}} for result in results], whole=True)

    def _case(self, name: str, trials: list[dict[str, Any]], *, whole: bool = False) -> dict[str, Any]:
        """A case stands as its worst trial does, and scores the mean of them all."""
        document = self.suite_version.cases.document(name)
        view = {"id": name, "input": None, "expected": None, "family": "", "split": None, "weight": 1.0}
        view |= {key: value for key, value in document.items() if key in (*view, "vars", "steps")}
        trials.sort(key=lambda trial: trial["trial"])
        scores = [trial["score"] for trial in trials] or [0.0]
        worst = min(trials, key=lambda trial: (_WORST_FIRST.index(trial["status"]), trial["score"]), default=None)
        view |= worst or {"status": Status.MISSING.value, "output": None, "evidence": []}
        view["score"] = sum(scores) / len(scores)
        if len(trials) > 1:
            view |= {"minimum": min(scores), "variance": stats.variance(scores), "unstable": len(set(scores)) > 1}
        return view | {"trials": trials} if whole or len(trials) > 1 else view

    def shortfalls(self, most: int) -> list[dict[str, Any]]:
        """A few cases that did not pass, each as one of its trials, taken in turn from each status and family."""
        results: Iterable[Result] = self.results() if self.summary.counts["passed"] < self.summary.trials else ()
        kinds: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
        seen: set[str] = set()
        for result in itertools.islice((result for result in results if not result.passed), _SHORTFALLS_READ):
            if result.case not in seen and len(kind := kinds[result.status.value, result.family]) < most:
                seen.add(result.case)
                kind.append(result)
        turns = itertools.zip_longest(*(kinds[key] for key in sorted(kinds)))
        chosen = [result for turn in turns for result in turn if result][:most]
        chosen.sort(key=lambda result: (result.status.value, result.family))
        return [{"id": result.case, **trial_view(result)} for result in chosen]


def trial_view(result: Result) -> dict[str, Any]:
    trace = result.trace or {}
    return {
        "trial": result.trial,
        "status": result.status.value,
        "score": result.score,
        "output": result.output,
        "evidence": [
            {"source": each.source, "message": each.message, "detail": each.detail} for each in result.evidence
        ],
        "seconds": result.seconds,
        "usage": asdict(result.usage),
        "trace_id": trace.get("id"),
        "metrics": trace.get("metrics", {}),
    }


def finish(home: Home, entry: Entry, summary: Summary) -> StoredRun:
    home.ledger.append(entry.id, "summary", stored.dump(summary), key="final")
    run = StoredRun(home, entry)
    home.ledger.set_state(entry.id, "stopped" if run.missing else "passed" if run.reaches() else "failed")
    return StoredRun.named(home, entry.id)
