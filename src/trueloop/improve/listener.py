"""How a campaign tells whoever started it what is going on."""

from trueloop.core.progress import ProgressListener
from trueloop.evals.spec.improve import Objective
from trueloop.improve.records import Candidate
from trueloop.ledger import Entry


class CampaignListener(ProgressListener):
    def opened(self, entry: Entry, start: Candidate, objective: Objective | None) -> None:
        """The starting system has been scored, and the first round is next."""

    def decided(self, candidate: Candidate) -> None:
        """A candidate has been accepted or rejected."""
