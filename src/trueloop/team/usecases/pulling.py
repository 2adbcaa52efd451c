"""A task's cases as a suite, so that trueloop can measure what an agent reported."""

import copy
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from ruamel.yaml import YAML

from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.core.values import as_text
from trueloop.team.replayable import DESCRIBED, Replayer, checks_itself, replayer_of
from trueloop.team.specs import TOP_SCORE, TaskCase
from trueloop.team.usecases.remote import Remote
from trueloop.team.usecases.tasks import CaseListing, TaskInFull

OUTPUTS = "outputs.csv"
_AGENT_SECONDS = 600
_ONE_WORD = re.compile(r"[\u3400-\u9fff]{1,4}|[^\s\u3400-\u9fff]+")
_FOUND_OR_UNKNOWN = {
    "contains": "{{expected}}",
    "inconclusive": "`expected` is a description, and its words are not in the output; pull with --judge",
}


@dataclass(frozen=True)
class Pulled:
    text: str
    cases: int
    version: int
    left_out: int
    undecidable: list[str]
    """The cases whose `expected` is a description, which without a judge can be found but not ruled out."""


def pull(
    remote: Remote,
    task_id: str,
    agent: str | None,
    judge: str | None,
    *,
    system: str | None = None,
    added: bool = False,
) -> Pulled:
    """`agent` takes steps in words, `system` is the MCP server or the site on which actions are replayed, and `judge`
    scores the outputs. Commands and addresses come from these three alone.

    Cases that an agent `added` after the freeze come only on request: easy ones would raise a measured score.
    """
    path = f"/api/tasks/{quote(task_id, safe='')}"
    task, pages = remote.call("GET", path, answer=TaskInFull), list(_pages_of_cases(remote, path))
    version = pages[0].cases_version
    if any(page.cases_version != version for page in pages):
        raise InputError("the cases changed while they were being read; pull again")
    every = [case for page in pages for case in page.items]
    cases = [case for case in every if added or not case.added_after_freeze]
    if not cases:
        cause = "only cases that an agent added, which --added takes" if every else "no cases yet"
        raise InputError(f"{task_id} has {cause}")
    judge = judge or agent
    if not judge and any(case.dimensions for case in cases):
        raise InputError("the task has rubric cases, which need a judge: give --judge AGENT, or --agent AGENT")
    suite: dict[str, Any] = {"name": task.name, "target": {"recorded": OUTPUTS}}
    replayer = _replayer(cases, agent, system)
    if replayer:
        key = "url" if replayer == "browser" or str(system).startswith(("http://", "https://")) else "command"
        suite["target"] = {replayer: {key: system}}
    elif agent:
        suite["target"] = {"agent": {"run": agent, "about": _inert(task.target.strip() or task.name)}}
    if judge:
        suite |= {"timeout": _AGENT_SECONDS, "concurrency": 4}
    suite["cases"] = [_case(case, bool(agent), bool(replayer), judge) for case in cases]
    text, yaml = io.StringIO(), YAML()
    yaml.width = 120
    text.write(
        f"# Version {version} of a task's cases. To show a run on its page: trueloop push RUN --task {task_id}\n"
    )
    yaml.dump(suite, text)
    undecidable = [case["id"] for case in suite["cases"] if case.get("score") == [_FOUND_OR_UNKNOWN]]
    return Pulled(text.getvalue(), len(cases), version, len(every) - len(cases), undecidable)


def _replayer(cases: Sequence[TaskCase], agent: str | None, system: str | None) -> Replayer | None:
    """The kind of target that takes every case's steps, unless an agent is to."""
    kinds = {case.case_id: replayer_of(case.steps) for case in cases}
    kind = next(filter(None, kinds.values()), None)
    if agent and system:
        raise InputError("give --agent or --system, not both")
    others = [name for name, own in kinds.items() if own is None or own != kind]
    if system and others:
        raise InputError(f"--system replays tool calls or browser actions; {listed(others)} need --agent instead")
    if kind and not agent and not system:
        what = "the MCP server's command or address" if kind == "mcp" else "the site's address"
        raise InputError(f"the task has steps that can be replayed: give {what} with --system, or give --agent")
    return kind if system else None


def _pages_of_cases(remote: Remote, task_path: str) -> Iterator[CaseListing]:
    after: str | None = ""
    while after is not None:
        page = remote.call("GET", f"{task_path}/cases?{urlencode({'limit': 1000, 'after': after})}", answer=CaseListing)
        yield page
        after = page.next


def _case(case: TaskCase, by_agent: bool, replayed: bool, judge: str | None) -> dict[str, Any]:
    written: dict[str, Any] = {"id": case.case_id, "weight": case.weight, "family": case.family}
    in_words = [as_text(step) for step in case.steps] or [case.title]
    if replayed:
        written["steps"] = list(case.steps)
    else:
        written |= {"steps": list(map(_inert, in_words))} if by_agent else {"input": "\n".join(in_words)}
    if replayed and checks_itself(case.steps) and not (case.score or case.dimensions):
        # A suite would compare the last output with an `expected`, which here only describes what the steps check.
        written["vars"] = {"title": case.title, DESCRIBED: case.expected}
    else:
        written |= {"expected": case.expected, "vars": {"title": case.title}, "score": _scorers(case, judge)}
    return {key: value for key, value in written.items() if value}


def _scorers(case: TaskCase, judge: str | None) -> list[Any]:
    if case.score:
        return list(case.score)
    if not judge:
        return ["contains" if _ONE_WORD.fullmatch(case.expected.strip()) else copy.copy(_FOUND_OR_UNKNOWN)]
    ends = {0.0: "The worst", float(TOP_SCORE): "The best"}
    dimensions: list[Any] = [
        {**each.document(), "levels": ends | {float(score): text for score, text in each.levels.items()}}
        for each in case.dimensions
    ]
    dimensions = dimensions or [{"name": "as expected", "levels": {1: case.expected, 0: "Anything else"}}]
    return [{"rubric": {"dimensions": dimensions, "agent": judge}}]


def _inert(text: str) -> str:
    """Disarm template marks: `{{env.NAME}}` would let whoever wrote the case read this machine's variables."""
    return text.replace("{", "{ ").replace("}", " }") if "{{" in text else text
