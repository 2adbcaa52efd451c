"""Throughput on a target that waits, with one worker and with four; and what one trial costs each part in CPU time.

python benchmarks/cluster.py
"""

import json
import logging
import time

from distributed import Client, LocalCluster
from scratch import TRUELOOP, Scratch, scratch

from trueloop.ledger import Home

SLOTS, WAIT, WAVES = 4, 1.0, 30
BOT = "import time\ndef answer(seconds):\n    time.sleep(seconds)\n    return [seconds, time.time()]\n"


def evaluate(s: Scratch, address: str, count: int, wait: float) -> tuple[tuple[float, float], float]:
    """Trials a second, over the whole run and over its second half, when every setup is done; and the client's CPU."""
    cases = [{"id": f"c{n}", "input": wait} for n in range(count)]
    suite = {"cases": cases, "target": {"python": "bot:answer"}, "score": [{"equals": wait, "at": "$[0]"}]}
    s.commit({"bot.py": BOT, "suite.yaml": {**suite, "concurrency": 32}})
    cpu, printed = s.cpu(*TRUELOOP, "eval", "--cluster", address, "--json")
    run = json.loads(printed)
    assert run["counts"]["passed"] == count, run
    ledger = Home(s.top / "state").ledger
    entry, ends = ledger.entry(run["id"]), sorted(result.output[1] for result in ledger.results(run["id"]))
    return (count / (entry.ended - entry.started).total_seconds(), count / 2 / (ends[-1] - ends[count // 2 - 1])), cpu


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
        for part, few, many in zip(("whole run", "second half"), one, four, strict=True):
            print(f"{part}: {few:.1f} trials a second with one worker, {many:.1f} with four; ratio {many / few:.2f}")

        costs = []
        for count in (100, 1_100):
            before = time.process_time()  # The scheduler is in this process.
            costs.append((evaluate(s, address, count, 0)[1], time.process_time() - before))
        on_client, on_scheduler = (many - few for few, many in zip(*costs, strict=True))
        print(f"CPU ms for one more trial: client {on_client:.1f}, scheduler {on_scheduler:.1f}")


if __name__ == "__main__":
    main()
