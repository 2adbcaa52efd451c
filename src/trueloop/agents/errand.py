"""One turn of an agent in a scratch folder, for work whose product is its reply: trying, judging, drafting."""

import asyncio
import contextlib
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from trueloop import process
from trueloop.agents.agent import Agent
from trueloop.agents.presets import PRESETS
from trueloop.agents.turn import Report, Turn
from trueloop.core.contract import Isolation
from trueloop.core.text import clip
from trueloop.sandbox import Access, Room, why_no_sandbox

_LINE_BYTES = 300
HOW_TO_REPLY = (
    "Write that JSON object to the file that $TRUELOOP_REPLY names. If you cannot write files, end your last message "
    "with it."
)


@contextlib.contextmanager
def scratch_room(agent: Agent, project: Path, *, confined: bool) -> Iterator[Room]:
    """`confined` uses the sandbox where there is one: an agent that reads a system's output may be misled by it.

    A coding agent starts in the scratch folder. Any other command starts in `project`, where it was written for.
    """
    isolation = Isolation.SANDBOX if confined and not why_no_sandbox() else Isolation.NONE
    start = "." if agent.name in PRESETS else str(project.resolve())
    with tempfile.TemporaryDirectory(prefix="trueloop-", ignore_cleanup_errors=True) as top:
        folder = Path(top, "work").resolve()
        folder.mkdir()
        yield Room(folder, folder, Path(top, "exchange"), isolation, start, access=Access(read=(project,)))


async def send(agent: Agent, room: Room, turn: Turn) -> Report:
    """When cancelled, it ends the agent and waits until that is done."""
    turn = replace(turn, env={**turn.env, "TRUELOOP_SCRATCH": str(room.folder)})
    cancelled = threading.Event()
    # A thread of its own: in a shared pool, time spent in the queue would count against the agent.
    thread = ThreadPoolExecutor(1, initializer=process.called_off.set, initargs=(cancelled,))
    working = asyncio.get_running_loop().run_in_executor(thread, agent.work, room, turn)
    thread.shutdown(wait=False)
    try:
        await asyncio.wait([working])
    except asyncio.CancelledError:
        cancelled.set()
        await asyncio.wait([working])
        working.exception()
        raise
    return working.result()


def why_no_reply(report: Report) -> str:
    if report.trouble:
        return f"the agent could not work: {report.trouble.message}"
    if report.timed_out:
        return "the agent ran out of time"
    if report.reply.problem or report.reply.data:
        return report.reply.problem
    last_line = clip(report.transcript.rpartition("\n")[2], _LINE_BYTES)
    return f"the agent exited with {report.exit_code} and gave no reply: {last_line}".removesuffix(": ")
