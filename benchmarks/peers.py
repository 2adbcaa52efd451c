"""trueloop beside pydantic-evals, Inspect and promptfoo: CPU time and memory for the same cases, in one run.

    python benchmarks/peers.py [--python PEERS_PYTHON] [--promptfoo PROGRAM] [--cases N] [--rounds N] [--cap SECONDS]

PEERS_PYTHON has pydantic-evals, inspect-ai and aiohttp. Each tool reads a CSV file, runs 50 cases at a time, scores by
exact match and writes its results to disk. One case in ten is answered wrongly, and a tool that does not score 0.9
stops the benchmark. Time and memory are those of the tool's whole process tree; the HTTP service is not counted.
promptfoo reports to its makers that telemetry is off, so run this in a network namespace with only loopback.
It exits 1 if trueloop misses one of its bars.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

AT_ONCE = 50
BARS = {"CPU time against the fastest peer": 0.75, "CPU time at ten times the cases": 11, "memory at ten times": 2}
PEERS = Path(__file__).with_name("peer_programs")
QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
}
NODE_TARGET = """module.exports = class {
  id() { return "upper"; }
  async callApi(prompt) { return { output: prompt.toUpperCase() }; }
};
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float
    capped: bool

    def __str__(self):
        return f"{'over ' if self.capped else ''}{self.seconds:.1f} s / {self.megabytes:.0f} MB"


def measure(command, folder, cap):
    """Memory is the peak of the tree's proportional set size, which counts a page that forks share once."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TRUELOOP_HOME": str(folder / "state"), **QUIET}
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        process = psutil.Popen(command, cwd=folder, env=env, stdout=out, stderr=err, start_new_session=True)
    peak, capped = 0, False
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if ended:
            break
        with contextlib.suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in tree))
            if capped := sum(process.cpu_times()[:2]) > cap:
                os.killpg(process.pid, signal.SIGKILL)
        time.sleep(0.2)
    if status and not capped:
        sys.exit(f"{command} failed:\n" + "".join((folder / log).read_text()[-2000:] for log in ("stdout", "stderr")))
    return Cost(usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024) / 1e6, capped)


def trueloop(folder, url, options):
    (folder / "bot.py").write_text("def answer(text):\n    return text.upper()\n")
    target = (
        {"http": {"url": url, "body": {"q": "{{input}}"}, "output": "$.answer"}} if url else {"python": "bot:answer"}
    )
    suite = {"cases": "cases.csv", "target": target, "score": ["equals"], "concurrency": AT_ONCE, "min_score": 0}
    (folder / "suite.yaml").write_text(json.dumps(suite))
    return [sys.executable, "-m", "trueloop", "eval", "suite.yaml", "--json"], printed_score


def pydantic_evals(folder, url, options):
    return [options.python, str(PEERS / "with_pydantic_evals.py"), str(AT_ONCE), url], printed_score


def inspect(folder, url, options):
    return [options.python, str(PEERS / "with_inspect.py"), str(AT_ONCE), url], printed_score


def promptfoo(folder, url, options):
    (folder / "bot.cjs").write_text(NODE_TARGET)
    request = {"url": url, "method": "POST", "body": {"q": "{{prompt}}"}, "transformResponse": "json.answer"}
    config = {
        "prompts": ["{{input}}"],
        "providers": [{"id": "http", "config": request} if url else "file://bot.cjs"],
        "tests": "file://cases.csv",
        "defaultTest": {"assert": [{"type": "equals", "value": "{{expected}}"}]},
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))

    def score(folder):
        counts = json.loads((folder / "results.json").read_text())["results"]["stats"]
        return counts["successes"] / (counts["successes"] + counts["failures"] + counts["errors"])

    quiet = ["--no-cache", "--no-table", "--no-progress-bar"]
    return [options.promptfoo, "eval", "-j", str(AT_ONCE), *quiet, "-o", "results.json"], score


def printed_score(folder):
    return json.loads((folder / "stdout").read_text())["score"]


def run(tool, cases, url, options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command, score = tool(folder, url, options)
        for size in (10, cases):  # The first run compiles the tool's modules and makes its database.
            rows = (f"c{n},question number {n},{'QUESTION NUMBER' if n % 10 else 'other'} {n}\n" for n in range(size))
            (folder / "cases.csv").write_text("id,input,expected\n" + "".join(rows))
            cost = measure(command, folder, float("inf") if tool is trueloop or size == 10 else options.cap)
            if not cost.capped and abs(score(folder) - 0.9) > 1e-6:
                sys.exit(f"{tool.__name__} scored {score(folder)}, not 0.9")
    print(
        f"{'http' if url else 'function':9}{tool.__name__:15}{cases:>8,}  {cost}  (load {os.getloadavg()[0]:.1f})",
        flush=True,
    )
    return cost


def best_of_rounds(tools, url, options):
    """The tools take turns, as a machine's speed drifts. A peer twice as slow as another is not run again."""
    best = {tool: run(tool, options.cases, url, options) for tool in tools}
    for _ in range(options.rounds - 1):
        for tool in tools:
            if tool is trueloop or best[tool].seconds < 2 * min(best[peer].seconds for peer in tools[1:]):
                best[tool] = min(best[tool], run(tool, options.cases, url, options), key=lambda cost: cost.seconds)
    return list(best.values())


@contextlib.contextmanager
def service():
    with subprocess.Popen([sys.executable, str(PEERS / "service.py")], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", type=os.path.abspath)
    parser.add_argument("--promptfoo", type=os.path.abspath)
    parser.add_argument("--cases", type=int, default=10_000, help="a multiple of ten")
    parser.add_argument("--cap", type=float, default=float("inf"), help="CPU seconds after which a peer is stopped")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each tool, of which the best counts")
    options = parser.parse_args()
    peers = [pydantic_evals, inspect] * bool(options.python) + [promptfoo] * bool(options.promptfoo)
    missed = False
    with service() as address:
        for url in ("", address):
            ours, *others = best_of_rounds([trueloop, *peers], url, options)
            fastest = min((cost.seconds for cost in others), default=None)
            large = run(trueloop, options.cases * 10, url, options)
            ratios = fastest and ours.seconds / fastest, large.seconds / ours.seconds, large.megabytes / ours.megabytes
            for (name, bar), ratio in zip(BARS.items(), ratios, strict=True):
                if ratio:
                    print(f"  {name}: {ratio:.2f} ({'holds' if ratio <= bar else 'MISSED'}; the bar is {bar})")
                    missed |= ratio > bar
    sys.exit(missed)


if __name__ == "__main__":
    main()
