"""The phrases that every rendering of a loop or a plan shares."""

import shlex

from trueloop.agents.loop.ending import Decided
from trueloop.contracts.loop.history import CONVERSATION, is_task
from trueloop.contracts.reports.loop import Handoff, LoopReport, PlanReport, RoundReport
from trueloop.core.text import listed
from trueloop.runtime.render.wording import cost, duration, exit_words

AGENT_SAYS = "In the agent's own words, which nothing has checked"


def agent_failed(round_: RoundReport) -> bool:
    """Whether the agent's process failed. One that was cut off has an exit code too, which says nothing."""
    return bool(round_.exit_code) and not round_.timed_out


def agent_words(round_: RoundReport) -> str:
    return exit_words(round_.exit_code if agent_failed(round_) else 0, round_.said)


def figures(report: Handoff) -> list[tuple[str, str]]:
    """The main numbers, each with its label."""
    shown: dict[str, str | None] = {}
    if isinstance(report, LoopReport):
        shown["Passing"] = f"{report.best.passing} of {report.best.total}" if report.best else None
        shown["Rounds"] = str(len(report.rounds))
    shown |= {"Time": duration(report.seconds), "Cost": cost(report.usage), "Branch": report.branch}
    return [(name, value) for name, value in shown.items() if value]


def decisions(report: LoopReport | PlanReport) -> list[str]:
    """What people have said and decided, other than waivers, which are among a verdict's notes."""
    lines = (
        [f"{each.by} told the agent: {each.text}" for each in report.answers] if isinstance(report, LoopReport) else []
    )
    lines += [f"{each.by} {'dropped it' if each.dropped else 'sent it back'}: {each.why}" for each in report.rejections]
    if report.accepted:
        forced = ", with --force" if report.accepted.forced else ""
        lines.append(f"{report.accepted.by} merged it as {report.accepted.commit[:12]}{forced}")
    return lines


def next_steps(report: LoopReport | PlanReport) -> list[str]:
    """What the person has to do or decide.

    A command begins its line where it can, so that a narrow terminal does not break it in two.
    """
    named = listed([f"`{each}`" for each in report.dependencies], 20)
    adds = [f"The work adds or changes these dependencies, so read them before you install them: {named}."]
    return [*(adds if report.dependencies and not report.accepted else []), *_steps(report)]


def _steps(report: LoopReport | PlanReport) -> list[str]:
    if report.accepted:
        return [] if report.outcome == "done" else [f"`{_resume(report)}` goes on with what is not done."]
    if report.state == Decided.DROPPED:
        return [f"`git branch -D {report.branch}` deletes its work."] if report.branch else []
    if report.state == Decided.SENT_BACK:
        return [f"`{_resume(report)}` goes on from the work, with your reason in the brief."]
    if report.kind == CONVERSATION.name:
        return [] if report.state == "done" else ["The work is not done. `trueloop check` judges it as it is now."]
    if report.state == "running":
        return [f"`trueloop wait {report.id}` blocks until it ends."]
    if report.state == "done" and report.branch:
        merge = f"`trueloop accept {report.id}` merges it."
        send_back = [_send_back(report)] if isinstance(report, LoopReport) else []
        return [_see_diff(report), merge, *send_back, *_unsaved_work(report)]
    if report.state == "done":
        return ["Nothing: its work is on the branch of its plan."]
    return _after_unfinished_plan(report) if isinstance(report, PlanReport) else _after_unfinished_loop(report)


def _after_unfinished_plan(report: PlanReport) -> list[str]:
    merge = [_see_diff(report), f"`trueloop accept {report.id}` merges the features that are done."]
    return [
        *(merge if report.branch else []),
        *_unsaved_work(report),
        "`trueloop show RECORD` says more of a feature.",
        f"`{_resume(report)}` goes on, once you have amended what is wrong.",
    ]


def _after_unfinished_loop(report: LoopReport) -> list[str]:
    resume, contract = _resume(report), _contract_file(report)
    doubts = [reason.id for reason in report.best.reasons if reason.doubt] if report.best else []
    waive = f"`trueloop waive {doubts[0] if len(doubts) == 1 else 'DOUBT'} --why TEXT`"
    freeze = _command("freeze", contract, "--again")
    and_freeze = "" if "#" in contract else f", and run `{freeze}`"  # A plan freezes its features itself.
    stuck = [
        f"`{resume}` goes on, with any agent, and `--supervisor AGENT` adds direction.",
        f"`trueloop show {report.id} ROUND` has a round's brief, transcript and diff.",
    ]
    tests_may_be_wrong = [f"Decide whether the failing tests are right. If not, amend them{and_freeze}."]
    steps = {
        "review": [
            f"Read each doubt. {waive} overrules one, on the record.",
            _see_diff(report),
            f"`trueloop accept {report.id}` merges it once each doubt is waived, or with --force.",
            _send_back(report),
            *_unsaved_work(report),
        ],
        "conflict": [
            f"Amend what is in conflict{and_freeze}.",
            f"`{resume}` then judges each round again, and goes on from the best.",
        ],
        "question": [f"`{resume} --answer TEXT` goes on, with your answer in the brief."],
        "stalled": [*(tests_may_be_wrong if report.best and report.best.failing else []), *stuck],
        "oscillating": ["Decide whether those tests can all hold at once.", *stuck],
        "out_of_rounds": [f"`{resume} --rounds N` goes on, with a higher limit."],
        "out_of_time": [f"`{resume} --minutes N` goes on, with a higher limit."],
        "out_of_budget": [f"`{resume} --usd N` goes on, with a higher limit."],
    }
    return steps.get(report.state, [f"`{resume}` goes on from the last finished round."])


def _contract_file(report: Handoff) -> str:
    """What a command has to name. A task in words goes by its loop's id, and a feature by `PLAN#ID`."""
    if is_task(report.subject):
        return report.id
    return "" if report.subject == "trueloop.yaml" else report.subject


def _command(name: str, file: str, options: str) -> str:
    return f"trueloop {name} {shlex.quote(file)} {options}" if file else f"trueloop {name} {options}"


def _resume(report: Handoff) -> str:
    return _command("loop", _contract_file(report).partition("#")[0], "--resume --agent AGENT")


def _send_back(report: Handoff) -> str:
    return f"`trueloop reject {report.id} --why TEXT` sends it back."


def _see_diff(report: Handoff) -> str:
    return f"`git diff HEAD...{report.branch}` shows the work."


def _unsaved_work(report: Handoff) -> list[str]:
    def named(paths: tuple[str, ...]) -> str:
        return listed([f"`{path}`" for path in paths], 20)

    lines = []
    if report.left_out:
        lines.append(
            f"The edit of {named(report.left_out)} is not on the branch, since it is bound up with your unsaved work "
            "or a key. `accept` makes it in your files, uncommitted."
        )
    if report.needs_unsaved:
        lines.append(
            f"The branch passes only with your unsaved work in {named(report.needs_unsaved)}. Commit that too."
        )
    return lines
