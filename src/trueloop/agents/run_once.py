"""One turn of an agent in a scratch folder, for work whose product is its reply: trying, judging, drafting."""

import asyncio
import contextlib
import os
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from trueloop.agents.agent import Agent
from trueloop.agents.turn import Report, Turn
from trueloop.core import specs
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.text import clip
from trueloop.ecosystems import toolchains
from trueloop.runtime import process
from trueloop.workcopy.git import Checkout, ProjectSecrets
from trueloop.workcopy.sandbox import Access, RunDir, reach, stand_in_for, why_no_sandbox
from trueloop.workcopy.sandbox.backends import backend_for
from trueloop.workcopy.sandbox.spec import Isolation, SandboxRules

_LINE_BYTES = 500
_DEPENDENCIES = (*toolchains.PACKAGE_FOLDERS, "venv")
_HAS_A_TARGET = re.compile(rb"""\btarget["']?\s*:""")
HOW_TO_REPLY = (
    "Write that JSON object to the file that $TRUELOOP_REPLY names. If you cannot write files, end your last message "
    "with it."
)


class Grants(Protocol):
    """The keys of a suite that say what its agents may reach."""

    @property
    def sandbox(self) -> SandboxRules: ...

    @property
    def agent_env(self) -> tuple[str, ...]: ...


class ProjectView:
    """What such an agent sees of a project: its repository, without the history, the suites or their cases.

    A coding agent starts in the scratch folder. Any other command starts in the project, which it was written for.
    """

    def __init__(
        self,
        agent: Agent,
        project: Path,
        suite: Grants | None = None,
        *,
        system: Path | None = None,
        names: Sequence[str] = (),
    ) -> None:
        """An agent that only reads is kept from the project's `.env` files too.

        One that has to use the `system`, which is `project` or a candidate's copy of it, finds a copy of that in the
        project's place, for the system to write to. A sandbox that cannot mount shows `system` itself, read-only.
        `names` are variables that it gets besides the suite's `agent_env`.
        """
        why = why_no_sandbox()
        if why and suite and suite.sandbox.required:
            raise BrokenEnvironment(f"the suite requires the sandbox, and {why}")
        self._agent, self._isolation = agent, Isolation.NONE if why else Isolation.SANDBOX
        project, source = project.resolve(), (system or project).resolve()
        mounts = backend_for(self._isolation).mounts_at_checkout
        self.folder = project if mounts else source
        """The project's folder, as the agent finds it."""
        self._source = _repository_around(source)
        self._top = (self.folder, *self.folder.parents)[len(source.relative_to(self._source).parts)]
        secrets = ProjectSecrets(project)
        self._secrets = tuple(secrets.all)

        granted = Access.by(suite.sandbox, project, (*suite.agent_env, *names)) if suite else Access()
        state = [Path(name).expanduser() for name in filter(None, [os.environ.get("TRUELOOP_HOME")])]
        of_a_candidate = source != project  # Its copy has never held the suite.
        suites = () if of_a_candidate else _suites_in(project)
        history = (self._top / ".git", *Checkout(self._top).git_folder_elsewhere())
        hide = (*suites, *history, *state, *(() if system else secrets.dotenvs))
        installed = [folder / name for folder in {self._top, project} for name in _DEPENDENCIES]
        self._copied = bool(system) and mounts and (of_a_candidate or not _crowded(self._top))
        seen = installed if self._copied else [path for path in _parts_of(self._top) if path not in hide]
        self._access = replace(
            granted,
            read=(*seen, *granted.read),
            hide=tuple(path for path in hide if not self._top.is_relative_to(path)),
            tools=tuple(folder / "bin" for folder in installed),
        )

    @contextlib.contextmanager
    def run_dir(self) -> Iterator[RunDir]:
        with tempfile.TemporaryDirectory(prefix="trueloop-", ignore_cleanup_errors=True) as scratch:
            folder, access = Path(scratch, "work").resolve(), self._access
            folder.mkdir()
            if self._copied:
                copy = stand_in_for(self._source, Path(scratch, "project"), without=(".git", *_DEPENDENCIES))
                access = replace(access, stand_ins=(replace(copy, place=self._top),))
            start = "." if self._agent.is_coding_cli else str(self.folder)
            exchange = Path(scratch, "exchange")
            yield RunDir(folder, folder, exchange, self._isolation, start, access=access, secrets=self._secrets)


def _crowded(folder: Path) -> bool:
    return reach.crowded(folder, Path.home().resolve())


def _repository_around(folder: Path) -> Path:
    tops = (each for each in (folder, *folder.parents) if (each / ".git").exists() and not _crowded(each))
    return next(tops, folder)


def _parts_of(project: Path) -> list[Path]:
    """The paths that count as the project. For a suite in the home folder, say, only the files beside it do."""
    if not _crowded(project):
        return [project]
    return [path for path in project.iterdir() if path.is_file() and not path.name.startswith(".")]


def _suites_in(folder: Path) -> Iterator[Path]:
    """The suite files in `folder` and their tables of cases, which hold the expected answers."""
    for file in (path for path in folder.iterdir() if path.suffix in (".yaml", ".yml", ".json")):
        with contextlib.suppress(OSError, InputError):
            content = file.read_bytes() if file.stat().st_size <= specs.MAX_BYTES else b""
            document = _HAS_A_TARGET.search(content.replace(b"\0", b"")) and specs.parse(content, file.name)
            cases = document.get("cases") if isinstance(document, dict) and "target" in document else None
            if cases:
                yield file
                if isinstance(cases, str):
                    yield folder / Path(cases).expanduser()


async def send(agent: Agent, run_dir: RunDir, turn: Turn) -> Report:
    """Run the turn without blocking the event loop. When cancelled, it ends the agent and waits for that."""
    turn = replace(turn, given={**turn.given, "TRUELOOP_SCRATCH": str(run_dir.folder)})
    cancelled = threading.Event()
    # A thread of its own: in a shared pool, time spent in the queue would count against the agent.
    thread = ThreadPoolExecutor(1, initializer=process.called_off.set, initargs=(cancelled,))
    working = asyncio.get_running_loop().run_in_executor(thread, agent.work, run_dir, turn)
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
