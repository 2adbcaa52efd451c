"""Having an agent turn a requirement into an analysis, failing tests and a contract, for a person to approve."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from trueloop.agents.loop.attempt import Attempt
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.engine import Assignment
from trueloop.contracts import detectors
from trueloop.contracts.gate import ContractTerms, runner_for
from trueloop.contracts.gate.assessment import result_of_check
from trueloop.contracts.loop.feedback import bullets, section
from trueloop.contracts.spec.contract import OF_ITS_TASK, Contract, Criterion
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.patterns import TEST_FILES, below, matching_files, may_define, names_test
from trueloop.core.results import Result, container_of, is_unloaded
from trueloop.core.text import clip, counted, decode, listed
from trueloop.experiments.scenario import Scenario
from trueloop.ledger import Ledger
from trueloop.runtime.render.wording import fenced
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import RunDir
from trueloop.workcopy.work_copies import WorkCopies

_ROUNDS = 3
_TOPICS = {
    "Scope": "scope|范围",
    "Modules and interfaces": "module|interface|模块|接口",
    "Main and failing paths": "path|flow|路径|流程",
    "Compatibility": "compatib|兼容",
}
# Any other key could widen what the checks may reach, which is for a person to do.
_DRAFTERS_KEYS = ("id", "task", "criteria", "no_touch", "max_new_files")
_BRIEF = """\
# Draft what "done" means

Another agent will build the requirement below, alone, and be judged by what you write now. A person approves it \
first. Write no product code: only these three things are kept. Paths are from the top of the repository.

1. `{analysis}`: a short system analysis, under these headings: {headings}. Say what you had to assume.
2. Tests of the required behaviour, beside the project's own and in their style. Each must pass for any right \
implementation, and those of new behaviour must fail today. Cover the failing paths too. A test that passes today is \
kept as a guard of what must not change. Where the requirement changes what an existing test expects, edit that test, \
and leave all others as strong as they are. They are run by: {checks}
3. `{contract}`, in which each criterion names the tests that prove it, as `FILE::NAME` or `NAME`. One that no test \
can prove names none, and is left to a person. Never write a test just to have one.

{example}

You may write one JSON object to the file `$TRUELOOP_REPLY`: `question`, if the requirement cannot be drafted \
without a person's decision; or `nothing_fails`, with the reason, if no honest test could fail today, as for a \
refactoring.

"""
_EXAMPLE = """\
id: short-name
task: |
  The requirement in full, with the names and signatures that the tests expect.
criteria:
  - text: A locked account gets 429
    tests: [test_locked_account]
  - text: The README explains the lock
"""


@dataclass(frozen=True)
class ContractDraft:
    """What one round of drafting came to."""

    snapshot: str
    contract: Contract | None = None
    analysis: str = ""
    tests: tuple[str, ...] = ()
    """The test files that are new or edited."""
    failing: tuple[Result, ...] = ()
    """The new and edited tests that fail today."""
    guards: tuple[str, ...] = ()
    """The new tests that pass today."""
    edited: tuple[str, ...] = ()
    """For each file whose old tests no longer expect all that they did, the first such place."""
    nothing_fails: str = ""
    """The agent's reason why no test could fail today."""
    dropped: tuple[str, ...] = ()
    """Product code, which was left out."""
    problems: tuple[str, ...] = ()
    question: str = ""
    """What a person has to decide before the requirement can be drafted."""


@dataclass(frozen=True)
class _Trial:
    """What a run of the drafted tests on today's code showed."""

    failing: tuple[Result, ...] = ()
    guards: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class DraftOrder:
    """What is to be drafted, and where it goes."""

    terms: ContractTerms
    """The project's own checks, if it has any, and the user's files."""
    requirement: str
    contract_path: str
    analysis_path: str
    infer: Callable[[str], Contract] | None = None
    """For a project with no tests yet: its checks, from a snapshot that has some."""


class Drafting:
    """A policy of the loop, which gives the drafter its problems back until there are none."""

    def __init__(self, ledger: Ledger, work_copies: WorkCopies, order: DraftOrder) -> None:
        self._ledger = ledger
        self._work_copies = work_copies
        self._store = work_copies.store
        self._order = order
        self._start = order.terms.snapshot
        self._runner = runner_for(ledger, work_copies, order.terms)
        self._results_at_start: Mapping[str, Result] | None = None
        self.rounds_played = 0
        self.latest = ContractDraft(self._start)
        """It is empty before the first round."""

    def ending(self) -> StopReason | None:
        if not self.rounds_played:
            return None
        if self.latest.question:
            return StopReason(LoopOutcome.CONFLICT, self.latest.question)
        if not self.latest.problems:
            return StopReason(LoopOutcome.DONE, _what_is_drafted(self.latest))
        if self.rounds_played >= _ROUNDS:
            return StopReason(LoopOutcome.OUT_OF_ROUNDS, "the draft still has problems")
        return None

    def assign(self, number: int) -> Assignment:
        snapshot = self.latest.snapshot

        def enter(copy: Copy) -> tuple[RunDir, str]:
            copy.move_to(snapshot, tags={"start": self._start})
            return self._runner.run_dir(copy, cache=False), self._brief()

        return Assignment(snapshot, enter, self._runner.ignore_rules)

    def judge(self, number: int, assignment: Assignment, attempts: Sequence[Attempt]) -> None:
        self.latest = self._draft_from(attempts[0])
        self.rounds_played = number

    def _draft_from(self, attempt: Attempt) -> ContractDraft:
        """Keep only the tests, the contract and the analysis, and find what is wrong with them."""
        known = self._order.terms.contract
        changed = [edit.path for edit in self._store.edits(self._start, attempt.snapshot)]
        documents = (self._order.contract_path, self._order.analysis_path)
        tests = [p for p in matching_files((*known.protect, *TEST_FILES), known.root, changed) if p not in documents]
        snapshot = self._store.graft(self._start, attempt.snapshot, (*tests, *documents))
        files = self._store.read(snapshot, documents)
        analysis = decode(files.get(self._order.analysis_path, b""))
        problems = list(self._analysis_problems(analysis))
        contract, trial = None, _Trial()
        nothing_fails = str(attempt.reply.get("nothing_fails") or "")
        try:
            contract, trial = self._try(self._contract(files, snapshot, tests), snapshot, tests)
            problems += trial.problems
            if not (trial.failing or nothing_fails):
                problems.append("no new or edited test fails today")
        except InputError as error:
            problems.append(str(error))
        if problems and attempt.failure:
            problems.append(attempt.failure)
        return ContractDraft(
            snapshot=snapshot,
            contract=contract,
            analysis=analysis,
            tests=tuple(tests),
            failing=trial.failing,
            guards=trial.guards,
            edited=tuple(self._weakenings(snapshot, tests)),
            nothing_fails="" if trial.failing else nothing_fails,
            dropped=tuple(path for path in changed if path not in (*tests, *documents)),
            problems=tuple(problems),
            question=attempt.conflict or attempt.question,
        )

    def _brief(self) -> str:
        order, last = self._order, self.latest
        checks = [f"`{check.run}`" for check in order.terms.contract.checks.values()]
        text = _BRIEF.format(
            analysis=order.analysis_path,
            contract=order.contract_path,
            headings=", ".join(_TOPICS),
            checks="the language's usual runner" if order.infer else listed(checks),
            example=fenced(_EXAMPLE, "yaml"),
        )
        dropped = [f"This was not kept, as it is no test: {listed(last.dropped)}"] if last.dropped else []
        problems = bullets([*last.problems, *dropped], 8_000)
        return text + section("Requirement", order.requirement) + section("Problems with your draft so far", problems)

    def _analysis_problems(self, analysis: str) -> Iterator[str]:
        if not analysis.strip():
            yield f"{self._order.analysis_path} was not written"
        elif missing := [topic for topic, words in _TOPICS.items() if not re.search(words, analysis, re.IGNORECASE)]:
            yield f"{self._order.analysis_path} says nothing under: {listed(missing)}"

    def _weakenings(self, snapshot: str, tests: Sequence[str]) -> Iterator[str]:
        edits = [edit for edit in self._store.edits(self._start, snapshot) if edit.before and edit.path in tests]
        for change in self._store.changes(edits):
            if reason := detectors.weakening(change):
                yield f"{reason.place}: {reason.message}"

    def _contract(self, files: Mapping[str, bytes], snapshot: str, tests: Sequence[str]) -> Contract:
        if self._order.contract_path not in files:
            raise InputError(f"{self._order.contract_path} was not written")
        written = specs.parse(files[self._order.contract_path], self._order.contract_path)
        written = written if isinstance(written, dict) else {}
        known = self._order.infer(snapshot) if self._order.infer else self._order.terms.contract
        uncovered = sorted(set(tests).difference(matching_files(known.protect, known.root, tests)))
        document = {
            **known.model_dump(exclude_defaults=True, exclude=set(OF_ITS_TASK)),
            "task": self._order.requirement,
            "analysis": next(iter(below(known.root, [self._order.analysis_path])), None),
            "protect": [*known.protect, *(f"/{path}" for path in below(known.root, uncovered))],
            **{key: written[key] for key in _DRAFTERS_KEYS if written.get(key) is not None},
        }
        return specs.validate(Contract, document, self._order.contract_path)

    def _try(self, contract: Contract, snapshot: str, tests: Sequence[str]) -> tuple[Contract, _Trial]:
        """Run the tests on today's code. The contract comes back with old failures excused."""
        if self._results_at_start is None:
            self._results_at_start = {} if self._order.infer else self._run(contract, self._start)
        before, now = self._results_at_start, self._run(contract, snapshot)
        new = [r for case, r in now.items() if case not in before or (r.red and before[case].passed)]
        failing = [result for result in new if result.red]
        guards = tuple(result.case for result in new if result.passed and result.case != result.family)
        problems = [] if contract.criteria else [f"{self._order.contract_path} has no criteria"]
        unseen = any(is_unloaded(result.case) or result.case == result.family for result in failing)
        sources = self._store.read(snapshot, tests) if unseen else {}
        problems += filter(None, (_unnamed(criterion, now, sources) for criterion in contract.criteria))
        named = [pattern for criterion in contract.criteria for pattern in criterion.tests]
        unrelated = [
            container_of(case) if is_unloaded(case) else case
            for case, result in before.items()
            if result.red
            and case != result.family
            and not any(names_test(p, case) for p in (*named, *contract.known_failing))
        ]
        contract = contract.model_copy(update={"known_failing": (*contract.known_failing, *unrelated)})
        return contract, _Trial(tuple(failing), guards, tuple(problems))

    def _run(self, contract: Contract, snapshot: str) -> dict[str, Result]:
        terms = replace(self._order.terms, contract=contract, snapshot=snapshot)
        outcome = runner_for(self._ledger, self._work_copies, terms).run(Scenario(snapshot, contract.checks))
        if setup := outcome.failed_setup:
            raise InputError(f"setup failed: {clip(setup.excerpt, 1_000)}")
        results = (
            r for run in outcome.checks for r in run.tests or [result_of_check(run, "" if run.succeeded else "failed")]
        )
        return {result.case: result for result in results}


def _what_is_drafted(draft: ContractDraft) -> str:
    if not draft.failing:
        return f"no test fails today, and the agent says why: {draft.nothing_fails}"
    return f"{counted(len(draft.failing), 'test')} {'fails' if len(draft.failing) == 1 else 'fail'} today"


def _unnamed(criterion: Criterion, results: Mapping[str, Result], sources: Mapping[str, bytes]) -> str | None:
    """The complaint, if the criterion names a test that is not there. `sources` are tests that may not load yet."""
    for pattern in criterion.tests:
        written = any(may_define(pattern, path, text) for path, text in sources.items())
        if not written and not any(names_test(pattern, case) for case in results):
            return f"criterion '{criterion.text}' names '{pattern}', and there is no such test"
    return None
