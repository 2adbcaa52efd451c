"""A long loop with a scripted agent, killed at random moments: is a round lost or doubled, and does it slow down?

python benchmarks/endurance.py [ROUNDS KILLS]
"""

import contextlib
import itertools
import json
import random
import statistics
import subprocess
import sys
import time

import psutil
from scratch import TRUELOOP, scratch

from trueloop.contracts.loop.history import LoopHistory
from trueloop.ledger import Home

rounds, kills = map(int, sys.argv[1:] or (500, 50))
chance = random.Random(1)
kill_after = sorted(chance.sample(range(1, rounds - 5), kills))
TEST = "import unittest\nclass T(unittest.TestCase):\n    def test_log(self):\n"
TEST += f"        self.assertEqual(len(open('log.txt').read().split()), {rounds})\n"
AGENT = """echo $TRUELOOP_ROUND >> log.txt; echo '{"notes": "idea '$TRUELOOP_ROUND'"}' > "$TRUELOOP_REPLY" """

with scratch() as s:
    stop = dict.fromkeys(("rounds", "stalled", "same_error", "same_place"), 2 * rounds)
    contract = {"task": "Count", "checks": {"tests": "python -m unittest -v"}, "protect": ["test_*"], "stop": stop}
    s.commit({"log.txt": "", "test_log.py": TEST, "trueloop.yaml": contract})
    memory, cpu, played = {}, {}, 0
    for start, target in enumerate([*kill_after, None]):
        command = [*TRUELOOP, "loop", "--agent", AGENT, *(["--resume"] if start else [])]
        loop = psutil.Popen(command, cwd=s.dir, env=s.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        used = None
        for line in loop.stderr:
            if line.startswith("round "):
                played = int(line[5:].split()[0])
                with contextlib.suppress(psutil.Error):
                    now = sum(loop.cpu_times()[:4])
                    memory[played] = loop.memory_info().rss
                    cpu |= {played: now - used} if used else {}
                    used = now
                if target and played >= target:
                    time.sleep(chance.uniform(0, 0.6))
                    loop.kill()
                    break
        loop.communicate()

    ledger = Home(s.top / "state").ledger
    (entry,) = ledger.entries(kind="loop")
    history = LoopHistory.load(ledger, entry.id)
    view = json.loads(s.run(*TRUELOOP, "show", entry.id, "--json"))
    expected = list(range(1, rounds + 1))
    whole = [round_.number for round_ in history.rounds] == expected and view["outcome"] == "done"
    whole = whole and s.run("git", "show", f"{view['branch']}:log.txt").split() == list(map(str, expected))
    print(f"{rounds} rounds, {kills} kills: {'none lost or doubled' if whole else 'ROUNDS LOST OR DOUBLED'}")
    times = [event.at.timestamp() for event in ledger.events(entry.id, "round")]
    series = {
        "time": dict(enumerate((b - a for a, b in itertools.pairwise(times)), 2)),
        "CPU time": cpu,
        "memory": memory,
        "brief": {round_.number: len(ledger.blob(round_.attempt.brief)) for round_ in history.rounds},
    }
    for name, values in series.items():
        first = statistics.median(value for number, value in values.items() if number <= rounds // 5)
        last = statistics.median(value for number, value in values.items() if number > rounds - rounds // 5)
        print(f"{name}, median of the last fifth over the first: {last / first:.2f}")
    sys.exit(not whole)
