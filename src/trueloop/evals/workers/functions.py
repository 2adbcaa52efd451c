"""Calling one of the user's functions with one value, and with whatever else it asks for by name."""

from collections.abc import Collection
from typing import Any

from trueloop.evals.trial import Trial
from trueloop.evals.workers.channel import WorkerReply
from trueloop.evals.workers.pool import Workers


async def call_function(
    workers: Workers, trial: Trial, value: Any, options: Any, unseen_vars: Collection[str] = ()
) -> WorkerReply:
    """Its first parameter gets the value, whatever it is called."""
    offered = {"input": trial.case.input, **({} if options is None else {"options": options})}
    named = {name: offered[name] for name in list(workers.parameters)[1:] if name in offered}
    return await workers.call(trial, [value], named, unseen_vars=unseen_vars)
