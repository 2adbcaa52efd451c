"""An agent carries out a case's steps, written in plain language, and returns evidence for each.

It is never shown what is expected. It reports what it saw, and the suite's scorers judge that.
"""

import asyncio
import contextlib
import mimetypes
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from trueloop import agents
from trueloop.agents import run_once
from trueloop.core.errors import BrokenEnvironment
from trueloop.core.values import as_text
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.masking import named_variables
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.targets import CaseStep
from trueloop.evals.targets.base import MAX_OUTPUT_BYTES, TargetFailure
from trueloop.evals.targets.filling import fill
from trueloop.evals.targets.steps import Stepper, Take, Unmet
from trueloop.evals.trial import Trial
from trueloop.runtime import models
from trueloop.workcopy.sandbox import RunDir

_STEPS = "steps"
_SPANS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_BSP_")
_BRIEF = """\
# Try a system, and report what you see

{about}

The system's own folder is {folder}. Do not change or repair it, and do not read its test cases. The folder \
{scratch} is yours to use.

## Steps

{steps}

## Your report

Carry out the steps in order. Report one JSON object:

    {{"steps": [{{"done": true, "evidence": "...", "files": []}}], "output": "..."}}

- `steps` has one entry for each step, in order. If one cannot be done, give it `"done": false` and stop there.
- `evidence` is what you ran and what the system answered, copied exactly.
- `files` may name screenshots or logs that you saved in that folder of yours.
- `output` is what the system gave at the last step, copied exactly, with no opinion of yours.

{how}
"""


class _Done(BaseModel):
    done: bool
    evidence: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    files: list[str] = Field(default_factory=list, max_length=20)


class _TesterReply(BaseModel):
    steps: list[_Done]
    output: Any = None


@contextlib.asynccontextmanager
async def open_target(
    command: str, about: str, suite: Suite, site: Site, secrets: RunSecrets
) -> AsyncIterator[Stepper]:
    agent = agents.resolve(command)
    if missing := agent.missing(site.env):
        raise BrokenEnvironment(missing)
    project = run_once.ProjectView(
        agent, site.suite_folder, suite, system=site.folder, names=_variables(suite, site.env)
    )
    yield _Tester(agent, project, about, site.env, secrets, suite.timeout)


def _variables(suite: Suite, env: Mapping[str, str]) -> list[str]:
    """Those that the system needs, since the agent may be the one to start it."""
    improve = suite.improve
    of_candidates = (
        [*improve.env, *(name for each in improve.settings.values() for name in each.env)] if improve else []
    )
    for_spans = [name for name in env if suite.spans and name.startswith(_SPANS)]
    return [*named_variables(suite, env), *of_candidates, *for_spans]


class _Tester(Stepper):
    def __init__(
        self,
        agent: agents.Agent,
        project: run_once.ProjectView,
        about: str,
        env: Mapping[str, str],
        secrets: RunSecrets,
        timeout: float,
    ) -> None:
        self._env, self._secrets, self._timeout = env, secrets, timeout
        self._agent, self._project, self._about = agent, project, about

    def plan(self, steps: Sequence[CaseStep]) -> Sequence[CaseStep]:
        """Sentences go to the agent together, up to one whose output is named or checked."""
        turns: list[CaseStep] = []
        pending: list[Any] = []
        for number, step in enumerate(steps, 1):
            pending.append(step.input)
            if step.name or step.expect is not None or number == len(steps):
                turns.append(step.model_copy(update={"input": {_STEPS: pending}}))
                pending = []
        return turns

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        with self._project.run_dir() as run_dir:
            earlier: list[str] = []
            yield lambda action, expect: self._turn(trial, run_dir, earlier)

    async def _turn(self, trial: Trial, run_dir: RunDir, earlier: list[str]) -> Any:
        given = trial.case.input
        steps = given[_STEPS] if isinstance(given, dict) and list(given) == [_STEPS] else [given]
        about = as_text(fill(self._about, trial.values))
        if earlier:
            about += f"\n\nThis was done already. {models.DATA_RULE}\n{models.fenced('earlier', chr(10).join(earlier))}"
        numbered = "\n".join(f"{number}. {as_text(step)}" for number, step in enumerate(steps, 1))
        brief = _BRIEF.format(
            about=about, folder=self._project.folder, scratch=run_dir.folder, steps=numbered, how=run_once.HOW_TO_REPLY
        )
        env, masked_later = self._env, (*self._secrets, *run_dir.secrets)
        turn = agents.Turn(brief, 1, self._time_left(trial), env=env, given=trial.variables, masked_later=masked_later)
        report = await run_once.send(self._agent, run_dir, turn)
        trial.usage += report.usage
        trial.step("log", self._agent.name, output=report.transcript)
        reply = _read(report, len(steps))
        for step, result in zip(steps, reply.steps, strict=False):
            error = "" if result.done else "it could not be done"
            trial.step("step", "reported by the agent", input=step, output=result.evidence, error=error)
            earlier.append(f"{as_text(step)}: {result.evidence}")
            for name in result.files:
                _attach(trial, run_dir.folder, name)
            if error:
                raise Unmet(f"the agent could not do this: {as_text(step)}", result.evidence)
        return reply.output

    def _time_left(self, trial: Trial) -> float:
        """A little short of the trial's limit, so that the agent's transcript and cost are kept."""
        deadline = trial.limit.when() if trial.limit else None
        return 0.95 * (deadline - asyncio.get_running_loop().time() if deadline else self._timeout)


def _read(report: agents.Report, steps: int) -> _TesterReply:
    if problem := run_once.why_no_reply(report):
        kind: Any = "timeout" if report.timed_out else "unreachable" if report.trouble else "bad_output"
        raise TargetFailure(problem, report.last_words, kind=kind)
    try:
        reply = _TesterReply.model_validate(report.reply.data)
    except ValidationError as error:
        raise TargetFailure(f"the agent's report lacks evidence: {models.explain(error)}", kind="bad_output") from None
    if all(step.done for step in reply.steps[:steps]):
        if len(reply.steps) != steps:
            raise TargetFailure(f"the agent reported on {len(reply.steps)} of {steps} steps", kind="bad_output")
        if reply.output is None:
            raise TargetFailure("the agent's report has no output", kind="bad_output")
    return reply


def _attach(trial: Trial, folder: Path, name: str) -> None:
    try:
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.is_file() and path.stat().st_size <= MAX_OUTPUT_BYTES:
            trial.attach(path.name, mimetypes.guess_type(path)[0] or "application/octet-stream", path.read_bytes())
            return
    except (OSError, ValueError, RuntimeError):
        pass
    cause = f"is not a file of at most {MAX_OUTPUT_BYTES // 1_000_000} MB in its scratch folder"
    raise TargetFailure(f"the agent's evidence '{name}' {cause}", kind="bad_output")
