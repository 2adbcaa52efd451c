"""The content verifier as the system under test. Its output is the verification of a case's page."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.values import as_text
from trueloop.evals.spec import template
from trueloop.evals.spec.content import ContentTarget
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.trial import Trial
from trueloop.verifier import Verifier
from trueloop.verifier.profile import read_profile
from trueloop.verifier.samples import recorded_in


@contextlib.asynccontextmanager
async def open_target(spec: ContentTarget, folder: Path) -> AsyncIterator[Target]:
    profile = read_profile(folder / spec.profile if spec.profile else None).with_default_votes(spec.votes)
    verifier = Verifier(profile.with_local_model(spec.local_model or (spec.judges and profile.settings.local_model)))
    async with verifier.panel() if spec.judges else contextlib.nullcontext() as panel:

        async def verify(trial: Trial) -> Any:
            try:
                page, source = template.fill([spec.page, spec.source], trial.values)
                recorded = recorded_in(trial.case.vars.get("recorded"), as_text(page))
                verification = await verifier.check(
                    verifier.read(as_text(page), source, trial.case.id), panel, recorded
                )
            except (InputError, template.Unfilled) as error:
                raise TargetFailure(str(error)) from None
            trial.usage += verification.usage
            for step in verification.trace:
                trial.step("reasoning", step.judge, output=step.reasoning)
            return {key: value for key, value in verification.to_json().items() if key != "trace"}

        yield verify
