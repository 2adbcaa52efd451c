"""Proposers other than agents: a function, patch files or a model. Each takes its turn as an agent would."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from trueloop.agents import Reply, Report, Trouble, Turn
from trueloop.agents.confinement import opened, variables_for
from trueloop.agents.loop.budget import Worker
from trueloop.agents.reply import from_file
from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.core.secrets import redact
from trueloop.core.text import clip, decode
from trueloop.evals.spec.masking import masked, replaced
from trueloop.improve.proposal import Proposal
from trueloop.improve.reply_schemas import reply_schemas
from trueloop.improve.task import CASES, SOURCE, Task
from trueloop.runtime import models
from trueloop.runtime.files import write_file
from trueloop.workcopy.git.command import Git
from trueloop.workcopy.sandbox import RunDir, require_sandbox_or_leave

EXHAUSTED = "exhausted"
"""A key of the reply: there is nothing more to propose."""
UNAPPLIED = "unapplied"
"""A key of the reply: why the change could not be made."""
_CALLER = "trueloop.improve.caller"
_FILES_BYTES = 200_000
_HEADER = re.compile(r"^(pattern|subject|layer|expected|risk|validation|cases)[ \t]*[:：][ \t]*(.+)", re.I | re.M)
_DIFF = re.compile(r"^(?:diff --git |--- \S.*\n\+\+\+ )", re.MULTILINE)
_PATCHED = re.compile(r"^(?:\+\+\+|---) (\S[^\t\r\n]*)", re.MULTILINE)

Function = Callable[[Task], Mapping[str, Any] | None]


def _report(began: float, data: Mapping[str, Any], usage: Usage | None = None, problem: str = "") -> Report:
    reply = Reply(data=json.loads(json.dumps(data, default=list)), problem=problem)
    return Report(0, time.monotonic() - began, False, usage or Usage(usd=0), "", "", reply, None)


def _task(run_dir: RunDir, turn: Turn) -> Task:
    return Task.read(run_dir.exchange, run_dir.folder / run_dir.root, turn.round, turn.brief)


@dataclass(frozen=True)
class FunctionProposer:
    """A function of our own or of the caller's, run in this process. It returns None when it has no more ideas."""

    function: Function
    name: str = "function"
    reports_cost = True

    def work(self, run_dir: RunDir, turn: Turn) -> Report:
        began = time.monotonic()
        proposal = self.function(_task(run_dir, turn))
        return _report(began, {EXHAUSTED: True} if proposal is None else {"proposal": proposal})


@dataclass(frozen=True)
class NamedFunctionProposer:
    """A function of the project, named as `module:function`. It runs in the sandbox, as a proposal may change it."""

    name: str
    reports_cost = True

    def work(self, run_dir: RunDir, turn: Turn) -> Report:
        began, reply = time.monotonic(), run_dir.exchange / "reply.json"
        argv = [sys.executable, "-B", "-m", _CALLER, self.name, str(run_dir.exchange), str(turn.round)]
        env, brief = variables_for(run_dir, turn), turn.brief.encode(errors="replace")
        done = opened(run_dir).run(argv, env=env, timeout=turn.timeout, stdin=brief, merge=True)
        said = redact(done.stdout, run_dir.secrets).strip()
        if done.could_not_start:
            return replace(_report(began, {}), trouble=Trouble("cannot_start", said.rpartition("\n")[2]))
        found = None if done.code else from_file(reply, lambda text: redact(text, run_dir.secrets))
        problem = "the function ran out of time" if done.timed_out else f"the function failed: {said[-300:]}"
        return replace(_report(began, {}), reply=found or Reply(problem=problem), transcript=clip(said, 20_000))


@dataclass(frozen=True)
class PatchProposer:
    """Patch files, one a round. Lines such as `pattern: ...` above the diff are the proposal."""

    patches: Sequence[tuple[str, str]]
    name = "patch"
    reports_cost = True

    @classmethod
    def of(cls, files: Sequence[Path]) -> "PatchProposer":
        patches = [(file.name, decode(file.read_bytes())) for file in files]
        if plain := [name for name, content in patches if not _DIFF.search(content)]:
            raise InputError(f"{plain[0]}: holds no diff; make one with `git diff` or `diff -u`")
        return cls(patches)

    def work(self, run_dir: RunDir, turn: Turn) -> Report:
        began, task = time.monotonic(), _task(run_dir, turn)
        tried = [each[SOURCE] for each in task.proposals if each["campaign"] == task.campaign]
        left = [patch for patch in self.patches if _source(*patch) not in tried]
        if not left:
            return _report(began, {EXHAUSTED: True})
        name, content = left[0]
        start = next(_DIFF.finditer(content)).start()
        said = {key.lower(): value.strip() for key, value in _HEADER.findall(content[:start])}
        diff = content[start:].removesuffix("\n") + "\n"
        if diff.partition("\n")[0].endswith("\r"):  # The patch was saved so; the files that it is for need not be.
            diff = diff.replace("\r\n", "\n")
        paths = _PATCHED.findall(diff)
        prefixed = all(path.startswith(("a/", "b/", "/dev/null")) for path in paths)
        paths = [path[2:] if prefixed else path for path in paths if path != "/dev/null"]
        # `git diff` names files from the top of the repository, and `diff -u` from where it was run.
        from_top = run_dir.root == "." or all(path.startswith(f"{run_dir.root}/") for path in paths)
        options = ["--recount", "--ignore-whitespace", "--unidiff-zero", "-C1", f"-p{int(prefixed)}"]
        options += [] if from_top else [f"--directory={run_dir.root}"]
        done = Git(run_dir.folder).attempt("apply", *options, stdin=diff.encode())
        editable, inner = task.editable, {path.removeprefix(f"{run_dir.root}/") for path in paths}
        proposal = {
            **dict.fromkeys(("expected", "risk", "validation"), "not stated"),
            "pattern": said.pop("subject", name),
            "layer": max(editable, key=lambda layer: len(inner.intersection(editable[layer]))),
            **said,
            "cases": re.findall(r"[^\s,，;]+", said.get("cases", "")),
        }
        failure = {UNAPPLIED: done.stderr.decode(errors="replace").strip()} if done.returncode else {}
        return _report(began, {"proposal": proposal, SOURCE: _source(name, content), **failure})


def _source(name: str, content: str) -> str:
    return f"{name} {digest(content)}"


@dataclass(frozen=True)
class SealedProposer:
    """Any proposer, told where its cases are, and with the suite's secrets masked in what it says."""

    proposer: Worker
    hidden: list[tuple[str, str]]

    @property
    def name(self) -> str:
        return str(replaced(self.proposer.name, self.hidden))

    @property
    def reports_cost(self) -> bool:
        return self.proposer.reports_cost

    def work(self, run_dir: RunDir, turn: Turn) -> Report:
        turn = replace(turn, given={**turn.given, "TRUELOOP_CASES": str(run_dir.exchange.resolve() / CASES)})
        report, hidden = self.proposer.work(run_dir, turn), self.hidden
        return replace(
            report,
            last_words=masked(report.last_words, hidden),
            transcript=masked(report.transcript, hidden),
            reply=Reply(**replaced(asdict(report.reply), hidden)),
            trouble=report.trouble and replace(report.trouble, message=masked(report.trouble.message, hidden)),
        )


class _Replacement(BaseModel):
    """`old` stands exactly once in the file. If it is empty, `new` is added at the end, or makes the file."""

    path: str
    old: str
    new: str


class _Answer(BaseModel):
    proposal: Proposal
    edits: list[_Replacement]


@dataclass(frozen=True)
class ModelProposer:
    model: models.Model

    def __post_init__(self) -> None:
        require_sandbox_or_leave("the code that a model proposes")

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def reports_cost(self) -> bool:
        return self.model.price is not None or not self.model.url

    def work(self, run_dir: RunDir, turn: Turn) -> Report:
        began, task = time.monotonic(), _task(run_dir, turn)
        names = dict.fromkeys(name for own in task.editable.values() for name in own)
        files = [name for name in names if not (task.folder / name).is_symlink()]
        share = _FILES_BYTES // (len(files) or 1)
        shown = (models.fenced(name, clip(decode((task.folder / name).read_bytes()), share)) for name in files)
        prompt = "\n\n".join([turn.brief.rpartition("## Your reply")[0] + "## The files", *shown])

        def check(answer: _Answer) -> None:
            if unknown := set(answer.proposal.cases).difference(case["id"] for case in task.cases):
                raise ValueError(f"no train case has the id {min(unknown)}")
            _edited(run_dir, answer.edits)

        asking = models.ask_json(self.model, prompt, _Answer, check=check, schemas=reply_schemas(task))
        try:
            answer = asyncio.run(asyncio.wait_for(asking, turn.timeout))
        except TimeoutError:
            return replace(_report(began, {}, Usage(), "the model ran out of time"), timed_out=True)
        except models.ModelError as error:
            trouble = None if error.kind == "nonsense" else Trouble("unreachable", str(error))
            return replace(_report(began, {}, error.usage, str(error)), trouble=trouble, transcript=error.text)
        for path, content in _edited(run_dir, answer.value.edits).items():
            write_file(path, content)
        report = _report(began, {"proposal": answer.value.proposal.model_dump()}, answer.usage)
        return replace(report, transcript=f"{answer.reasoning}\n{answer.text}".strip())


def _edited(run_dir: RunDir, edits: Sequence[_Replacement]) -> dict[Path, bytes]:
    """The new contents of each edited file. A ValueError goes back to the model, which may then try again."""
    files: dict[Path, bytes] = {}
    top = run_dir.folder.resolve()
    for edit in edits:
        path = (run_dir.folder / run_dir.root / edit.path).resolve()
        blocked = path.is_dir() or any(parent.is_file() for parent in path.parents)
        if blocked or not path.is_relative_to(top) or ".git" in path.relative_to(top).parts:
            raise ValueError(f"{edit.path} is no file of the project")
        content = files.get(path, path.read_bytes() if path.exists() else b"")
        ending = "\r\n" if b"\r\n" in content else "\n"
        old, new = (text.replace("\r\n", "\n").replace("\n", ending).encode() for text in (edit.old, edit.new))
        if old and content.count(old) != 1:
            raise ValueError(f"{edit.path} holds the text to replace {content.count(old)} times, not once")
        gap = ending.encode() if content and not content.endswith(b"\n") else b""
        files[path] = content.replace(old, new) if old else content + gap + new
    return files
