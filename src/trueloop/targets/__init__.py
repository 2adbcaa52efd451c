"""The systems that a suite can be pointed at. Each kind is the module of its name, imported when a suite asks for it."""

import importlib
from contextlib import AbstractAsyncContextManager

from trueloop.targets.base import Setting, Target, TargetFailure, Trial

__all__ = ["Setting", "Target", "TargetFailure", "Trial", "open_target"]


def open_target(setting: Setting) -> AbstractAsyncContextManager[Target]:
    target = setting.suite.target
    module = importlib.import_module(f"trueloop.targets.{target.kind}")
    opened: AbstractAsyncContextManager[Target] = module.open_target(getattr(target, target.kind), setting)
    return opened
