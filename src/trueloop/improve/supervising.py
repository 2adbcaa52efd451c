"""An agent that reads how a campaign is going, and gives direction. Nothing that it says can accept a proposal."""

from dataclasses import dataclass

from trueloop.agents.loop.budget import Budget, Worker
from trueloop.core.text import clip
from trueloop.improve.assigning import ProposalAssignment
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import DIRECTION, Candidate, Direction
from trueloop.ledger import Ledger
from trueloop.runtime.models import fenced
from trueloop.workcopy.work_copies import WorkCopies

_BYTES = 6_000
_SUPERVISE = """\
# Supervise round {number}

Another agent is improving the system in this folder, alone, and nothing that it proposed in its last round was \
accepted. Read what it did, and change nothing. If it stopped on a question, answer it. Otherwise tell it, in a few \
lines, the most useful next step.

Write one JSON object to the file `$TRUELOOP_REPLY`: `notes` (your answer or direction) or, only if the work cannot go \
on without a person's decision, `conflict` (what they have to decide)."""


@dataclass(frozen=True)
class Supervisor:
    """It is sealed as a proposer is, since proposers read what it says."""

    agent: Worker
    ledger: Ledger
    work_copies: WorkCopies
    budget: Budget

    def direct(self, history: CampaignHistory, assignment: ProposalAssignment) -> Direction | None:
        """Ask for direction after a round with nothing accepted, once. `assignment` is that of the next round."""
        number = history.rounds
        last = [each for each in history.proposals if each.round == number]
        if not last or any(each.accepted for each in last) or number in history.directions:
            return None
        with self.work_copies.copy("supervisor") as copy:
            run_dir, told = assignment.enter(copy)
            parts = [_SUPERVISE.format(number=number), *map(self._work, last), "## What it will be told next"]
            brief = "\n\n".join([*parts, fenced("brief", told.rpartition("## Your reply")[0])])
            brief = self.work_copies.secrets.without_keys(brief)
            report = self.budget.take(self.agent, run_dir, brief, role="supervisor", number=number)
        spoken = "" if report.trouble or report.exit_code else report.last_words
        direction = Direction(number, clip(report.reply.notes or spoken, _BYTES), report.reply.conflict)
        self.ledger.write(history.id, DIRECTION, direction, key=str(number))
        history.directions[number] = direction
        return direction

    def _work(self, proposal: Candidate) -> str:
        assert proposal.attempt
        transcript = self.ledger.blob(proposal.attempt.transcript)[-_BYTES:].decode(errors="ignore")
        diff = clip(self.ledger.blob(proposal.diff).decode(), _BYTES)
        return "\n\n".join([f"## Proposal {proposal.name}", fenced("transcript", transcript), fenced("diff", diff)])
