"""What an experiment asks of pytest or unittest: to mark each test, to run only some, or to stay warm.

A warm runner collects its tests once, and then forks for each request. See experiments/warm.py for the other side.
"""

from __future__ import annotations

import gc
import json
import os
import select
import signal
from types import CodeType, FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Tell = Callable[[str, str], None]
    Run = Callable[[list[Any], bool, Tell], None]

_MARK = "TRUELOOP_TEST"
_START = os.getcwd()
_VARIABLES = os.environ


def take() -> dict[str, Any]:
    """The order for this run, if any."""
    path = _VARIABLES.get("TRUELOOP_ORDER")
    if not path:
        return {}
    with open(path, encoding="utf-8") as file:
        order: dict[str, Any] = json.load(file)
    return order


def mark(test: str) -> None:
    """Tell the probes which test is running. Being a variable, it reaches the test's subprocesses too."""
    _VARIABLES[_MARK] = test.replace("\0", "").replace("\n", " ").encode(errors="replace").decode() or "*"


def file_of(path: object) -> str:
    return os.path.relpath(str(path), _START)


def chosen(tests: list[tuple[str, Any]], wanted: list[str]) -> list[tuple[str, Any]]:
    """In the order asked for. An id that is spelled otherwise here stands for its whole file, or else for all."""
    places: dict[str, list[int]] = {}
    for place, (name, _) in enumerate(tests):
        for key in {name, name.partition("[")[0], name.partition("::")[0]}:
            places.setdefault(key, []).append(place)
    found: dict[int, None] = {}
    for name in wanted:
        keys = (name, name.partition("[")[0], name.partition("::")[0])
        found.update(dict.fromkeys(next((places[key] for key in keys if key in places), range(len(tests)))))
    return [tests[place] for place in found]


def serve(folder: str, tests: list[tuple[str, Any]], run: Run) -> None:
    """Answer requests until there are no more, and then end the process."""
    functions: dict[str, list[FunctionType]] = {}
    for thing in gc.get_objects():
        if type(thing) is FunctionType:
            functions.setdefault(thing.__code__.co_filename, []).append(thing)
    by_file: dict[str, list[FunctionType]] = {}
    for name, found in functions.items():
        by_file.setdefault(os.path.realpath(name), []).extend(found)
    gc.freeze()  # Or each child's collector would copy every page.
    with open(f"{folder}/requests", encoding="utf-8") as requests, open(f"{folder}/answers", "w") as answers:
        print(json.dumps([name for name, _ in tests]), file=answers, flush=True)
        for line in requests:
            request = json.loads(line)
            print(json.dumps(_answer(request, chosen(tests, request["tests"]), by_file, run)), file=answers, flush=True)
    os._exit(0)


def _answer(
    request: dict[str, Any], tests: list[tuple[str, Any]], by_file: dict[str, list[FunctionType]], run: Run
) -> list[str] | None:
    """The tests that failed, hung or crashed. None if the fault could not be put in place."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        write, dumps, leave = os.write, json.dumps, os._exit  # A test may replace these.

        def tell(event: str, test: str) -> None:
            write(writing, dumps([event, test]).encode() + b"\n")

        try:
            os.setsid()
            path = os.path.realpath(os.path.join(_START, request["path"]))
            if not request["path"] or _reload(path, by_file.get(path, [])):
                run(tests, request["fail_fast"], tell)
                tell("end", "")
        finally:
            leave(0)
    os.close(writing)
    failed, running, ended = [], "", False
    for event, test in _events(reading, request["seconds"]):
        ended = event == "end"
        if ended:
            break
        running = test
        if event == "failed":
            failed.append(test)
    for kill in (os.killpg, os.kill):
        try:  # noqa: SIM105
            kill(child, signal.SIGKILL)
        except OSError:
            pass
    os.waitpid(child, 0)
    os.close(reading)
    return failed if ended else [*failed, running] if running else None


def _events(pipe: int, seconds: float) -> Iterator[list[str]]:
    """Until the pipe closes, or has been silent for that long."""
    watched, rest = select.poll(), b""
    watched.register(pipe, select.POLLIN)
    while watched.poll(seconds * 1000):
        chunk = os.read(pipe, 1 << 16)
        if not chunk:
            return
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(json.loads, lines)


def _reload(path: str, functions: list[FunctionType]) -> bool:
    """Give a file's functions the code that it now holds. Running it again would make new classes beside the old."""
    if not functions:
        return True
    with open(path, "rb") as file:
        pending = [compile(file.read(), functions[0].__code__.co_filename, "exec", dont_inherit=True)]
    codes: dict[tuple[str, int], list[CodeType]] = {}
    while pending:
        code = pending.pop()
        codes.setdefault((code.co_name, code.co_firstlineno), []).append(code)
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    for function in functions:
        old = function.__code__
        namesakes = codes.get((old.co_name, old.co_firstlineno), [old])
        if old not in namesakes:
            if len(namesakes) > 1 or namesakes[0].co_freevars != old.co_freevars:
                return False
            function.__code__ = namesakes[0]
    return True
