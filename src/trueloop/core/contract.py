"""A contract: a task, and the checks that define "done"."""

import posixpath
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from trueloop.core.specs import Spec

REPORT = "{report}"


class Isolation(StrEnum):
    NONE = "none"
    SANDBOX = "sandbox"


def _inside(path: str) -> str:
    clean = posixpath.normpath(path)
    if clean.startswith("/") or clean.split("/")[0] == "..":
        raise ValueError(f"'{path}' must be a relative path that stays inside the project")
    return clean


def _pattern(pattern: str) -> str:
    if pattern.startswith("!"):
        raise ValueError(f"'{pattern}': patterns cannot be negated; list what is meant instead")
    return pattern[1:] if pattern.startswith("./") else pattern


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
InnerPath = Annotated[Text, AfterValidator(_inside)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_one_or_more, json_schema_input_type=list[str] | str)]
Patterns = Annotated[
    tuple[Annotated[Text, AfterValidator(_pattern)], ...],
    BeforeValidator(_one_or_more, json_schema_input_type=list[str] | str),
]


class Check(Spec):
    run: Text
    """A shell command. `{report}` stands for the file or folder where it writes its test results."""
    report: InnerPath | None = None
    """A file, folder or glob where the command leaves test results of its own accord."""


class Criterion(Spec):
    text: Text
    tests: Texts = ()
    """Patterns of the tests, or names of the checks, that prove it. With none it is left to a person."""
    id: Text | None = None
    type: Text | None = None
    """A label for acceptance files, such as unit or integration."""


class Hidden(Spec):
    source: Text = Field(alias="from")
    """A folder outside git."""
    to: InnerPath = "."
    """Where it is laid over the snapshot when judging."""


def _variable(name: str) -> str:
    if "=" in name:
        raise ValueError("list names only, such as DATABASE_URL; values come from your environment")
    return name


Variables = Annotated[
    tuple[Annotated[Text, AfterValidator(_variable)], ...],
    BeforeValidator(_one_or_more, json_schema_input_type=list[str] | str),
]


class SandboxRules(Spec):
    required: bool = False
    """Refuse to run where the sandbox does not start."""
    read: Texts = ()
    """More paths that checks and agents may read."""
    write: Texts = ()
    """More paths that checks and agents may write."""


class Stop(Spec):
    rounds: int | None = Field(default=None, ge=1)
    """Most rounds. Unset, a loop goes past 20 only while each round leaves fewer failures."""
    stalled: int = Field(default=3, ge=1)
    """Rounds in a row with no new best."""
    same_error: int = Field(default=5, ge=2)
    """Rounds since the best that end in the same errors."""
    same_place: int = Field(default=5, ge=2)
    """Rounds in a row that edit the same lines and gain nothing."""
    minutes: float | None = Field(default=None, gt=0)
    """Time for the whole loop."""
    round_minutes: float = Field(default=60, gt=0)
    """Time for the agent in one round. What it has done by then is judged."""
    usd: float | None = Field(default=None, gt=0)
    """Cost of the whole loop."""


def _short_form(key: str, model: type[Spec]) -> BeforeValidator:
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=model | str
    )


class Contract(Spec):
    """A task, and the checks that define "done"."""

    id: Text = "task"
    task: Text
    """What the agent is asked to do."""
    criteria: tuple[Annotated[Criterion, _short_form("text", Criterion)], ...] = ()
    """What must be true when the task is done."""
    root: InnerPath = "."
    """The folder, within the repository, that all paths, patterns and commands start from."""
    setup: Text | None = None
    """A command that prepares a clean copy for the checks."""
    checks: dict[Text, Annotated[Check, _short_form("run", Check)]] = Field(min_length=1)
    """Commands by name. Where one gives no test results, its exit code decides."""
    protect: Patterns = ()
    """Gitignore patterns of files that are judged as frozen and may not be weakened. New files may be added."""
    no_touch: Patterns = ()
    """Gitignore patterns where nothing may change or be added."""
    max_new_files: int | None = Field(default=None, ge=0)
    hidden: Hidden | None = None
    """Tests that the agent never sees."""
    known_failing: Texts = ()
    """Patterns of tests that are red at the freeze and no part of the task."""
    env: Variables = ()
    """Names of variables that the checks get, beyond the harmless ones."""
    agent_env: Variables = ()
    """Names of variables that agents get, beyond the harmless ones and their preset's. The checks do not get them."""
    include: Annotated[
        tuple[InnerPath, ...], BeforeValidator(_one_or_more, json_schema_input_type=list[str] | str)
    ] = ()
    """Ignored files that the checks need, taken at the freeze."""
    network: Literal["host", "none"] = "host"
    """Whether the checks have a network. Where there are hidden tests, the default is none."""
    sandbox: SandboxRules = SandboxRules()
    timeout: float | None = Field(default=None, gt=0, le=604_800)
    """Seconds for each check. By default it is derived from the baseline."""
    baseline_runs: int | None = Field(default=None, ge=2)
    """How often the freeze runs the tests to find flaky ones. By default twice, and up to 8 times if they are quick."""
    stop: Stop = Stop()
    depends_on: Texts = ()
    """In a folder of contracts, the ids of those that must be done first."""

    @model_validator(mode="before")
    @classmethod
    def _hidden_tests_stay_here(cls, data: Any) -> Any:
        """They run beside the agent's code, which could send them out."""
        offline = isinstance(data, Mapping) and data.get("hidden") and data.get("network") is None
        return {**data, "network": "none"} if offline else data
