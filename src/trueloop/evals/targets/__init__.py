"""The systems that a suite can be pointed at. Each kind is the module of its name, imported when it is asked for."""

import importlib
from contextlib import AbstractAsyncContextManager, nullcontext

from trueloop.core.extras import needs
from trueloop.evals.targets.base import Setting, Target, TargetFailure, Trial

__all__ = ["Setting", "Target", "TargetFailure", "Trial", "open_target"]


def open_target(setting: Setting) -> AbstractAsyncContextManager[Target]:
    target = setting.suite.target
    with needs("http", "an HTTP target") if target.http else nullcontext():
        module = importlib.import_module(f"trueloop.evals.targets.{target.kind}")
    opened: AbstractAsyncContextManager[Target] = module.open_target(getattr(target, target.kind), setting)
    return opened
