"""Writes what unittest's result object is told, as lines of JSON beside this folder. Django's runner uses it too."""

from __future__ import annotations

import os
import re
import sys
from json import dumps
from os import getpid
from time import perf_counter
from typing import Any
from unittest.case import TestCase
from unittest.result import TestResult
from unittest.suite import TestSuite

import trueloop_orders as orders

_EVENTS = os.path.dirname(__file__) + ".unittest"
_DESCRIPTION = re.compile(r"(\S+) \((\S*)\)")


def attach(module: Any) -> None:
    run = module.TextTestRunner.run

    def reported_run(runner: Any, test: Any) -> Any:
        # A run that names no tests in its output is left alone: a script may well expect it to fail.
        if "TRUELOOP_TESTING" in os.environ or runner.verbosity < 2:
            return run(runner, test)
        make_result, order = runner._makeResult, orders.take()
        with open(_EVENTS, "ab", buffering=0) as file:
            runner._makeResult = lambda: _Listener(make_result(), file, marks=bool(order.get("marks"))).result
            runner.failfast = bool(order.get("fail_fast"))
            os.environ["TRUELOOP_TESTING"] = "1"
            try:
                return run(runner, _as_ordered(test, order) if order.get("tests") else test)
            finally:
                os.environ.pop("TRUELOOP_TESTING", None)
                runner._makeResult = make_result

    module.TextTestRunner.run = reported_run


def _as_ordered(suite: Any, order: dict[str, Any]) -> TestSuite:
    tests = orders.chosen([(_id_of(test), test) for test in _flattened(suite)], order["tests"])
    if order["serve"]:
        orders.serve(order["serve"], tests, _run_warm)
    return TestSuite(test for _, test in tests)


def _flattened(suite: Any) -> list[Any]:
    return [test for inner in suite for test in _flattened(inner)] if isinstance(suite, TestSuite) else [suite]


def _id_of(test: Any) -> str:
    file = getattr(sys.modules.get(type(test).__module__), "__file__", "?")
    return "::".join([orders.file_of(file), *type(test).__qualname__.split("."), _names(test)[0]])


def _run_warm(tests: list[tuple[str, Any]], fail_fast: bool, tell: Any) -> None:
    result = TestResult()
    result.failfast = fail_fast
    result._testRunEntered = True  # type: ignore[attr-defined]  # So classes are torn down only as they end.
    for name, test in tests:
        if result.shouldStop:
            break
        problems = len(result.errors) + len(result.failures)
        tell("started", name)
        TestSuite([test]).run(result)  # By itself, so that a failure in its class's set-up is its own.
        if len(result.errors) + len(result.failures) > problems:
            tell("failed", name)
    result._testRunEntered = False  # type: ignore[attr-defined]
    TestSuite().run(result)


class _Listener:
    """Hears each call to a result object, whatever its class, and then lets the call through."""

    def __init__(self, result: Any, file: Any, *, marks: bool) -> None:
        self.result, self._file = result, file
        if marks:
            self._hear("startTest", lambda test: orders.mark(_id_of(test)))
            self._hear("stopTest", lambda test: orders.mark(""))
        self._process = getpid()
        self._started = perf_counter()
        self._hear("startTest", self._start)
        self._hear("stopTest", lambda test: self._write("stop", test, seconds=perf_counter() - self._started))
        self._hear("addSuccess", lambda test: self._write("pass", test))
        self._hear("addFailure", lambda test, err: self._problem("failure", test, err))
        self._hear("addError", lambda test, err: self._problem("error", test, err))
        self._hear("addSubTest", self._subtest)
        self._hear("addSkip", lambda test, reason: self._write("skip", test, text=str(reason)))
        self._hear("addExpectedFailure", lambda test, err: self._write("expected failure", test))
        self._hear("addUnexpectedSuccess", lambda test: self._write("unexpected success", test))

    def _hear(self, method: str, listen: Any) -> None:
        original = getattr(self.result, method)

        def heard(*args: Any, **kwargs: Any) -> Any:
            listen(*args, *kwargs.values())
            return original(*args, **kwargs)

        setattr(self.result, method, heard)

    def _start(self, test: Any) -> None:
        self._started = perf_counter()
        # A class that two modules import runs twice. Only an instance that was given data is a test of its own.
        self._write("start", test, has_data=not vars(test).keys() <= vars(TestCase()).keys())

    def _subtest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self._problem("failure" if issubclass(err[0], test.failureException) else "error", subtest, err)

    def _problem(self, event: str, test: Any, err: Any) -> None:
        self._write(event, test, text=self.result._exc_info_to_string(err, test))

    def _write(self, event: str, test: Any, **fields: object) -> None:
        if getpid() != self._process:  # A test forked.
            return
        if type(test).__name__ == "_SubTest":
            fields["subtest"] = test._subDescription()
            test = test.test_case
        name, owner = _names(test)
        self._file.write(dumps({"event": event, "name": name, "owner": owner, **fields}).encode() + b"\n")


def _names(test: Any) -> tuple[str, str]:
    """As `-v` prints them: a test's own name, and that of its class or module."""
    method = getattr(test, "_testMethodName", "runTest")
    if method != "runTest":
        return method, f"{type(test).__module__}.{type(test).__qualname__}"
    described = _DESCRIPTION.fullmatch(str(test))  # Doctests, plain functions, and fixtures such as setUpClass.
    if described:
        return described[1], described[2] or described[1]
    owner, _, name = test.id().rpartition(".")
    return name, owner or name
