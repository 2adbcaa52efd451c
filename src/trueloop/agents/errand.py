"""One turn of an agent in a scratch folder, for work whose product is its reply: trying, judging, drafting."""

import asyncio
import contextlib
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trueloop import process
from trueloop.agents.agent import Agent
from trueloop.agents.turn import Report, Turn
from trueloop.core.contract import Isolation
from trueloop.sandbox import Room, why_no_sandbox

HOW_TO_REPLY = (
    "Write that JSON object to the file that $TRUELOOP_REPLY names. If you cannot write files, end your last message "
    "with it."
)


@contextlib.contextmanager
def scratch_room(*, confined: bool) -> Iterator[Room]:
    """`confined` uses the sandbox where there is one: an agent that reads a system's output may be misled by it."""
    isolation = Isolation.SANDBOX if confined and not why_no_sandbox() else Isolation.NONE
    with tempfile.TemporaryDirectory(prefix="trueloop-", ignore_cleanup_errors=True) as top:
        folder = Path(top, "work").resolve()
        folder.mkdir()
        yield Room(folder, folder, Path(top, "exchange"), isolation)


def told_of(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The agent starts elsewhere, and finds the suite's folder by this. Naming it also lets the sandbox show it."""
    return {**env, "TRUELOOP_FOLDER": str(folder)}


async def send(agent: Agent, room: Room, turn: Turn) -> Report:
    """When cancelled, it ends the agent and waits until that is done."""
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
    return f"the agent exited with {report.exit_code} and gave no reply"
