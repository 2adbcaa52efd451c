"""What loops, conversations, plans and drafts store in the ledger. `gate/records.py` has the gate's own."""

from trueloop.contracts.loop import draft_history, history, plan_history
from trueloop.contracts.loop.policy import ADVICE
from trueloop.contracts.reports.changes import PUSHED_DIFF

STORED = (
    history.LOOP,
    history.CONVERSATION,
    history.START_RUN,
    history.ROUND_RUN,
    history.ARMING,
    history.LOOP_START,
    history.LOOP_LIMITS,
    history.ROUND,
    history.LESSONS,
    history.ACCEPTED,
    history.REJECTED,
    history.ANSWERED,
    history.WAIVED,
    ADVICE,
    PUSHED_DIFF,
    plan_history.PLAN,
    plan_history.PLAN_FILES,
    plan_history.PLAN_LIMITS,
    plan_history.FEATURE_TITLES,
    plan_history.FEATURE_STATUS,
    plan_history.PLAN_TIP,
    draft_history.DRAFT,
    draft_history.DRAFT_SUMMARY,
    draft_history.FILES_WRITTEN,
)
