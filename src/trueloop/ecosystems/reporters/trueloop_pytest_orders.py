"""A pytest plugin that carries out an experiment's order. See trueloop_orders.py.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from typing import Any

import trueloop_orders as orders


def register(config: Any) -> None:
    order = orders.take()
    if not order or "TRUELOOP_TESTING" in os.environ:
        return
    hook = sys.modules["_pytest.config"].hookimpl
    hook(hookwrapper=True)(_Marks.pytest_runtest_protocol)
    hook(hookwrapper=True)(_Marks.pytest_fixture_setup)
    hook(trylast=True)(_Selection.pytest_collection_modifyitems)
    hook(tryfirst=True)(_Warm.pytest_runtestloop)
    if order["fail_fast"]:
        config.option.maxfail = 1
    if order["marks"]:
        config.pluginmanager.register(_Marks())
    if order["tests"]:
        config.option.dist, config.option.tx = "no", []  # The workers of xdist would know nothing of this.
        if not hasattr(sys.modules["pytest"], "version_tuple"):  # Before pytest 7, the hook takes other arguments.
            del _Selection.pytest_ignore_collect
        config.pluginmanager.register(_Selection(order["tests"]))
    if order["serve"]:
        config.option.tbstyle = "native"  # The quickest.
        config.pluginmanager.register(_Warm(order["serve"]))


def _id_of(item: Any) -> str:
    return f"{orders.file_of(getattr(item, 'path', None) or item.fspath)}::{item.nodeid.partition('::')[2]}"


class _Marks:
    _test = ""

    def pytest_runtest_protocol(self, item: Any) -> Any:
        self._test = _id_of(item)
        orders.mark(self._test)
        yield
        orders.mark("")

    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        """What a shared fixture runs, it runs for other tests too."""
        test = self._test
        if fixturedef.scope != "function":
            orders.mark(test.partition("::")[0] if fixturedef.scope in ("class", "module") else "")
        yield
        orders.mark(test)


class _Selection:
    def __init__(self, tests: list[str]) -> None:
        self._tests = tests
        self._files = {test.partition("::")[0] for test in tests}
        self._knows_files = all(map(os.path.isfile, self._files))

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """Loading the other test files is most of a small run."""
        is_other = collection_path.suffix == ".py" and orders.file_of(collection_path) not in self._files
        return True if self._knows_files and is_other and collection_path.name != "__init__.py" else None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for _, item in orders.chosen([(_id_of(item), item) for item in items], self._tests)]


class _Warm:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._failed = False

    def pytest_runtestloop(self, session: Any) -> None:
        sys.settrace(None)  # Of a coverage tool.
        orders.serve(self._folder, [(_id_of(item), item) for item in session.items], self._run)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._failed |= report.failed

    def _run(self, tests: list[tuple[str, Any]], fail_fast: bool, tell: Any) -> None:
        following = [*(item for _, item in tests[1:]), None]
        for place, (name, item) in enumerate(tests):
            tell("started", name)
            self._failed = False
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following[place])
            if self._failed:
                tell("failed", name)
                if fail_fast:
                    item.session._setupstate.teardown_exact(None)
                    return
