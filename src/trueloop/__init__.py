"""Agents do the work; trueloop decides, from evidence, whether it is done and whether it is better.

The names in `__all__` are the Python API. Each is imported when first used, so that the command starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trueloop.core.errors import BrokenEnvironment, InputError, TrueloopError
    from trueloop.evals.api import Run, compare, evaluate, rescore
    from trueloop.verifier import Finding, Verification, verify

__all__ = ["BrokenEnvironment", "InputError", "Run", "TrueloopError", "compare", "evaluate", "rescore"]
__all__ += ["Finding", "Verification", "verify"]

_MODULES = {
    **dict.fromkeys(("Run", "compare", "evaluate", "rescore"), "evals.api"),
    **dict.fromkeys(("BrokenEnvironment", "InputError", "TrueloopError"), "core.errors"),
    **dict.fromkeys(("Finding", "Verification", "verify"), "verifier"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'trueloop' has no attribute '{name}'")
    return getattr(importlib.import_module(f"trueloop.{_MODULES[name]}"), name)
