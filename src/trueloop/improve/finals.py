"""The start against the best candidate, on cases that had no part in the search."""

from trueloop.core import stored
from trueloop.core.delta import Delta
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.history import KIND, CampaignHistory, CampaignTerms, Final
from trueloop.improve.lab import Lab, Sitting
from trueloop.ledger import Entry, Ledger


def cases_in(terms: CampaignTerms, split: str) -> list[str]:
    return [case for case, own in terms.splits.items() if own == split]


def hold(ledger: Ledger, entry: Entry, suite_version: SuiteVersion, history: CampaignHistory, lab: Lab) -> None:
    """The test split first, since a limit may end the rest. What was run before is not run again."""
    assert suite_version.suite.improve
    start, best = history.terms.start, history.best.snapshot
    further = [("challenge", ""), *(("test", name) for name in suite_version.suite.improve.settings)]
    for split, setting in [("test", ""), *(further if best != start else ())]:
        cases = cases_in(history.terms, split)
        if not cases or any((f.split, f.setting, f.snapshot) == (split, setting, best) for f in history.finals):
            continue
        # On the record before it happens: a use that is cut short has still been made.
        ledger.append(entry.id, "use", {"split": split, "setting": setting}, key=f"{split} {setting} {best}")
        sittings = [Sitting(snapshot, split, setting) for snapshot in (start, best)]
        for sitting in sittings:
            for number in range(suite_version.suite.repeats):
                if pending := [case for case in cases if len(lab.results(sitting)[case]) <= number]:
                    lab.run(sitting, pending)
        before, after = ([result for case in cases for result in lab.results(each)[case]] for each in sittings)
        comparison = Comparison.of(Delta.between(before, after), suite_version.cases.groups)
        runs = lab.runs[sittings[0]].id, lab.runs[sittings[1]].id
        final = Final(split, setting, best, comparison, runs, _uses(ledger, entry, split, set(cases)))
        ledger.append(entry.id, "final", stored.dump(final))
        history.finals.append(final)
        lab.rest()


def _uses(ledger: Ledger, entry: Entry, split: str, cases: set[str]) -> int:
    uses = 0
    for other in ledger.entries(kind=KIND, project=entry.project, subject=entry.subject):
        for terms in ledger.events(other.id, "terms"):
            if not cases.isdisjoint(cases_in(stored.load(CampaignTerms, terms.data), split)):
                uses += sum(event.data["split"] == split for event in ledger.events(other.id, "use"))
    return uses
