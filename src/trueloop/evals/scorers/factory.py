"""From a scorer's spec to the scorer. Every kind is named here once."""

import asyncio
import functools
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from typing import Any, TypeVar

from trueloop.core.extras import needs
from trueloop.evals.scorers import classes, custom, limits, matching, patterns, retrieval, tools
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Suite
from trueloop.evals.targets.filling import RunValues
from trueloop.evals.trial import Trial
from trueloop.evals.workers import matcher
from trueloop.evals.workers.pool import RUN_COMMAND, Workers, open_workers, reference_to
from trueloop.runtime import models

T = TypeVar("T")


def _todo(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    """Holds the place of a check that is still to be written, so that its case cannot pass without it."""
    raise ScorerFailure(f"it is still to be written: {spec.todo}")


_FUNCTIONS: dict[str, Callable[[ScorerSpec, Trial, Any], Grade]] = {
    "equals": matching.equals,
    "contains": matching.contains,
    "contains_any": matching.contains,
    "number": matching.number,
    "max_seconds": limits.max_seconds,
    "max_usd": limits.max_usd,
    "max_tokens": limits.max_tokens,
    "classify": classes.classify,
    "retrieval": retrieval.retrieval,
    "unchecked": lambda spec, trial, output: Grade(1.0, "it answered, and nothing was checked"),
    "todo": _todo,
}


class ScorerFactory:
    """Makes the scorers of one run. What they open stays open until `stack` is closed."""

    def __init__(self, suite: Suite, site: Site, secrets: RunSecrets, stack: AsyncExitStack) -> None:
        self._suite, self._secrets, self._stack = suite, secrets, stack
        # Scorers run beside the suite and outside the sandbox, wherever the system runs.
        self._site = Site(site.suite_folder, site.suite_folder, site.env)
        self._opened: dict[Hashable, Any] = {}
        self._opening = asyncio.Lock()

    async def make(self, spec: ScorerSpec) -> Scorer:
        """A wrong spec raises `InputError`. Heavy modules are imported here, so that only their users pay for them."""
        scorer, transform = await self._of_kind(spec), spec.transform
        return custom.transformed(transform, await self._workers(transform.python), scorer) if transform else scorer

    async def _of_kind(self, spec: ScorerSpec) -> Scorer:
        match spec.kind:
            case "tools":
                return tools.make_scorer(spec)
            case "regex":
                return patterns.regex_scorer(spec, await self._workers(reference_to(matcher.search)))
            case "json_schema":
                schema = patterns.schema_of(spec, self._site.folder)
                workers = await self._workers(reference_to(matcher.misfit)) if schema else None
                return patterns.schema_scorer(spec, schema, workers)
            case "python":
                return custom.function_scorer(spec, await self._workers(spec.value))
            case "command":
                return custom.command_scorer(spec, await self._workers(RUN_COMMAND))
            case "rubric":
                return await self._rubric(spec)
            case "similar":
                return await self._similar(spec)
            case "content":
                return await self._content(spec)
            case "findings":
                from trueloop.evals.scorers import findings

                return functools.partial(findings.findings, spec, self._suite)
            case _:
                return functools.partial(_FUNCTIONS[spec.kind], spec)

    async def _rubric(self, spec: ScorerSpec) -> Scorer:
        from trueloop.evals.scorers import rubric

        assert spec.rubric
        if model := spec.rubric.model:
            judge = rubric.model_judge(await self._client(model))
        else:
            agent, seconds = str(spec.rubric.agent), spec.seconds(self._suite.timeout)
            judge = await self._once(
                ("agent", agent, seconds),
                lambda: nullcontext(rubric.agent_judge(agent, seconds, self._suite, self._site)),
            )
        return rubric.make_scorer(spec.rubric, judge, self._secrets)

    async def _similar(self, spec: ScorerSpec) -> Scorer:
        with needs("models", "an embedding model"):
            from trueloop.evals.scorers import similarity
            from trueloop.runtime.models.embeddings import open_embedder

        assert spec.model
        model = self._with_env(spec.model)
        embedder = await self._once(("embedder", model.model_dump_json()), lambda: open_embedder(model))
        return similarity.make_scorer(spec, embedder, self._secrets)

    async def _content(self, spec: ScorerSpec) -> Scorer:
        from trueloop.evals.scorers import content

        assert spec.content
        check, folder = spec.content, self._site.folder
        verify = await self._once(("content", check.profile), lambda: content.open_verifier(folder, check.profile))
        return content.make_scorer(check, folder, verify)

    async def _client(self, model: models.Model) -> models.Client:
        return await self._once(("model", model.model_dump_json()), lambda: models.connect(self._with_env(model)))

    def _with_env(self, model: models.Model) -> models.Model:
        return RunValues(self._site.env, self._secrets).with_env(model)

    async def _workers(self, reference: str) -> Workers:
        return await self._once(("workers", reference), lambda: open_workers(reference, self._suite, self._site))

    async def _once(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Every case may bring scorers of its own, so clients and worker processes are shared among them."""
        async with self._opening:
            if key not in self._opened:
                self._opened[key] = await self._stack.enter_async_context(opener())
        opened: T = self._opened[key]
        return opened
