"""The server under load and at size, on SQLite and on PostgreSQL.

    python benchmarks/server.py [--results 1000000] [--database sqlite]

1. Fifty clients submit at once, each report twice. The server is killed, and the ledger must hold each exactly once.
2. Lists and a run's first page are timed on two servers side by side, one with 10,000 results and one with a million.
   Half of the results are in one run, and half in reports of ten cases.

It exits 1 if anything was lost or a ratio is over 2.
"""

import argparse
import contextlib
import dataclasses
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trueloop.core.results import Evidence, Result, Status
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.spec.masking import Masks
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import Cases, SuiteVersion
from trueloop.evals.usecases import runs, stored_suites

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import postgres
from support.team import serving

CLIENTS, REPORTS_EACH, CASES_EACH = 50, 10, 10
SMALL, TASKS, TIMINGS, FAILURES = 10_000, 20, 41, 60
CASES = [{"caseId": f"c{n}", "title": f"Case {n}", "expected": "It works"} for n in range(CASES_EACH)]


def report(version):
    return {"version": version, "cases": [{"caseId": c["caseId"], "score": 7, "evidence": version} for c in CASES]}


def crowd(folder, database):
    with serving(folder, database) as server:
        team = server.workspace()
        task, clients = team.agent.task(CASES), [team.member("agent") for _ in range(CLIENTS)]

        def submit(client):
            versions = [f"{client.key_id}-{n}" for n in range(REPORTS_EACH)]
            return {(client.post(f"{task}/reports", report(version))["id"], version) for version in versions * 2}

        began = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as pool:
            acknowledged = set().union(*pool.map(submit, clients))
        seconds = time.monotonic() - began
        server.process.kill()
        ledger = server.home.ledger.within(team.name)
        kept = ledger.entries(kind="run")
        whole = {(e.id, e.data["label"]) for e in kept if ledger.extent(e.id) == (1, CASES_EACH)}
    sent = CLIENTS * REPORTS_EACH
    print(f"  {sent} reports, each twice, in {seconds:.0f} s: {len(kept)} kept, {len(acknowledged - whole)} lost")
    return whole == acknowledged and len(kept) == len(whole) == sent


def fill(server, size):
    """One report of each task goes through the API, and is then copied in the ledger. Gives the addresses to time."""
    team = server.workspace("bench")
    ledger = server.home.ledger.within(team.name)
    for _ in range(TASKS):
        task = team.agent.task(CASES)
        first = ledger.entry(team.agent.post(f"{task}/reports", report("v1"))["id"])
        results, events = list(ledger.results(first.id)), ledger.events(first.id)
        copies = [dataclasses.replace(first, id=f"{first.id}{n:x}") for n in range(1, size // 2 // CASES_EACH // TASKS)]
        with ledger.atomically("fill"):
            ledger.add(copies)
            for entry in copies:
                ledger.record(entry.id, results)
                ledger.extend(entry.id, events)
    run = large_run(server.home.within(team.name), size // 2)
    return team.viewer, {
        "list of tasks": "/api/tasks?limit=20",
        "list of a task's reports": f"{task}/reports?limit=20",
        "list of all work": "/api/work",
        "a run's first results": f"/api/work/{run}/results",
        "page: overview": f"{team.root}/",
        "page: loops and runs": f"{team.root}/work",
        "page: a run": f"{team.root}/work/{run}",
        "page: a run's failures": f"{team.root}/work/{run}?status=failed",
    }


def large_run(home, size):
    """Its few failures come last, which is the hardest place for a filter."""
    suite = Suite.model_validate({"cases": [], "target": "recorded"})
    cases = Cases(Masks(suite, {}), ({"id": f"c{n}", "input": n, "expected": n} for n in range(size)))
    entry = home.ledger.begin(
        "run", "/bench", "suite.yaml", vars(stored_suites.store(home.ledger, SuiteVersion(suite, cases, {})))
    )
    tally, evidence = Tally(), (Evidence("equals", "as expected"),)
    for start in range(0, size, 5_000):
        passes = ((n, n < size - FAILURES) for n in range(start, min(start + 5_000, size)))
        batch = [
            Result(f"c{n}", Status.PASSED if ok else Status.FAILED, ok + 0.0, evidence, output=n) for n, ok in passes
        ]
        home.ledger.record(entry.id, batch)
        for result in batch:
            tally.add(result)
    return runs.finish(home, entry, tally.summary()).id


def scale(folders, fresh, size):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serving(folder, fresh())) for folder in folders]
        sides = [fill(server, results) for server, results in zip(servers, (SMALL, size), strict=True)]
        ratios = []
        for name in sides[0][1]:
            times = [], []
            for _ in range(TIMINGS):
                for (viewer, paths), taken in zip(sides, times, strict=True):
                    began = time.perf_counter()
                    viewer.page(paths[name])
                    taken.append(time.perf_counter() - began)
            small, large = map(statistics.median, times)
            ratios.append(large / small)
            print(f"  {name:26} {1000 * small:6.1f} ms → {1000 * large:6.1f} ms   × {ratios[-1]:.2f}")
    return max(ratios) <= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=int, default=1_000_000)
    parser.add_argument("--database", choices=["sqlite", "postgres"], action="append")
    options, held = parser.parse_args(), []
    for kind in options.database or ("sqlite", "postgres"):
        print(kind, flush=True)
        with contextlib.ExitStack() as stack:
            fresh = stack.enter_context(postgres.started(durable=True)).fresh if kind == "postgres" else lambda: None
            folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(3)]
            held += [crowd(folders[0], fresh()), scale(folders[1:], fresh, options.results)]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
