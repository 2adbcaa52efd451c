"""`go test -json`, and `go test -v` read as the same events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.readers.place import Place
from trueloop.readers.seen import BrokenReport, Seen, seconds_of

SOURCE = "go test"

_EVENT = re.compile(r'\{"(?:Time|Action|ImportPath)":.*')
_ENDS = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_STEP = re.compile(r" *+(?:=== (RUN|CONT|NAME|PAUSE) +(\S*)|--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\))")
_SUMMARY = re.compile(r"^(ok  |FAIL|\?   )\t(\S+)(.*)", re.MULTILINE)
_NOT_BUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]", re.MULTILINE)
_COMPILER = re.compile(r'^# (\S+).*\n((?:(?!# |FAIL|ok  |\?   |=== |\{").+\n?){1,200})', re.MULTILINE)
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
    events = list(_json_events(output))
    if not events and "=== RUN " in output:
        events = list(_verbose_events(output))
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


def _verbose_events(text: str) -> Iterator[_Event]:
    waiting: list[_Event] = []  # A package is named only after its tests.
    test = ""
    for line in text.split("\n"):
        if summary := _SUMMARY.match(line):
            for event in waiting:
                event.package = summary[2]
            yield from waiting
            yield _Event("fail" if summary[1] == "FAIL" else "pass", summary[2])
            waiting, test = [], ""
        elif step := _STEP.match(line):
            test = step[2] or step[4] or ""
            waiting.append(_Event((step[1] or step[3]).lower(), "", test, seconds=seconds_of(step[5])))
        else:
            waiting.append(_Event("output", "", test, line + "\n"))


def _tests(events: Iterable[_Event], text: str) -> list[Seen]:
    packages: defaultdict[str, _Package] = defaultdict(_Package)
    built: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        if event.action == "build-output":
            built[event.package].append(event.text)
        elif event.action != "build-fail":
            _follow(packages[event.package], event)
    tests: list[Seen] = []
    not_built = dict.fromkeys(_NOT_BUILT.findall(text), "")
    for name, package in packages.items():
        if package.end and package.end.failed_build:
            not_built[name] = "".join(line for line in built[package.end.failed_build] if not line.startswith("# "))
        elif name in not_built or _NOT_BUILT.search("".join(package.said[""])):
            not_built[name] = ""
        else:
            tests.extend(_in_package(name, package))
    errors = {name.removesuffix("_test"): said for name, said in _COMPILER.findall(text)} if not_built else {}
    anywhere = "".join(list(errors.values())[:10])  # The fault may be in a package that it imports.
    for name, said in not_built.items():
        detail = said or errors.get(name) or anywhere or "the build failed"
        tests.append(Seen(unloaded_id(name), Status.ERROR, SOURCE, detail=detail))
    return tests


def _follow(package: _Package, event: _Event) -> None:
    if event.action == "output":
        if not _STEP.match(event.text):
            package.said[event.test].append(event.text)
    elif event.action == "run" and not event.test.startswith("Benchmark"):
        package.running[event.test] = None
    elif event.action in _ENDS and not event.test:
        package.end = event
    elif event.action in _ENDS:
        package.running.pop(event.test, None)
        package.tests.append(Seen(event.test, _ENDS[event.action], SOURCE, seconds=event.seconds, unique=True))


def _in_package(name: str, package: _Package) -> Iterator[Seen]:
    unfinished = [
        Seen(test, Status.ERROR, SOURCE, "started and never finished", unique=True) for test in package.running
    ]
    said = {test: "".join(lines) for test, lines in package.said.items()}
    crash = None
    for test in package.tests + unfinished:
        if test.status is not Status.PASSED:
            test.detail = said.get(test.case, "")
            crash = crash or _CRASH.search(test.detail)
        if test.status is Status.FAILED and not test.detail:
            test.message = "failed, or a subtest did"
        test.case = name + SEPARATOR + test.case
        yield test
    crash = crash or _CRASH.search(said.get("", ""))
    explained = any(test.status is Status.FAILED for test in package.tests) and not crash and not unfinished
    if package.end is None or (package.end.action == "fail" and not explained):
        message = crash[0] if crash else "the package failed outside its tests, or stopped before its last one"
        yield Seen(unloaded_id(name), Status.ERROR, SOURCE, message, said.get("", ""))
