"""An agent proposes cases for a goal. They go into a file of their own, for a person to read and freeze."""

import asyncio
import contextlib
import io
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from trueloop import agents
from trueloop.agents import run_once
from trueloop.core import specs
from trueloop.core.digests import digest
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Usage
from trueloop.core.text import clip
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.masking import Masks, replaced
from trueloop.evals.spec.readiness import CaseRequirements
from trueloop.evals.spec.steps import ACTIONS
from trueloop.evals.spec.suite import Case, Suite
from trueloop.evals.spec.version import document_of
from trueloop.evals.targets.system import describe
from trueloop.evals.usecases import suites
from trueloop.runtime import models
from trueloop.runtime.files import writing
from trueloop.runtime.tables.reading import spec_bytes
from trueloop.workcopy.git import ProjectSecrets

MAX_CASES = 500
_TURN_SECONDS = 1800
_INTERFACE_BYTES = 150_000
_EXAMPLES = 30
_EXAMPLE_BYTES = 600
# A person tries a draft before freezing it, and that must neither run the agent's code nor call a judge of its choice.
_PERSONS_SCORERS = ("python", "command", "rubric", "similar", "unchecked")

_BRIEF = """\
# Propose test cases

Goal: {goal}

Write cases that would show whether the system meets this goal: ordinary use first, then edges and refusals. Ten to \
thirty is usual. Take each expected value from the goal and the interface, not from what the system does today. A \
person will read them all. The system's folder is {folder}; change nothing in it.

{data_rule}

{material}

## Your reply

One JSON object: `{{"cases": [...], "notes": "what a reviewer should know"}}`. A case has:

- `id`, a few words joined by hyphens, and `family`, for cases of one kind.
- `input`, for one call. Or `steps`, for several, with `cleanup` for steps that undo them.
- `expected`, for the output of the call or of the last step. The suite's scorers compare them; with none, they must \
be equal. Or `score`, a list of further checks such as `{{"contains": "x"}}`, `{{"regex": "^x"}}` and \
`{{"equals": 3, "at": "$.total"}}`.
- `vars`, for any other `{{{{name}}}}` that the suite uses.

A step is `{{"input": ...}}`{own_keys}. It may also have `expect`, a text that its output must contain or fields \
that it must have, and `as`, a name: after `"as": "note"`, later steps can use `{{{{note.id}}}}`. Cases run side by \
side, so put `{{{{trace_id}}}}` in the name of anything that one creates.

{how}
"""
_AGAIN = """
## Your first reply

These could not be used. Reply with corrected cases in their place; the others are kept already.

{problems}
"""


@dataclass
class SuiteDraft:
    """The cases that an agent proposed, by id and as it wrote them."""

    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    """What was wrong in the agent's last reply."""
    notes: str = ""
    usage: Usage = field(default_factory=Usage)
    file: Path | None = None
    """None if no case could be used."""


def draft_suite(goal: str, path: Path, agent_spec: str) -> SuiteDraft:
    if not goal.strip():
        raise InputError("say what the cases should show")
    document, agent = _written(path), agents.resolve(agent_spec)
    suite = specs.validate(Suite, {**document, "cases": document.get("cases") or []}, path.name)
    if suite.target.kind == "recorded":
        raise InputError(f"{path.name}: its outputs are recorded already, so a new case would have none")
    if missing := agent.missing(os.environ):
        raise BrokenEnvironment(missing)
    draft = asyncio.run(_ask(agent, goal.strip(), suite, path))
    if draft.cases:
        draft.file = _save({**document, "cases": list(draft.cases.values())}, path)
    return draft


def _written(path: Path) -> dict[str, Any]:
    """A suite that need have no cases yet."""
    try:
        document = specs.parse(spec_bytes(path), path.name)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read: {error.strerror}. It must name the system, as in `target: {{command: ./bot}}`"
        ) from None
    if not isinstance(document, dict):
        raise InputError(f"{path.name}: must be a mapping that has a `target`")
    return document


def _existing(suite: Suite, path: Path) -> list[Case]:
    folder = path.absolute().parent
    if not suite.cases or (isinstance(suite.cases, str) and not (folder / Path(suite.cases).expanduser()).exists()):
        return []
    return list(suites.suite_version_of(suite, folder, path.name).cases.values())


async def _ask(agent: agents.Agent, goal: str, suite: Suite, path: Path) -> SuiteDraft:
    folder, existing = path.absolute().parent, _existing(suite, path)
    secrets = RunSecrets([*Masks(suite, os.environ).values.values(), *ProjectSecrets(folder).all])
    interface = await describe(suite, Site(folder, folder, dict(os.environ)), secrets)
    brief = _brief(goal, suite, folder, _material(suite, interface, existing, secrets))
    draft, case_filter = SuiteDraft(), _CaseFilter(suite, existing)
    with run_once.ProjectView(agent, folder, suite).run_dir() as run_dir:
        for number in (1, 2):
            turn = agents.Turn(brief, number, _TURN_SECONDS, read_only=True)
            report = await run_once.send(agent, run_dir, turn)
            draft.usage += report.usage
            if report.trouble or report.timed_out:
                if draft.cases:
                    break
                raise BrokenEnvironment(run_once.why_no_reply(report))
            draft.notes = "\n".join(dict.fromkeys(filter(None, (draft.notes, report.reply.notes))))
            draft.refused = case_filter.take(report, draft.cases) or ([] if draft.cases else ["the reply has no cases"])
            if not draft.refused:
                break
            brief += _AGAIN.format(problems="\n".join(f"- {problem}" for problem in draft.refused[:50]))
    return draft


def _material(suite: Suite, interface: str, existing: Sequence[Case], secrets: RunSecrets) -> dict[str, str]:
    def shown(value: Any, limit: int) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return clip(replaced(text, secrets.masks), limit)

    # The same agent may be asked to improve the system, and so sees no case that is held back from it.
    examples = [document_of(case) for case in existing if case.split in (None, "train")][:_EXAMPLES]
    settings = suite.model_dump(mode="json", include={"target", "score", "secrets"}, exclude_defaults=True)
    return {
        "the suite": shown(settings, _INTERFACE_BYTES),
        "the system's interface": shown(interface, _INTERFACE_BYTES),
        "cases that exist already": "\n".join(shown(example, _EXAMPLE_BYTES) for example in examples),
    }


def _brief(goal: str, suite: Suite, folder: Path, material: Mapping[str, str]) -> str:
    own_keys = ""
    if action := ACTIONS.get(suite.target.kind):
        own_keys = ", or has the keys in the schema above"
        material = {**material, "the JSON Schema of a step's own keys": json.dumps(action.model_json_schema())}
    elif suite.target.kind == "agent":
        own_keys = ", with one sentence for a tester to carry out"
    return _BRIEF.format(
        goal=goal,
        folder=folder,
        data_rule=models.DATA_RULE,
        material="\n\n".join(models.fenced(name, text) for name, text in material.items() if text),
        own_keys=own_keys,
        how=run_once.HOW_TO_REPLY,
    )


class _CaseFilter:
    """Lets through the cases that are new, and that `eval` could run."""

    def __init__(self, suite: Suite, existing: Sequence[Case]) -> None:
        self._needs = CaseRequirements(suite)
        self._asked = {_question(case) for case in existing}
        self._ids = {case.id for case in existing}

    def take(self, report: agents.Report, kept: dict[str, dict[str, Any]]) -> list[str]:
        """Adds to `kept`, and returns what is wrong with the others."""
        proposed = report.reply.data.get("cases")
        if not isinstance(proposed, list):
            return [run_once.why_no_reply(report) or "the reply has no list under `cases`"]
        if len(proposed) > MAX_CASES:
            return [f"the reply has more than the limit of {MAX_CASES} cases"]
        problems = []
        for number, item in enumerate(proposed, 1):
            place = f"case {(isinstance(item, dict) and item.get('id')) or number}"
            try:
                case = self._checked(specs.validate(Case, item, place), place)
            except InputError as error:
                problems.append(clip(str(error), _EXAMPLE_BYTES))
                continue
            question = _question(case)
            if question not in self._asked:
                self._asked.add(question)
                name = case.id if case.id and case.id not in self._ids else f"{case.id or 'case'}-{question[:6]}"
                self._ids.add(name)
                kept[name] = {"id": name} | {key: value for key, value in item.items() if key != "id"}
        return problems

    def _checked(self, case: Case, place: str) -> Case:
        if kind := next((spec.kind for spec in case.score if spec.kind in _PERSONS_SCORERS), None):
            raise InputError(f"{place}: only a person may add a {kind} scorer")
        if any(spec.transform for spec in case.score):
            raise InputError(f"{place}: only a person may add a transform")
        if lack := self._needs.unmet_by(case):
            raise InputError(f"{place}: {lack}")
        return case


def _question(case: Case) -> str:
    document = document_of(case)
    return digest([document.get(key) for key in ("input", "vars", "steps")])


def _save(document: Mapping[str, Any], path: Path) -> Path:
    """Beside the suite, so that its paths hold, and never over an earlier draft."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 120
    yaml.indent(sequence=4, offset=2)
    yaml.dump(dict(document), text)
    for number in itertools.count(1):
        file = path.with_name(f"{path.stem}.draft{number if number > 1 else ''}.yaml")
        with contextlib.suppress(FileExistsError), writing(file), file.open("x", encoding="utf-8") as stream:
            stream.write(f"# An agent proposed these cases. Read each one before you rely on it.\n{text.getvalue()}")
            break
    return file
