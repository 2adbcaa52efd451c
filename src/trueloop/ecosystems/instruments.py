"""Fitting one run of a check with every ecosystem's reporters and options."""

import dataclasses
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from trueloop.ecosystems.invocation import Invocation, Order
from trueloop.ecosystems.known import ECOSYSTEMS

_REPORTERS = Path(__file__).with_name("reporters")


def instrumented(
    command: str, env: Mapping[str, str], *, project: Path, folder: Path, order: Order | None = None
) -> Invocation:
    """The command with every ecosystem's reporters and options added.

    Our reporters are copied to `folder`, which the command must be able to read.
    """
    shutil.copytree(_REPORTERS, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    if order:
        (folder / "order.json").write_text(json.dumps(dataclasses.asdict(order)))
        env = {**env, "TRUELOOP_ORDER": str(folder / "order.json")}
    invocation = Invocation(command, env, project, folder, order)
    for ecosystem in ECOSYSTEMS:
        invocation = ecosystem.instrument(invocation)
    return invocation
