"""Starting, resuming and ending a campaign."""

from pathlib import Path

from trueloop.agents.loop.ending import CLOSE, Close, StopReason
from trueloop.core.errors import InputError
from trueloop.evals.spec.improve import Limits
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import code_digests, frozen_suites, stored_suites, suites
from trueloop.improve import evidence
from trueloop.improve.campaign import Campaign, CampaignRequest
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import CAMPAIGN, IMPROVED, LIMITS, PROMOTED, TERMS, UNCONFIRMED, UNIMPROVED, CampaignStart
from trueloop.improve.splits import SEARCHED
from trueloop.improve.usecases import promotion, terms
from trueloop.ledger import Entry, Home
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.workcopy.folders import checkout_around


def start(home: Home, path: Path, request: CampaignRequest) -> Entry:
    """Improve the system of the suite at `path`. Returns the campaign once it has ended."""
    ledger, suite, folder = home.ledger, suites.read_suite(path), path.absolute().parent
    limits = request.limits_over(terms.spec_of(suite, path.name).stop)
    suite_version = suites.suite_version_of(suite, folder, path.name)
    frozen_suites.hold_to_frozen(ledger, path, suite_version)
    lifecycle = Lifecycle(home, CAMPAIGN, *stored_suites.place_of(path))
    with lifecycle.alone():
        suite_version = terms.with_splits(ledger, path, suite_version)
        _require_runs(suite_version, limits)
        hidden = terms.judging_files(path, suite, suite_version)
        checkout = checkout_around(folder) if request.use_repository else None
        stored_suite = stored_suites.store(ledger, suite_version)
        with lifecycle.begin(CampaignStart(**vars(stored_suite), hidden=sorted(map(str, hidden)))) as entry:
            history = CampaignHistory(entry.id, terms.seal(home, entry.id, path, suite_version, hidden, checkout))
            ledger.write(entry.id, TERMS, history.terms)
            ending = Campaign(home, entry, suite_version, history, limits, request).run()
            return lifecycle.finish(entry, _close(home, entry, history, ending))


def resume(home: Home, path: Path, request: CampaignRequest) -> Entry:
    """Go on with the suite's last campaign, on the files and cases that it began with."""
    ledger = home.ledger

    def can_go_on(entry: Entry) -> bool:
        """Once a campaign has been promoted, the user's files are no longer those that it began with."""
        return bool(ledger.read(entry.id, LIMITS)) and not ledger.read(entry.id, PROMOTED)

    lifecycle = Lifecycle(home, CAMPAIGN, *stored_suites.place_of(path))
    with lifecycle.alone():
        entry = lifecycle.to_resume(can_go_on)
        history = CampaignHistory.load(ledger, entry.id)
        assert history, "the terms are stored before the limits"
        suite_version = stored_suites.restore(ledger, CAMPAIGN.load(entry.data), secrets_from=path)
        code_digests.require_judges(suite_version, path.absolute().parent, entry.id)
        limits = request.limits_over(ledger.read(entry.id, LIMITS)[-1])
        terms.spec_of(suite_version.suite, path.name)  # A sandbox that is required may be gone by now.
        with lifecycle.resume(entry):
            ending = Campaign(home, entry, suite_version, history, limits, request).run()
            return lifecycle.finish(entry, _close(home, entry, history, ending))


def _close(home: Home, entry: Entry, history: CampaignHistory, ending: StopReason) -> str:
    """Put any gain on a branch and store the ending. Returns the campaign's state."""
    close = Close(ending, history.rounds)
    if history.improved:
        close = promotion.deliver(home, entry, history, close)
    home.ledger.write(entry.id, CLOSE, close)
    return UNIMPROVED if not history.improved else IMPROVED if evidence.is_confirmed(history) else UNCONFIRMED


def _require_runs(suite_version: SuiteVersion, limits: Limits) -> None:
    """Refuse a limit of case runs within which no proposal could be judged."""
    dealt = [suite_version.cases.document(name)["split"] for name in suite_version.cases]
    searched, repeats = sum(split in SEARCHED for split in dealt), suite_version.suite.repeats
    needed = searched * (max(2, repeats) + 1) + 2 * dealt.count("test") * repeats
    if limits.case_runs and limits.case_runs < needed:
        raise InputError(
            f"{limits.case_runs} case runs are too few: the start, one candidate and the test need {needed}"
        )
