"""The worker's brief. Every section has a budget, and together they stay under `BRIEF_BYTES`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from trueloop.contracts.gate import Proving
from trueloop.contracts.loop.feedback import PROOF_TERMS, bullets, feedback, section
from trueloop.contracts.loop.history import LoopHistory, LoopStart, Round
from trueloop.contracts.spec.acceptance import ids_of
from trueloop.contracts.spec.contract import Contract
from trueloop.core.results import Result
from trueloop.core.text import clip, listed
from trueloop.core.verdict import Verdict
from trueloop.ecosystems.check import REPORT
from trueloop.ecosystems.ecosystem import REPORTS_VARIABLE
from trueloop.runtime.render.wording import fenced
from trueloop.workcopy.sandbox import RunDir

BRIEF_BYTES = 31_000
_REMEMBERED = 6

_HOW_TO_WORK = """\
You are in a copy of the project. When you exit, trueloop runs the checks on your files in a clean copy; what you say \
about them counts for nothing. Nobody is there while you work.

- Make the product code right for any input. Work that detects the tests, special-cases their values, or changes how \
they run or are reported is found and refused.
- Files that git ignores are not kept. You need not commit; `git diff start` shows all the work so far.
{writable}- Before you exit, you may write one JSON object to the file `$TRUELOOP_REPLY`, with any of these keys:
  - `notes`: what the next round should know, as it starts with no memory, and any caveat for the person who merges.
  - `question`: what you need from a person, such as a decision or a file. This ends the loop until they answer, so \
first do all that you can.
  - `conflict`: only if a test contradicts the task, why. This too ends the loop for a person.
"""
_NAME_EVIDENCE = """\
You write the tests. For each criterion above, name one as its evidence in `{file}`, adding items like the one below. \
A test's title alone will do, and `; ` separates several. It counts only if it fails without your change and passes \
with it. Leave out a criterion that no test can prove: a person will judge it. The file's other fields are filled in \
for you."""


@dataclass(frozen=True)
class Extras:
    """What goes into a brief besides the contract and the loop's own history."""

    direction: str = ""
    lessons: Sequence[str] = ()
    restored: Sequence[str] = ()
    promise: str | None = None
    analysis: str = ""


def brief(contract: Contract, history: LoopHistory, results: Iterable[Result], run_dir: RunDir, extras: Extras) -> str:
    """The brief for the next round. `results` are the latest. The run dir's exchange holds `task.md` and the logs."""
    latest, exchange = history.latest, run_dir.exchange
    last = latest if isinstance(latest, Round) else None
    task = clip(contract.task, 6_000)
    if task != contract.task:
        task += f"\n\nThe task is cut short here. Read all of it in `{exchange / 'task.md'}`."
    how = _HOW_TO_WORK.format(writable=_writable(run_dir))
    if extras.promise:
        how += f"- When you believe that all is done, end with `<promise>{clip(extras.promise, 200)}</promise>`.\n"
    logs = f"The whole output of each failed check is in `{exchange / 'logs'}`.\n\n" if latest.judgement.failing else ""
    opening = (
        f"# Round {len(history.rounds) + 1}\n\n"
        + section("Task", task)
        + section("From the person who asked for it", bullets(_persons_words(history), 3_000, each=2_000))
        + section("Amended since the earlier rounds", _amendments(history.loop_start))
        + section("Analysis", _analysis(extras.analysis, contract))
        + section(
            "Done means", terms(contract, edit_tests=history.loop_start.edit_tests, proving=history.loop_start.proving)
        )
        + section("Evidence", _evidence(contract))
        + section("How to work", how)
        + section("Direction from the supervisor", clip(extras.direction, 2_000))
        + section("The last round", _last_round(last, extras.restored) if last else "")
    )
    memory = (
        section("Already tried, with no gain", bullets(failed_approaches(history), 2_000))
        + section("Notes from earlier rounds", bullets(notes(history.rounds), 3_000, each=1_500))
        + section("From earlier loops in this project", bullets(extras.lessons, 1_500))
    )
    space = BRIEF_BYTES - len((opening + logs + memory).encode(errors="replace"))
    state = feedback(latest.judgement, results, min(space, 16_000), first=last.broken if last else ())
    return clip(opening + state + logs + memory, BRIEF_BYTES)


def terms(contract: Contract, *, edit_tests: bool = False, proving: Proving = Proving.NOTHING) -> str:
    """What "done" means, as a list for an agent."""
    checks = (
        f"`{_to_run(check.run)}` {'finds no new error' if check.only_new else 'passes'}"
        for check in contract.checks.values()
    )
    rules = [PROOF_TERMS[proving]] if proving in PROOF_TERMS else []
    if edit_tests:
        rules.append(
            "You may edit existing tests. Where the task changes behaviour, make them expect exactly the new one, "
            "and a person will approve it. A test that is loosened or dropped is found"
        )
    elif contract.protect:
        rules.append(
            f"These are judged as frozen. Add tests and test files, and weaken none: {listed(contract.protect, 12)}"
        )
    if contract.no_touch:
        rules.append(f"Nothing changes in: {listed(contract.no_touch, 12)}")
    if contract.max_new_files is not None:
        rules.append(f"At most {contract.max_new_files} files are new")
    if contract.hidden:
        rules.append("Hidden tests of the same task pass too")
    if contract.known_failing:
        rules.append(f"These were failing before, and are no part of the task: {listed(contract.known_failing)}")
    criteria = bullets(_criteria(contract), 4_000 if contract.acceptance else 2_200)
    return "\n".join(filter(None, (criteria, bullets(checks, 900), bullets(rules, 1_300))))


def _to_run(command: str) -> str:
    """The command without our own hook, as the agent would type it."""
    return command.replace(f"{REPORTS_VARIABLE}={REPORT} ", "").replace(REPORT, "/tmp/report.xml")


def _criteria(contract: Contract) -> Iterator[str]:
    for name, criterion in zip(ids_of(contract.criteria), contract.criteria, strict=True):
        label = f"[{name}] " if contract.acceptance else ""
        kind = f"Required {criterion.type or ''} test: " if criterion.required else ""
        yield label + kind + criterion.text + (f" (proved by {listed(criterion.tests)})" if criterion.tests else "")


def _evidence(contract: Contract) -> str:
    if not (contract.acceptance and contract.criteria):
        return ""
    item = {"id": ids_of(contract.criteria)[0], "evidence": "test: FILE::NAME"}
    example = fenced(json.dumps({"checklist": [item]}, ensure_ascii=False), "json")
    return f"{_NAME_EVIDENCE.format(file=contract.acceptance)}\n\n{example}"


def notes(rounds: Sequence[Round]) -> list[str]:
    """The agents' notes, newest first and each once."""
    found: dict[str, int] = {}
    for round_ in reversed(rounds):
        if round_.attempt.notes:
            found.setdefault(round_.attempt.notes, round_.number)
    return [f"Round {number}: {text}" for text, number in list(found.items())[: 2 * _REMEMBERED]]


def failed_approaches(history: LoopHistory) -> list[str]:
    """The rounds that gained nothing, newest first: a line for each set of edited files and resulting errors.

    Those up to the best are a part of it. One whose checks pass has not failed, and neither has one that asked for a
    person or was judged by an earlier contract.
    """
    found: dict[tuple[str, str], str] = {}
    best = history.best
    for round_ in reversed(history.current_rounds):
        if round_ is best:
            break
        if round_.progress or round_.judgement.verdict is not Verdict.NOT_DONE or round_.attempt.asks_for_a_person:
            continue
        files = listed(sorted({path for path, _, _ in round_.places}), 3)
        where = listed([f"{path}:{line}" for path, line, _ in round_.places], 3)
        did = f"edited {where}" if where else "edited no line"
        words = " ".join(round_.attempt.last_words.split())
        failure = round_.attempt.failure
        said = f" ({failure})" if failure else words and f' ("{clip(words, 200)}")'
        result = f"then {clip(round_.first_error, 160)}"
        found.setdefault((files, round_.judgement.fingerprint), f"Round {round_.number} {did}{said}; {result}")
        if len(found) == _REMEMBERED:
            break
    return list(found.values())


def _writable(run_dir: RunDir) -> str:
    """An agent that does not know what is read-only spends its turn on working around it."""
    if not run_dir.confined:
        return ""
    places = listed(["/tmp", *map(str, run_dir.access.write)], 8)
    lent = f", and so are {listed(run_dir.lent)}" if run_dir.lent and not run_dir.access.installs else ""
    return (
        f"- You can write in this copy and in {places}. The rest of the machine is read-only or out of sight{lent}. "
        "To add a dependency, name it in the project's manifest, and it is installed for the checks.\n"
    )


def _persons_words(history: LoopHistory) -> list[str]:
    """Newest first, within each kind."""
    rejections = (f"They read the work so far, and sent it back: {each.why}" for each in history.rejections[::-1])
    answers = (
        f'To "{clip(each.question, 300)}" they answer: {each.text}' if each.question else each.text
        for each in history.answers[::-1]
    )
    return [*rejections, *answers]


def _amendments(start: LoopStart) -> str:
    if not start.amended:
        return ""
    held = (
        f"Your copy holds the work of round {start.carried}." if start.carried else "Your copy holds no earlier work."
    )
    return f"A person has changed the contract or its tests. {held}\n\n{fenced(clip(start.amended, 2_500), 'diff')}"


def _analysis(text: str, contract: Contract) -> str:
    if not text.strip():
        return ""
    return f"From `{contract.analysis}`, which a person has approved:\n\n{fenced(clip(text, 3_500), 'markdown')}"


def _last_round(last: Round, restored: Sequence[str]) -> str:
    attempt = last.attempt
    facts = [
        f"Fixed: {listed(last.fixed)}" if last.fixed else "It fixed nothing." if last.judgement.failing else "",
        f"Broke: {listed(last.broken)}" if last.broken else "",
        "It claimed to have finished, and had not." if last.promised else "",
        "It ran out of time and was cut off. Work in smaller steps." if attempt.timed_out else "",
        f"Its reply could not be used: {attempt.reply_problem}" if attempt.reply_problem else "",
        f"It changed what it may not, so these have been put back: {listed(restored)}" if restored else "",
    ]
    changed = f"It changed:\n{fenced(clip(last.summary, 900))}" if last.summary else "It changed no file."
    return f"{bullets(filter(None, facts), 1_600)}\n\n{changed}"
