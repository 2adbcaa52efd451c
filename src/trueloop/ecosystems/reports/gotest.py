"""`go test -json`, and `go test -v` read as the same events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from trueloop.core.results import RED_BY_SUBTEST, SEPARATOR, Status, unloaded_id
from trueloop.ecosystems.reports.frames import essence
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import UNFINISHED, BrokenReport, Seen, seconds_of

SOURCE = "go test"

_EVENT = re.compile(r'\{"(?:Time|Action|ImportPath)":.*')
_ENDS = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_STEP = re.compile(r" *+(?:=== (RUN|CONT|NAME|PAUSE) ++(\S*)|--- (PASS|FAIL|SKIP): (\S++) \(([\d.]++)s\))")
_LOGGED = re.compile(r"^ ++\S{1,300}?\.go:\d++: (.*)", re.MULTILINE)
_SUMMARY = re.compile(r"^(ok  |FAIL|\?   )\t(\S+)(.*)", re.MULTILINE)
_NOT_BUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]", re.MULTILINE)
_COMPILER = re.compile(r'^# (\S++).*+\n((?:(?!# |FAIL|ok  |\?   |=== |\{").++\n?){1,200})', re.MULTILINE)
_LONGEST_STEP = 2000
_CRASH = re.compile(r"^(?:panic|fatal error): .*", re.MULTILINE)


@dataclass(slots=True)
class _Event:
    action: str
    package: str
    test: str = ""
    text: str = ""
    seconds: float = 0.0
    failed_build: str = ""


@dataclass(slots=True)
class _Package:
    running: dict[str, None] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    framed: bool = False
    """Since 1.20, Go keeps its own lines apart from what tests print."""
    run_on: dict[str, _Event] = field(default_factory=dict)
    """Results that came as mere output. They count only where no other comes."""
    unended_line: str = ""
    said: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    tests: list[Seen] = field(default_factory=list)
    end: _Event | None = None


def in_report(text: str, output: str) -> list[Seen] | None:
    events = list(_json_events(text))
    if not events and not _NOT_BUILT.search(text):
        return None
    last = text.rpartition("\n")[2]
    if last.startswith("{") and not any(_json_events(last)):
        raise BrokenReport("is cut off in the middle of an event")
    return _tests(events, f"{text}\n{output}")


def in_output(output: str, place: Place) -> list[Seen] | None:
    events = list(_events_in_output(output) if "=== RUN " in output else _json_events(output))
    if events:
        return _tests(events, output)
    # Before Go 1.24 a failed build gives no events. A summary of any other kind shows that none were asked for.
    if "FAIL\t" in output and all(_NOT_BUILT.match(line[0]) for line in _SUMMARY.finditer(output)):
        return _tests([], output) or None
    return None


def _json_events(text: str) -> Iterator[_Event]:
    for line in _EVENT.finditer(text):
        try:
            event = json.loads(line[0])
        except (ValueError, RecursionError):
            continue
        action, package = event.get("Action"), event.get("Package") or event.get("ImportPath")
        if action and package:
            test, said, build = (str(event.get(key, "")) for key in ("Test", "Output", "FailedBuild"))
            yield _Event(str(action), str(package), test, said, seconds_of(event.get("Elapsed", 0)), build)


def _events_in_output(text: str) -> Iterator[_Event]:
    waiting: list[_Event] = []  # With -v, a package is named only after its tests.
    test, verbose = "", False
    for line in text.split("\n"):
        events = [] if verbose else list(_json_events(line))
        if events:
            yield from events
        elif summary := _SUMMARY.match(line):
            if verbose or summary[1] == "FAIL":
                yield from (replace(event, package=summary[2]) for event in waiting)
                yield _Event("fail" if summary[1] == "FAIL" else "pass", summary[2])
            waiting, test, verbose = [], "", False
        elif step := _step(line):
            test, verbose = step.test, True
            waiting.append(step)
        else:
            waiting.append(_Event("output", "", test, line + "\n"))


def _step(line: str) -> _Event | None:
    step = _STEP.match(line)
    return step and _Event((step[1] or step[3]).lower(), "", step[2] or step[4] or "", seconds=seconds_of(step[5]))


def _tests(events: Iterable[_Event], text: str) -> list[Seen]:
    packages: defaultdict[str, _Package] = defaultdict(_Package)
    built: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        if event.action == "build-output":
            built[event.package].append(event.text)
        elif event.action != "build-fail":
            _follow(packages[event.package], event)
    # One cause is repeated for every package that it stops, so it is cut short first.
    causes = {name: essence("".join(s for s in said if not s.startswith("# "))) for name, said in built.items()}
    tests: list[Seen] = []
    not_built = dict.fromkeys(_NOT_BUILT.findall(text), "")
    for name, package in packages.items():
        if package.end and package.end.failed_build:
            not_built[name] = causes.get(package.end.failed_build, "")
        elif name in not_built or _NOT_BUILT.search("".join(package.said[""])):
            not_built[name] = ""
        else:
            tests.extend(_in_package(name, package))
    errors = {name.removesuffix("_test"): said for name, said in _COMPILER.findall(text)} if not_built else {}
    anywhere = essence("".join(list(errors.values())[:10]))  # The fault may be in a package that it imports.
    for name, said in not_built.items():
        detail = said or errors.get(name) or anywhere or "the build failed"
        tests.append(Seen(unloaded_id(name), Status.ERROR, SOURCE, detail=detail))
    return tests


def _follow(package: _Package, event: _Event) -> None:
    if event.action == "output":
        if not _STEP.match(event.text):
            package.said[event.test].append(event.text)
        _find_run_on_step(package, event.text)
    elif event.action == "start":
        package.framed = True
    elif event.action == "run" and not event.test.startswith("Benchmark"):
        package.running[event.test] = None
        package.started.add(event.test)
    elif event.action in _ENDS and not event.test:
        package.end = event
    elif event.action in _ENDS and (event.test in package.started or event.test.startswith("Benchmark")):
        package.running.pop(event.test, None)
        package.tests.append(Seen(event.test, _ENDS[event.action], SOURCE, seconds=event.seconds, unique=True))


def _find_run_on_step(package: _Package, text: str) -> None:
    """After a test prints without a final newline, Go's next line goes on from there, and gives no event."""
    line = package.unended_line + text  # JSON events split a long line.
    package.unended_line = "" if line.endswith("\n") else line[-_LONGEST_STEP:]
    start = max(line.rfind("--- "), line.rfind("=== RUN "))
    step = _step(line[start:]) if start >= 0 and line.endswith("\n") and not package.framed else None
    if step and step.action == "run":
        package.started.add(step.test)
    elif step and step.test in package.started:
        package.run_on[step.test] = step


def _in_package(name: str, package: _Package) -> Iterator[Seen]:
    ended = {test.case for test in package.tests}.difference(package.running)
    for event in package.run_on.values():
        if event.test not in ended:
            _follow(package, event)
    unfinished = [Seen(test, Status.ERROR, SOURCE, UNFINISHED, unique=True) for test in package.running]
    said = {test: "".join(lines) for test, lines in package.said.items()}
    crash = None
    for test in package.tests + unfinished:
        if test.status is not Status.PASSED:
            test.detail = said.pop(test.case, "")
            crash = crash or _CRASH.search(test.detail)
        if test.status is Status.SKIPPED:
            test.message = ["skipped", *_LOGGED.findall(test.detail)][-1]
        if test.status is Status.FAILED and not test.detail:
            test.message = RED_BY_SUBTEST
        test.case = name + SEPARATOR + test.case
        yield test
    crash = crash or _CRASH.search(said.get("", ""))
    explained = any(test.status is Status.FAILED for test in package.tests) and not crash and not unfinished
    if package.end is None or (package.end.action == "fail" and not explained):
        message = crash[0] if crash else "the package failed outside its tests, or stopped before its last one"
        yield Seen(unloaded_id(name), Status.ERROR, SOURCE, message, said.get("", ""))
