"""Throughput on a target that waits, with one worker and with four; and what one trial costs each part in CPU time.

python benchmarks/cluster.py
"""

import json
import logging
import time

from distributed import Client, LocalCluster
from scratch import TRUELOOP, Scratch, scratch

from trueloop.ledger import Home

SLOTS, WAIT, WAVES = 4, 0.5, 40
BOT = "import time\ndef answer(seconds):\n    time.sleep(seconds)\n    return seconds\n"


def evaluate(s: Scratch, address: str, count: int, wait: float) -> tuple[float, float]:
    """Trials a second, from the run's beginning to its end; and the client's CPU seconds."""
    cases = [{"id": f"c{n}", "input": wait, "expected": wait} for n in range(count)]
    s.commit({"bot.py": BOT, "suite.yaml": {"cases": cases, "target": {"python": "bot:answer"}, "concurrency": 32}})
    cpu, printed = s.cpu(*TRUELOOP, "eval", "--cluster", address, "--json")
    run = json.loads(printed)
    assert run["counts"]["passed"] == count, run
    entry = Home(s.top / "state").ledger.entry(run["id"])
    return count / (entry.ended - entry.started).total_seconds(), cpu


def main() -> None:
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        scratch() as s,
        LocalCluster(n_workers=1, threads_per_worker=SLOTS, local_directory=str(s.top / "workers"), **local) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        one, _ = evaluate(s, address, SLOTS * WAVES, WAIT)
        cluster.scale(4)
        client.wait_for_workers(4)
        four, _ = evaluate(s, address, 4 * SLOTS * WAVES, WAIT)
        print(f"trials a second: {one:.1f} with one worker, {four:.1f} with four; ratio {four / one:.2f}", flush=True)

        costs = []
        for count in (100, 1_100):
            before = time.process_time()  # The scheduler is in this process.
            costs.append((evaluate(s, address, count, 0)[1], time.process_time() - before))
        on_client, on_scheduler = (many - few for few, many in zip(*costs, strict=True))
        print(f"CPU ms for one more trial: client {on_client:.1f}, scheduler {on_scheduler:.1f}")


if __name__ == "__main__":
    main()
