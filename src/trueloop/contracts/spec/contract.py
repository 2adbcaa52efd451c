"""A contract: a task, and the checks that define "done"."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trueloop.agents.loop.spec import Stop
from trueloop.core.fields import InnerPath, Patterns, Text, Texts, Variables, one_or_more, short_form
from trueloop.core.specs import Spec
from trueloop.ecosystems.check import Check
from trueloop.workcopy.sandbox.spec import SandboxRules

OF_ITS_TASK = ("criteria", "analysis", "acceptance", "hidden", "depends_on")
"""The keys that another task, which takes over a contract's checks and settings, leaves behind."""


class Criterion(Spec):
    text: Text
    tests: Texts = ()
    """Patterns of the tests, or names of the checks, that prove it. With none it is left to a person."""
    id: Text | None = None
    type: Text | None = None
    """A label for acceptance files, such as unit or integration."""
    required: bool = False
    """It asks for a test, which the agent has to write."""


def sense_of(text: str) -> str:
    """The same for two criteria that differ only in spacing, letter case, width or a last full stop."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".。")


def merged(criteria: Iterable[Criterion]) -> tuple[Criterion, ...]:
    """One for each sense, in the words of the first, and with the tests of all."""
    found: dict[str, Criterion] = {}
    for later in criteria:
        first = found.setdefault(sense_of(later.text), later)
        both = {
            "tests": tuple(dict.fromkeys((*first.tests, *later.tests))),
            "id": first.id or later.id,
            "type": first.type or later.type,
            "required": first.required or later.required,
        }
        if later is not first:
            found[sense_of(later.text)] = first.model_copy(update=both)
    return tuple(found.values())


class Hidden(Spec):
    source: Text = Field(alias="from")
    """A folder outside git."""
    to: InnerPath = "."
    """Where it is laid over the snapshot when judging."""


class Contract(Spec):
    """A task, and the checks that define "done"."""

    id: Text = "task"
    task: Text
    """What the agent is asked to do."""
    analysis: InnerPath | None = None
    """A file with more on the task, such as the one that `draft` writes. It goes into the agent's brief."""
    criteria: Annotated[tuple[Annotated[Criterion, short_form("text", Criterion)], ...], AfterValidator(merged)] = ()
    """What must be true when the task is done."""
    acceptance: InnerPath | None = None
    """An acceptance file. The agent writes the tests, and names one there for each criterion that has none."""
    root: InnerPath = "."
    """The folder, within the repository, that all paths, patterns and commands start from."""
    setup: Text | None = None
    """A command that prepares a clean copy for the checks."""
    checks: dict[Text, Annotated[Check, short_form("run", Check)]] = Field(min_length=1)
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
    include: Annotated[tuple[InnerPath, ...], BeforeValidator(one_or_more, json_schema_input_type=list[str] | str)] = ()
    """Ignored files that the checks need, taken at the freeze."""
    network: Literal["host", "none"] = "host"
    """Whether the checks have a network. Where there are hidden tests, the default is none."""
    sandbox: SandboxRules = SandboxRules()
    timeout: float | None = Field(default=None, gt=0, le=604_800)
    """Seconds for each check. By default it is derived from the baseline."""
    baseline_runs: int | None = Field(default=None, ge=2)
    """How often the freeze runs the tests to find flaky ones. By default twice, and up to 8 times if they are quick."""
    prove: bool = False
    """Whether every verdict asks the work's tests to show the change, as `--prove` does."""
    prove_seconds: float | None = Field(default=None, gt=0, le=604_800)
    """After this long, no more faults are planted. By default 60, or three runs of the tests if that is longer."""
    stop: Stop = Stop()
    depends_on: Texts = ()
    """In a folder of contracts, the ids of those that must be done first."""

    @model_validator(mode="before")
    @classmethod
    def _hidden_tests_stay_here(cls, data: Any) -> Any:
        """They run beside the agent's code, which could send them out."""
        offline = isinstance(data, Mapping) and data.get("hidden") and data.get("network") is None
        return {**data, "network": "none"} if offline else data
