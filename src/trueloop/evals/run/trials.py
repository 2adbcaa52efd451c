"""One trial from start to end: the target under its time limit, then the scorers."""

import asyncio
import contextlib
import os
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from trueloop.core import stored
from trueloop.core.errors import BrokenEnvironment, InputError, TrueloopError
from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.core.secrets import MASK, is_word, secrets_in, spellings
from trueloop.core.text import clip, plain
from trueloop.evals.run.judgements import Judgements
from trueloop.evals.run.outcome import Hidden, TrialOutcome, TrialScore, measure, outcome_of
from trueloop.evals.run.scoring import ScorerSet
from trueloop.evals.scorers.factory import ScorerFactory
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.masking import replaced
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.targets.steps import Unmet
from trueloop.evals.targets.system import open_system
from trueloop.evals.trace import Reuse, Trace, target_usage
from trueloop.evals.trial import MADE_INPUT, File, Trial
from trueloop.runtime.process import shell
from trueloop.workcopy.git import ProjectSecrets
from trueloop.workcopy.sandbox import RunDir

LOAD_SECONDS = 600
_UNMET = "unmet"


class Attempts(Protocol):
    def attempt(self, case: Case, number: int, /) -> Awaitable[TrialOutcome]:
        """Up to the suite's `concurrency` at once. A failure of the target or of a scorer is an outcome."""


Opener = Callable[[SuiteVersion, Site], contextlib.AbstractAsyncContextManager[Attempts]]
"""Makes ready to carry out the trials of a suite's version: here, as `open_trials` does, or on other machines."""


class Trials:
    """Carries out trials. Nothing here knows of the ledger, so it can be opened on another machine."""

    def __init__(self, target: Target | None, scorers: ScorerSet, secrets: RunSecrets, timeout: float) -> None:
        """With no `target`, it can only rescore."""
        self._target, self._scorers, self._secrets, self._timeout = target, scorers, secrets, timeout

    async def attempt(self, case: Case, number: int) -> TrialOutcome:
        trial = Trial(case, number, os.urandom(16).hex())
        try:
            output = await self._output(trial)
            size = measure(output)
        except TargetFailure as failure:
            status, kind = (Status.FAILED, _UNMET) if isinstance(failure, Unmet) else (Status.ERROR, failure.kind)
            scored = TrialScore(status, 0.0, [Evidence("target", failure.message, failure.detail)], failure=kind)
            scored.metrics = await self._scorers.counts_without_output(trial)
            return self._outcome(trial, None, 0, scored)
        return self._outcome(trial, output, size, await self._scorers.judge(trial, output))

    async def rescore(self, case: Case, earlier: Result, files: list[File], reused_from: str = "") -> TrialOutcome:
        """Scores a stored trial again, from the output, steps and usage that the target left.

        A trial that is `reused_from` a run is marked so, and costs only what its judges do.
        """
        trace = stored.load(Trace, earlier.trace or {})
        steps = list(trace.steps[: trace.scoring_from - 1] if trace.scoring_from else trace.steps)
        if made := next((step for step in steps if (step.kind, step.name) == ("request", MADE_INPUT)), None):
            case = case.model_copy(update={"input": made.output})
        trial = Trial(case, earlier.trial, trace.id, target_usage(earlier), steps, files, earlier.seconds)
        if trace.failure:
            scored = TrialScore(earlier.status, 0.0, list(earlier.evidence), failure=trace.failure)
            scored.metrics = await self._scorers.counts_without_output(trial)
        elif MASK in repr(earlier.output):
            raise InputError(
                f"the output of case {case.id} held a secret, which was not stored, so a new score could be wrong; "
                "run `trueloop eval` again"
            )
        else:
            scored = await self._scorers.judge(trial, earlier.output)
        if reused_from:
            scored.reused, trial.usage = Reuse(reused_from, trial.usage), Usage(usd=0.0)
        return self._outcome(trial, earlier.output, measure(earlier.output), scored)

    async def _output(self, trial: Trial) -> Any:
        assert self._target
        seconds, began = self._timeout, time.monotonic()
        try:
            async with asyncio.timeout(seconds) as trial.limit:
                return await self._target(trial)
        except (TargetFailure, TrueloopError):
            raise
        except Exception as error:
            if trial.limit and trial.limit.expired():
                trial.seconds = seconds
                raise TargetFailure(f"no answer within {seconds:g} s", kind="timeout") from None
            raise TargetFailure(f"{type(error).__name__}: {error}", traceback.format_exc()) from None
        finally:
            trial.limit = None
            trial.seconds = trial.seconds or max(0.0, time.monotonic() - began - trial.waited)

    def _outcome(self, trial: Trial, output: Any, size: int, scored: TrialScore) -> TrialOutcome:
        return outcome_of(trial, output, size, scored, self._secrets.masks)


def load(command: str, run_dir: RunDir, env: Mapping[str, str], seconds: float, hidden: Hidden) -> None:
    """A suite's `improve.load`, which must succeed before any case runs."""
    done = run_dir.run(shell(command), env=env, timeout=seconds, merge=True)
    if done.code or done.timed_out:
        how = "did not end" if done.timed_out else f"exited with {done.code}"
        said = replaced(plain(done.stdout), [*spellings(secrets_in(env)), *hidden]).strip()
        raise BrokenEnvironment(f"improve.load {how}\n{clip(said, 1_000)}".strip())


def secrets_of(suite_version: SuiteVersion, folder: Path, env: Mapping[str, str]) -> list[str]:
    """What is masked in a run of the suite in `folder`. A weak password that the cases use as a word is left alone."""
    found = (*secrets_in(env), *ProjectSecrets(folder).all)
    kept = (secret for secret in found if not (is_word(secret) and suite_version.cases.mention(secret)))
    return [*suite_version.cases.masks.values.values(), *kept]


@contextlib.asynccontextmanager
async def open_trials(suite_version: SuiteVersion, site: Site, *, scorers_only: bool = False) -> AsyncIterator[Trials]:
    """The scorers come first: a mistake in one shows before a system is installed and started."""
    suite, secrets = suite_version.suite, RunSecrets(secrets_of(suite_version, site.suite_folder, site.env))
    async with contextlib.AsyncExitStack() as stack:
        scorers = ScorerSet(suite, ScorerFactory(suite, site, secrets, stack), Judgements(site, suite_version.judges))
        await scorers.prepare(suite_version.cases.own_scorers.values())
        target = None if scorers_only else await stack.enter_async_context(open_system(suite, site, secrets))
        yield Trials(target, scorers, secrets, suite.timeout)
