"""python with_pydantic_evals.py AT_ONCE URL"""

import asyncio
import json
import sys
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
from pydantic_evals.reporting import EvaluationReportAdapter
from target import opened, rows


async def main(at_once, url):
    cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in rows()]
    dataset = Dataset(name="upper", cases=cases, evaluators=[EqualsExpected()])
    async with opened(url) as answer:
        report = await dataset.evaluate(answer, max_concurrency=int(at_once), progress=False)
    Path("results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
    print(json.dumps({"score": report.averages().assertions}))


asyncio.run(main(*sys.argv[1:]))
