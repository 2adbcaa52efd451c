"""What the shared loop stores in the ledger, under the entry of whichever job runs it."""

from trueloop.agents.loop.attempt import PAID_ATTEMPT
from trueloop.agents.loop.budget import PAUSE, SPENDING
from trueloop.agents.loop.ending import CLOSE

STORED = (PAID_ATTEMPT, SPENDING, PAUSE, CLOSE)
