"""python with_inspect.py AT_ONCE URL"""

import asyncio
import json
import sys

from inspect_ai import Task, eval_async
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from inspect_ai.util._display import init_display_type
from target import opened, rows


@solver
def calling(answer):
    async def solve(state, generate):
        state.output.completion = await answer(state.input_text)
        return state

    return solve


async def main(at_once, url):
    init_display_type("none")  # `eval_async` has no argument for it.
    samples = [Sample(id=row["id"], input=row["input"], target=row["expected"]) for row in rows()]
    async with opened(url) as answer:
        task = Task(dataset=samples, solver=calling(answer), scorer=match("exact", ignore_case=False))
        [log] = await eval_async(task, model="none", max_samples=int(at_once), log_dir="logs")
    print(json.dumps({"score": log.results.scores[0].metrics["accuracy"].value}))


asyncio.run(main(*sys.argv[1:]))
