"""Marks skipped subtests in pytest's JUnit XML, where one looks just like a skip of its whole test.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
from typing import Any

if "TRUELOOP_ORDER" in os.environ:
    import trueloop_pytest_orders

_skipped: dict[str, list[tuple[str, str]]] = {}


def attach(config_module: Any) -> None:
    """Add this module to pytest's default plugins.

    `-p` in PYTEST_ADDOPTS would stop any pytest that was started with another PYTHONPATH.
    """
    if hasattr(config_module, "default_plugins"):
        config_module.default_plugins = (*config_module.default_plugins, __name__)
        config_module.hookimpl(tryfirst=True)(pytest_runtest_logreport)


def pytest_configure(config: Any) -> None:
    if "trueloop_pytest_orders" in globals():
        trueloop_pytest_orders.register(config)
    os.environ["TRUELOOP_TESTING"] = "1"


def pytest_runtest_logreport(report: Any) -> None:
    if type(report).__name__.lower() == "subtestreport":
        if report.skipped:
            message, values = report.context.msg, report.context.kwargs
            label = f"[{message}] " if message else ""
            label += ", ".join(f"{name}={value}" for name, value in values.items())
            _skipped.setdefault(report.nodeid, []).append(("trueloop-skipped-subtest", label))
    elif report.when == "teardown" and report.nodeid in _skipped:
        report.user_properties = [*report.user_properties, *_skipped.pop(report.nodeid)]
