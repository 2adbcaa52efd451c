"""`content` checks an output against its source."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.text import counted
from trueloop.core.values import as_text
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.spec import template
from trueloop.evals.spec.content import ContentCheck
from trueloop.evals.trial import Trial
from trueloop.verifier import Verification, Verifier
from trueloop.verifier.source import read_source

Verify = Callable[[str, Any], Awaitable[Verification]]
"""From a page and its source to their verification."""


@contextlib.asynccontextmanager
async def open_verifier(folder: Path, profile: str | None) -> AsyncIterator[Verify]:
    verifier = Verifier(folder / profile if profile else None)
    async with verifier.panel() as panel:
        yield lambda page, source: verifier.check(verifier.read(page, source), panel)


def make_scorer(check: ContentCheck, folder: Path, verify: Verify) -> Scorer:
    async def score(trial: Trial, output: Any) -> Grade:
        try:
            if check.source_file:
                source = read_source(folder / template.fill_text(check.source_file, trial.values))
            else:
                source = template.fill(check.source, trial.values)
            verification = await verify(as_text(output), source)
        except (InputError, template.Unfilled) as error:
            raise ScorerFailure(str(error)) from None
        for step in verification.trace:
            trial.step("reasoning", step.judge, output=step.reasoning)
        if verification.verdict == "unverified":
            gaps = verification.gaps
            raise ScorerFailure(f"unverified: {gaps[0]}", "\n".join(gaps), usage=verification.usage)
        found = verification.findings
        message = f"{counted(len(found), 'finding')}: {found[0].message}" if found else "nothing was found"
        detail = "\n".join([*(f"{each.kind}: {each.message}" for each in found), *verification.gaps])
        return Grade(float(not found), message, detail, {"findings": len(found)}, verification.usage)

    return score
