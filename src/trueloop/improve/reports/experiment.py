"""A campaign as a folder, with one inside it for the start and for each candidate that ran cases."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from trueloop.core import stored
from trueloop.evals.reports import files as run_files
from trueloop.evals.usecases.runs import StoredRun
from trueloop.improve.diagnosis import CaseTrial, Scope, diagnose
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import Candidate, RunKey
from trueloop.improve.reports import files
from trueloop.improve.reports.campaign import campaign_report, candidate_report
from trueloop.improve.reports.diagnosis import cause_report, causes_markdown
from trueloop.improve.trial_log import runs_of
from trueloop.ledger import Entry, Home
from trueloop.runtime.files import write_file

_LAST = "metric.txt"
_ONLY_A_PART = "it was rejected on its parent's failures first, so these figures are not those of the whole suite"


@dataclass(frozen=True)
class ExperimentFolder:
    home: Home
    within: Path

    def add_versions(self, history: CampaignHistory) -> None:
        """Write those that it lacks, so that a campaign can be followed while it runs and after it was killed."""
        folder, runs = self._folder(history.id), runs_of(self.home.ledger, history.id)
        for candidate in history.candidates.values():
            if candidate.case_runs and not (folder / candidate.name / _LAST).exists():
                run = StoredRun(self.home, runs[RunKey(candidate.snapshot)])
                for name, text in self._contents(history, candidate, run).items():
                    _write(folder / candidate.name / name, text)

    def add_report(self, entry: Entry) -> Path:
        folder = self._folder(entry.id)
        _write(folder / "report.md", files.markdown(campaign_report(self.home, entry)))
        return folder

    def _folder(self, campaign: str) -> Path:
        # It holds validation cases, which must not reach a later proposer by way of the project's files.
        _write(self.within / campaign / ".gitignore", "*\n")
        return self.within / campaign

    def _contents(self, history: CampaignHistory, candidate: Candidate, run: StoredRun) -> dict[str, str]:
        diff = self.home.ledger.blob(candidate.diff).decode() if candidate.diff else ""
        report = candidate_report(candidate)
        tried = [case for case in run.cases() if case.trials]
        notes = [_ONLY_A_PART] if len(tried) < len(run.case_ids) else []
        state = report.verdict if candidate.parent else "start"
        # Only the cases that moved were run again, which is no measure of stability.
        overview = replace(run.report(), state=state, notes=notes, repeats=None)
        trials = [CaseTrial(result, run.document(result.case)) for result in run.results()]
        causes = [cause_report(group) for group in diagnose(trials, Scope.of(run.suite))]
        settings = {"campaign": history.id, "run": run.id, "candidate": stored.dump(report), "suite": run.start.suite}
        return {
            "config.json": json.dumps(settings, ensure_ascii=False, indent=2) + "\n",
            "code.diff": diff,
            "detail.txt": run_files.detail(
                case if case.unstable else replace(case, trials=case.trials[:1]) for case in tried
            ),
            "analysis_report.md": "\n".join([*files.candidate_markdown(report), *causes_markdown(causes)]).strip()
            + "\n",
            _LAST: run_files.metrics(overview),
        }


def _write(path: Path, text: str) -> None:
    write_file(path, text.encode(errors="replace"))
