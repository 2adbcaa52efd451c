"""Calls a project's proposer in its copy: `python -m trueloop.improve.caller MODULE:FUNCTION EXCHANGE ROUND`"""

import json
import pkgutil
import sys
from pathlib import Path

from trueloop.improve.proposers import EXHAUSTED
from trueloop.improve.task import Task
from trueloop.runtime.process.spawn import CANNOT_START


def main(reference: str, exchange: Path, number: int) -> int:
    module, _, name = reference.rpartition(":")
    try:
        function = pkgutil.resolve_name(f"{module.removesuffix('.py').replace('/', '.')}:{name}")
    except Exception as error:
        print(f"{reference} cannot be loaded: {error!r}")
        return CANNOT_START[0]
    proposal = function(Task.read(exchange, Path.cwd(), number, sys.stdin.read()))
    reply = {EXHAUSTED: True} if proposal is None else {"proposal": proposal}
    (exchange / "reply.json").write_text(json.dumps(reply, default=list))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])))
