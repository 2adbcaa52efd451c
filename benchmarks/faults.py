"""Kills each long command at random moments, and holds what it ends with against a run that was left alone.

python benchmarks/faults.py [COMMAND=KILLS ...]
"""

import contextlib
import http.client
import itertools
import json
import random
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from scratch import TRUELOOP, Scratch, scratch

from trueloop.ledger import Home
from trueloop.ledger.transfer import Transfer

KILLS = {"eval": 50, "loop": 40, "improve": 40, "tune": 20, "serve": 50}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@dataclass
class Drill:
    files: dict[str, object]
    command: tuple[str, ...]
    facts: Callable[[Scratch, dict], object]
    """What must come out the same, from the command's JSON."""
    resume: tuple[str, ...] = ("--resume",)


def evaluation() -> Drill:
    bot = "import time\ndef answer(n):\n    time.sleep(0.03)\n    return n if n % 7 else 1 / (n % 2)\n"
    cases = [{"id": f"c{n}", "input": n, "expected": n} for n in range(150)]
    suite = {"cases": cases, "target": {"python": "bot:answer"}, "concurrency": 4, "repeats": 2}

    def facts(s: Scratch, run: dict) -> object:
        results = Home(s.top / "state").ledger.results(run["id"])
        return run["score"], run["counts"], sorted((each.case, each.trial, each.status) for each in results)

    return Drill({"bot.py": bot, "suite.yaml": suite}, ("eval",), facts)


def loop() -> Drill:
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_log(self):\n"
    test += "        self.assertEqual(len(open('log.txt').read().split()), 3)\n"
    stop = dict.fromkeys(("rounds", "stalled", "same_error", "same_place"), 9)
    contract = {"task": "Count", "checks": {"tests": "python -m unittest -v"}, "protect": ["test_*"], "stop": stop}

    def facts(s: Scratch, view: dict) -> object:
        return view["outcome"], len(view["rounds"]), s.run("git", "show", f"{view['branch']}:log.txt")

    files = {"log.txt": "", "test_log.py": test, "trueloop.yaml": contract}
    return Drill(files, ("loop", "--agent", "echo $TRUELOOP_ROUND >> log.txt"), facts)


def improvement() -> Drill:
    bot = "def answer(text):\n    return text[0] in open('prompt.md').read()\n"
    splits = itertools.product("123", ("train", "validation", "test"), range(4))
    cases = [{"input": f"{n} {split} {k}", "expected": True, "split": split} for n, split, k in splits]
    suite = {"cases": cases, "target": {"python": "bot:answer"}, "improve": {"editable": {"context": ["prompt.md"]}}}
    said = {**dict.fromkeys(("pattern", "expected", "risk", "validation"), "a number"), "layer": "context"}
    agent = f"""echo $TRUELOOP_ROUND >> prompt.md; echo '{json.dumps({"proposal": said})}' > "$TRUELOOP_REPLY" """

    def facts(s: Scratch, view: dict) -> object:
        verdicts = [(each["round"], each["verdict"]) for each in view["proposals"]]
        prompt = s.run("git", "show", f"{view['branch']}:prompt.md")
        return verdicts, view["test"]["before"], view["test"]["after"], prompt

    files = {"bot.py": bot, "prompt.md": "", "suite.yaml": suite}
    return Drill(files, ("improve", "suite.yaml", "--agent", agent, "--rounds", "2"), facts)


def tuning() -> Drill:
    maker = Path(__file__).parents[1] / "examples/insurance/make_labelled.py"
    rows = subprocess.check_output([sys.executable, maker], text=True).splitlines(keepends=True)[:40]

    def facts(s: Scratch, _: dict) -> object:
        found = s.run(*TRUELOOP, "content", "bench", "rows.jsonl", "--profile", "tuned", "--json")
        return json.loads(found)["recall"] >= 0.8

    command = ("content", "tune", "rows.jsonl", "--profile", "tuned", "--recall", "0.8", "--rounds", "1")
    return Drill({"rows.jsonl": "".join(rows)}, command, facts, resume=())


def recorded(s: Scratch) -> set[str]:
    transfer = Transfer(Home(s.top / "state").ledger) if (s.top / "state/ledger.db").exists() else None
    return {json.dumps(row) for table in ("events", "results", "versions") if transfer for row in transfer.rows(table)}


def play(drill: Drill, moments: list[float]) -> tuple[object, int, float]:
    """To the end, with a kill at each of the moments for as long as it lasts. Gives the facts, kills and seconds."""
    with scratch() as s:
        s.commit(drill.files)
        kills, kept, flags = 0, set[str](), ()
        while True:
            began, command = time.monotonic(), [*TRUELOOP, *drill.command, *flags, "--json"]
            with subprocess.Popen(command, cwd=s.dir, env=s.env, **PIPES) as run:
                try:
                    out, err = run.communicate(timeout=moments[kills] if kills < len(moments) else None)
                except subprocess.TimeoutExpired:
                    run.kill()
                    out, kills, flags = None, kills + 1, drill.resume
            seconds, now = time.monotonic() - began, recorded(s)
            assert kept <= now, f"the ledger lost {kept - now}"
            kept = now
            if out is None:
                continue
            if run.returncode == 2 and flags and "to resume" in err:
                flags = ()  # It was killed before it began, or after it ended.
                continue
            assert run.returncode in (0, 1), err
            return drill.facts(s, json.loads(out)), kills, seconds


def repeat(drill: Drill, kills: int, chance: random.Random) -> None:
    wanted, _, seconds = play(drill, [])
    while kills:
        found, made, _ = play(drill, [chance.uniform(0.1, 0.8) * seconds for _ in range(min(kills, 8))])
        assert found == wanted, f"{found}, where a run that was left alone gives {wanted}"
        kills, seconds = kills - made, seconds * (1 if made else 0.7)


def serve(kills: int, chance: random.Random) -> None:
    """Tasks are sent without a pause. Each that was acknowledged must be there, and none twice."""
    with scratch() as s:
        key = json.loads(s.run(*TRUELOOP, "keys", "create", "team", "--role", "agent", "--json"))["key"]
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        direct, numbers, acknowledged = (
            urllib.request.build_opener(urllib.request.ProxyHandler({})),
            itertools.count(),
            {},
        )
        for _ in range(kills):
            command = [*TRUELOOP, "serve", "--port", "0", "--json"]
            with subprocess.Popen(
                command, env=s.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            ) as run:
                url = json.loads("".join(itertools.takewhile(lambda line: line != "}\n", run.stdout)) + "}")["url"]
                killer = threading.Timer(chance.uniform(0.1, 1.5), run.kill)
                killer.start()
                while run.poll() is None:
                    task = {"name": f"task {next(numbers)}", "target": "Rooms", "acceptanceCriteria": ["Booked"]}
                    request = urllib.request.Request(f"{url}/api/tasks", json.dumps(task).encode(), headers)
                    with contextlib.suppress(OSError, http.client.HTTPException), direct.open(request) as reply:
                        acknowledged[json.load(reply)["id"]] = task["name"]
        tasks = {
            each.id: each.data["task"]["name"]
            for each in Home(s.top / "state").ledger.within("team").entries(kind="task")
        }
        assert acknowledged, "no task was acknowledged"
        assert acknowledged.items() <= tasks.items(), "an acknowledged task is lost"
        assert len(set(tasks.values())) == len(tasks), "a task is there twice"


def holds(name: str, kills: int) -> bool:
    drills, chance = {"eval": evaluation, "loop": loop, "improve": improvement, "tune": tuning}, random.Random(name)
    try:
        serve(kills, chance) if name == "serve" else repeat(drills[name](), kills, chance)
    except AssertionError as fault:
        print(f"{name}: FAULT: {fault}", flush=True)
        return False
    print(f"{name}: {kills} kills, nothing lost or doubled", flush=True)
    return True


if __name__ == "__main__":
    chosen = {name: int(kills) for name, kills in (word.split("=") for word in sys.argv[1:])} or KILLS
    with ThreadPoolExecutor(len(chosen)) as pool:
        sys.exit(not all(list(pool.map(holds, chosen, chosen.values()))))
