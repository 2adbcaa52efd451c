"""Runs at the start of the project's own Python: attaches our reporters to unittest and pytest as they load."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(__file__)
_REPORTERS = {"unittest.runner": "trueloop_unittest", "_pytest.config": "trueloop_pytest"}


class _Finder:
    """Leaves the finding to the others, and attaches a reporter once its runner's module has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        reporter = _REPORTERS.pop(name, None)
        if reporter is None:
            return None
        from importlib.util import find_spec

        spec = find_spec(name)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "path"):  # Only a loader of one file is this module's own.
            return spec
        run = loader.exec_module

        def run_and_attach(module: ModuleType) -> None:
            run(module)
            _load(reporter).attach(module)

        loader.exec_module = run_and_attach
        return spec


def _load(name: str) -> ModuleType:
    sys.path.append(_HERE)
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(_HERE)


def _run_the_hook_we_hide() -> None:
    ours = sys.modules.pop(__name__)
    sys.path[:] = [path for path in sys.path if path != _HERE]
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, ours)


# A runner that a test starts is part of that test.
if "TRUELOOP_TESTING" not in os.environ:
    sys.meta_path.insert(0, _Finder())
_run_the_hook_we_hide()
