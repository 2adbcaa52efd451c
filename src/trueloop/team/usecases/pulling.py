"""A task's cases as a suite, so that trueloop can measure what an agent reported."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from ruamel.yaml import YAML

from trueloop.core.errors import InputError
from trueloop.team.specs import TOP_SCORE, TaskCase
from trueloop.team.usecases.remote import Remote
from trueloop.team.usecases.tasks import CaseListing, TaskInFull

OUTPUTS = "outputs.csv"
_AGENT_SECONDS = 600


@dataclass(frozen=True)
class Pulled:
    text: str
    cases: int
    version: int
    left_out: int


def pull(remote: Remote, task_id: str, agent: str | None, judge: str | None, *, added: bool = False) -> Pulled:
    """`agent` takes the cases' steps, and `judge` scores what it saw. Commands come from these two alone.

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
    if agent:
        suite["target"] = {"agent": {"run": agent, "about": _inert(task.target.strip() or task.name)}}
    if judge:
        suite |= {"timeout": _AGENT_SECONDS, "concurrency": 4}
    suite["cases"] = [_case(case, bool(agent), judge) for case in cases]
    text, yaml = io.StringIO(), YAML()
    yaml.width = 120
    text.write(
        f"# Version {version} of a task's cases. To show a run on its page: trueloop push RUN --task {task_id}\n"
    )
    yaml.dump(suite, text)
    return Pulled(text.getvalue(), len(cases), version, len(every) - len(cases))


def _pages_of_cases(remote: Remote, task_path: str) -> Iterator[CaseListing]:
    after: str | None = ""
    while after is not None:
        page = remote.call("GET", f"{task_path}/cases?{urlencode({'limit': 1000, 'after': after})}", answer=CaseListing)
        yield page
        after = page.next


def _case(case: TaskCase, stepwise: bool, judge: str | None) -> dict[str, Any]:
    steps = list(case.steps) or [case.title]
    written: dict[str, Any] = {"id": case.case_id, "weight": case.weight, "family": case.family}
    written |= {"steps": [_inert(step) for step in steps]} if stepwise else {"input": "\n".join(steps)}
    written |= {"expected": case.expected, "vars": {"title": case.title}, "score": ["contains"]}
    if judge:
        ends = {0.0: "The worst", float(TOP_SCORE): "The best"}
        dimensions: list[Any] = [
            {**each.document(), "levels": ends | {float(score): text for score, text in each.levels.items()}}
            for each in case.dimensions
        ]
        dimensions = dimensions or [{"name": "as expected", "levels": {1: case.expected, 0: "Anything else"}}]
        written["score"] = [{"rubric": {"dimensions": dimensions, "agent": judge}}]
    return {key: value for key, value in written.items() if value}


def _inert(text: str) -> str:
    """Disarm template marks: `{{env.NAME}}` would let whoever wrote the case read this machine's variables."""
    return text.replace("{", "{ ").replace("}", " }") if "{{" in text else text
