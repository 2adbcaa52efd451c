"""Brings input past each limit in the manual, with 2 GB of address space and 60 CPU seconds for every process.

python benchmarks/limits.py [WORD ...]
"""

import contextlib
import http.client
import itertools
import json
import os
import resource
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from scratch import TRUELOOP, Scratch, scratch

MEMORY, SECONDS = 2_000_000_000, 60
Files = dict[str, str | dict | Callable[[Path], object]]


def capped() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def sparse(size: int) -> Callable[[Path], object]:
    return lambda path: (path.touch(), os.truncate(path, size))


def repeated(text: str, times: int, before: str = "", after: str = "") -> Callable[[Path], object]:
    return lambda path: path.write_text(before + text * times + after)


def bomb(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("sheet", "w") as sheet:
        sheet.writelines(itertools.repeat(bytes(1_000_000), 2_001))


def nested(depth: int) -> str:
    return "[" * depth + "]" * depth


def suite(**keys: object) -> Files:
    return {"suite.yaml": {"cases": [{"input": "a", "expected": "a"}], "target": {"command": "cat"}, **keys}}


def function(body: str) -> Files:
    return {**suite(target={"python": "bot:answer"}), "bot.py": f"import json\ndef answer(text):\n    {body}\n"}


def contract(check: str, **keys: object) -> Files:
    return {"trueloop.yaml": {"task": "Work", "checks": {"tests": check}, "protect": ["tests/**"], **keys}}


def page(text: object, source: object = '{"days": 3}') -> Files:
    return {"page.html": text, "source.json": source}


CONTENT = "content check page.html --source source.json"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12))
LOOP = ("loop", "--rounds", "1", "--json", "--agent")
UNDONE = contract("test -f done")
# What is tried: its files, the command, and words that the answer has to hold.
TRIES: dict[str, tuple[Files, str | tuple[str, ...], str]] = {
    "spec size": ({"suite.yaml": sparse(3 * 10**9)}, "eval", "limit of 5 MB"),
    "contract size": ({"trueloop.yaml": repeated("# padding\n", 600_000)}, "freeze", "limit of 5 MB"),
    "spec nesting": ({"suite.yaml": nested(100_000)}, "eval", "nested"),
    "spec aliases": ({"suite.yaml": LAUGHS}, "eval", "aliases"),
    "table size": ({**suite(cases="c.csv"), "c.csv": sparse(3 * 10**9)}, "eval", "limit of 1,000 MB"),
    "table nesting": ({**suite(cases="c.jsonl"), "c.jsonl": nested(100_000)}, "eval", "nested"),
    "workbook unpacked": ({**suite(cases="c.xlsx"), "c.xlsx": bomb}, "eval", "limit of 2 GB"),
    "concurrency": (suite(concurrency=2_001), "eval", "2000"),
    "repeats": (suite(repeats=1_001), "eval", "1000"),
    "endless output": (suite(target={"command": "yes"}), "eval", "limit of 10 MB"),
    "function's output": (function("return 'x' * 10**8"), "eval", "limit of 10 MB"),
    "output nesting": (function(f"return json.loads('{nested(500)}')"), "eval", "limit of 100"),
    "endless printing": (function("[print('x' * 10**6) for _ in range(3000)]; return text"), "eval", "1 passed"),
    "trial time": (suite(target={"command": "sleep 600"}, timeout=1), "eval", "within 1 s"),
    "cluster snapshot": ({**suite(), "weights": sparse(3 * 10**9)}, "eval --cluster local", "limit of 500 MB"),
    "page size": (page(sparse(3 * 10**9)), CONTENT, "limit of 25,000,000"),
    "page visible": (page(repeated("word ", 300_000)), CONTENT, "limit of 1,000,000"),
    "page tags": (page(repeated("<b>", 1_100_000)), CONTENT, "tags and lines"),
    "source size": (page("a", sparse(3 * 10**9)), CONTENT, "limit of 5,000,000"),
    "source facts": (page("a", repeated("1,", 300_000, "[", "1]")), CONTENT, "200,000 facts"),
    "source nesting": (page("a", nested(100_000)), CONTENT, "nested"),
    "report size": (contract("truncate -s 3G {report}"), "freeze", "limit of 128 MB"),
    "report nesting": (contract("yes '<testsuite>' | head -n 99999 > {report}"), "freeze", "limit of 100 levels"),
    "check's output": (contract("yes | head -c 3G; exit 1", baseline_runs=2), "freeze --json", '"failing"'),
    "hidden files": (
        {**contract("false", hidden={"from": "../hidden", "to": "tests"}), "../hidden/big": sparse(3 * 10**9)},
        "freeze",
        "limit of 200 MB",
    ),
    "agent's output": (UNDONE, (*LOOP, "yes | head -c 3G; touch done"), '"rounds"'),
    "agent's reply": (UNDONE, (*LOOP, 'truncate -s 3G "$TRUELOOP_REPLY"; touch done'), '"rounds"'),
    "changed file's size": (UNDONE, (*LOOP, "yes 'a = 1' | head -c 30M > big.py; touch done"), '"review"'),
    "changed file's nesting": (UNDONE, (*LOOP, f"echo 'a = {nested(5_000)}' > deep.py; touch done"), '"review"'),
    "requirement": (UNDONE, ("draft", "x" * 30_000, "--agent", "true"), "20,000 bytes"),
}


def command_says(files: Files, command: str | tuple[str, ...], s: Scratch) -> tuple[float, str]:
    s.commit({"README": ""})
    for name, content in files.items():
        path = s.dir / name
        path.parent.mkdir(exist_ok=True)
        if callable(content):
            content(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    words, before = command.split() if isinstance(command, str) else command, sum(os.times()[2:4])
    done = subprocess.run([*TRUELOOP, *words], cwd=s.dir, env=s.env, capture_output=True, text=True, preexec_fn=capped)
    return sum(os.times()[2:4]) - before, " ".join((done.stdout + done.stderr).split())


def server_says(s: Scratch) -> Iterator[tuple[str, int, int]]:
    """What was tried, the status that it should get, and the one that it got."""
    key = json.loads(s.run(*TRUELOOP, "keys", "create", "team", "--role", "agent", "--json"))["key"]
    command = [*TRUELOOP, "serve", "--port", "0", "--rate", "30", "--json"]
    with subprocess.Popen(command, env=s.env, stdout=subprocess.PIPE, text=True, preexec_fn=capped) as server:
        try:
            url = json.loads("".join(itertools.takewhile(lambda line: line != "}\n", server.stdout)) + "}")["url"]

            def post(path: str, body: str = "", **headers: str) -> int:
                with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
                    connection.request("POST", path, body, {"Authorization": f"Bearer {key}", **headers})
                    return connection.getresponse().status

            yield "body size", 413, post("/api/tasks", **{"Content-Length": "16000001"})
            yield "upload size", 413, post("/api/attachments", **{"Content-Length": "100000001"})
            yield "body nesting", 400, post("/api/tasks", nested(1_000_000))
            yield "body values", 413, post("/api/tasks", json.dumps([0] * 2_000_000))
            yield "request rate", 429, max(post("/api/tasks", "{}") for _ in range(60))
        finally:
            server.kill()


def main(*words: str) -> Iterator[bool]:
    for name, (files, command, wanted) in TRIES.items():
        if any(word in name for word in words or [""]):
            with scratch() as s:
                s.env["MALLOC_ARENA_MAX"] = "2"  # Each thread's arena takes address space, and no memory.
                seconds, said = command_says(files, command, s)
            held = wanted in said and "a bug in trueloop" not in said
            print(f"{name}: {f'held, in {seconds:.1f} CPU s' if held else f'FAILED: {said[-400:]}'}", flush=True)
            yield held
    if not words or "server" in words:
        with scratch() as s:
            for name, wanted_status, status in server_says(s):
                print(f"{name}: {'held' if status == wanted_status else f'FAILED: {status}'}", flush=True)
                yield status == wanted_status


if __name__ == "__main__":
    sys.exit(not all(list(main(*sys.argv[1:]))))
