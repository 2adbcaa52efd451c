"""How a suite describes a system that lives outside trueloop, and the steps that a case takes on it.

Texts here are templates (see `template.py`). A case's `input` never is.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from trueloop.core.fields import Seconds, Text, short_form
from trueloop.core.specs import Spec
from trueloop.runtime.models.spec import is_address

PORT = "{port}"
VARIABLE = re.compile(r"\{\{ *env\.(\w+) *\}\}")
BUILT_IN_NAMES = ("input", "expected", "id", "vars", "trial", "trace_id", "env")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _own_name(name: str) -> str:
    if name in BUILT_IN_NAMES:
        raise ValueError(f"'{name}' already has a meaning in templates; choose another name")
    return name


def _no_variable(command: str) -> str:
    """Pasted into a command, a value would be read by the shell, and be seen in the list of processes."""
    found = VARIABLE.search(command)
    if found and not is_address(command):
        raise ValueError(f'in a command, write "${found[1]}" in place of {found[0]}')
    return command


Command = Annotated[Text, AfterValidator(_no_variable)]
TextsByName = dict[Text, Annotated[str, BeforeValidator(_as_text)]]


class CaseStep(Spec):
    """One thing that a case does. It is written as a text, or as the target's own keys beside `as` and `expect`."""

    input: Any = None
    """Handed to the target as a case's input would be."""
    action: dict[str, Any] = Field(default_factory=dict)
    """The target's own keys: a request, a tool call, or something to do on a page."""
    name: Annotated[str, StringConstraints(pattern=r"^[^\W\d]\w*$"), AfterValidator(_own_name)] | None = Field(
        default=None, alias="as"
    )
    """What later steps call this step's output: `as: note`, then `{{note.id}}`."""
    expect: Any = None
    """A text that the output must contain, or fields that it must have. Otherwise the case fails here."""

    @property
    def checks(self) -> bool:
        """Whether it says what must happen, so that its case needs no scorer."""
        return self.expect is not None or any(self.action.get(key) for key in ("status", "error", "see", "gone"))

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.input is None and not self.action:
            raise ValueError("a step needs something to do")
        return self


def _gather_action(value: Any) -> Any:
    if isinstance(value, CaseStep):
        return value
    if not isinstance(value, Mapping):
        return {"input": value}
    common = {key: value[key] for key in ("input", "as", "expect") if key in value}
    rest = {key: item for key, item in value.items() if key not in common}
    # A step that was stored has its action gathered already.
    return {**common, "action": rest["action"] if list(rest) == ["action"] else rest}


Steps = Annotated[
    tuple[Annotated[CaseStep, BeforeValidator(_gather_action, json_schema_input_type=dict[str, Any] | str)], ...],
    BeforeValidator(_listed),
]
"""The type of a case's `steps` and `cleanup`."""


class HttpRequest(Spec):
    method: Annotated[str, StringConstraints(pattern=r"^[A-Za-z]+$", to_upper=True)] | None = None
    """By default POST when there is a body or a form, else GET."""
    headers: TextsByName = Field(default_factory=dict)
    query: dict[Text, Any] = Field(default_factory=dict)
    body: Any = None
    """A mapping or a list is sent as JSON, and a text as it is."""
    form: dict[Text, Any] | None = None
    output: Text | None = None
    """A JSON path to the part of the answer that is the output. By default it is the whole answer."""
    status: Annotated[tuple[Annotated[int, Field(ge=100, le=599)], ...], BeforeValidator(_listed)] = ()
    """The statuses that count as an answer. By default any from 200 to 299."""

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if self.body is not None and self.form is not None:
            raise ValueError("give body or form, not both")
        return self


class HttpStep(HttpRequest):
    path: Text = ""
    """Added to the target's address."""


class UsagePaths(Spec):
    """JSON paths to where an answer says what it consumed."""

    input_tokens: Text | None = None
    output_tokens: Text | None = None
    usd: Text | None = None


class HttpTarget(HttpRequest):
    url: Text
    usage: UsagePaths | None = None
    retries: int = Field(default=4, ge=0, le=20)
    """More tries after a 429 or a 503, or when no connection could be made."""
    rate: float | None = Field(default=None, gt=0)
    """Most requests a second."""
    openapi: Text | None = None
    """The file or address of the service's OpenAPI document, for drafting cases."""


class McpCall(Spec):
    tool: Text | None = None
    args: dict[str, Any] | Text | None = None
    output: Text | None = None
    """A JSON path to the part of the result that is the output."""
    error: bool = False
    """The tool is meant to refuse this call, and its message is the output."""


class McpTarget(McpCall):
    command: Command | None = None
    """A shell command that starts a server on stdio."""
    env: TextsByName = Field(default_factory=dict)
    """Variables for that command."""
    url: Text | None = None
    """The address of a server on streamable HTTP."""
    headers: TextsByName = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        return self


class Element(Spec):
    """A part of a page, found the way a person or a screen reader finds it."""

    role: Text | None = None
    name: Text | None = None
    """With `role`: the element's accessible name."""
    test_id: Text | None = None
    label: Text | None = None
    text: Text | None = None
    css: Text | None = None
    nth: int | None = None
    """Which of several matches, from 0. Without it, several matches are an error."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.role, self.test_id, self.label, self.text, self.css)) != 1:
            raise ValueError("find an element by exactly one of role, test_id, label, text and css")
        if self.name and not self.role:
            raise ValueError("name goes with role")
        return self


class BrowserStep(Spec):
    goto: Text | None = None
    """An address, which may be relative to the target's."""
    click: Element | None = None
    fill: Element | None = None
    select: Element | None = None
    check: Element | None = None
    uncheck: Element | None = None
    hover: Element | None = None
    press: Text | None = None
    """A key, such as Enter."""
    see: Element | None = None
    """Waits until it is visible."""
    gone: Element | None = None
    """Waits until it is not."""
    read: Element | None = None
    """Its text is the step's output. After any other step the output is the text of the page."""
    screenshot: Text | None = None
    """A name for a picture of the page as it is now."""
    value: str | None = None
    """What to `fill` in or `select`."""

    @property
    def verb(self) -> str:
        return self._verbs()[0]

    def _verbs(self) -> list[str]:
        return [key for key, value in self if key != "value" and value is not None]

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        if len(self._verbs()) != 1:
            verbs = ", ".join(key for key in type(self).model_fields if key != "value")
            raise ValueError(f"a step does exactly one of {verbs}")
        if (self.value is not None) != (self.verb in ("fill", "select")):
            raise ValueError("fill and select need a value, and nothing else takes one")
        return self


class BrowserTarget(Spec):
    url: Text
    """The page on which every trial starts."""
    login: tuple[BrowserStep, ...] = ()
    """Done once. Every trial starts with the cookies and storage that it left."""
    state: Text | None = None
    """A file of cookies and storage that Playwright saved, for a login that cannot be scripted."""
    steps: tuple[BrowserStep, ...] = ()
    """What to do with a case's input."""
    chromium: Text | None = None
    """The browser's program. By default $TRUELOOP_CHROMIUM, or the Chromium or Chrome on PATH."""
    wait: Seconds = 10
    """Seconds to wait for an element."""
    viewport: tuple[Annotated[int, Field(ge=100, le=8000)], Annotated[int, Field(ge=100, le=8000)]] = (1280, 720)
    console_errors: Literal["note", "fail"] = "note"
    """Whether an error in the page's console fails the case."""


class AgentTarget(Spec):
    run: Text
    """A preset, such as claude, or any shell command."""
    about: Text | None = None
    """What the agent needs to know of the system: its address, its tools, the account to use."""


class Dev(Spec):
    """Starts the system under test. `{port}` stands for a free port, here and in the target."""

    install: Command | None = None
    test: Command | None = None
    """Must succeed, once the system is up, before any case runs."""
    start: Command | None = None
    """Runs for as long as the cases do."""
    healthcheck: Command | None = None
    """An address that answers with success, or a command that exits with 0, once the system is up."""
    env: TextsByName = Field(default_factory=dict)
    timeout: Seconds = 60
    """Seconds to wait for the healthcheck."""
    install_timeout: Seconds = 1800
    """Seconds for `install`, and for `test`."""

    @model_validator(mode="after")
    def _can_tell_when_up(self) -> Self:
        if self.start and not self.healthcheck and not any(PORT in text for text in (self.start, *self.env.values())):
            raise ValueError(f"give a healthcheck, or use {PORT} in start, so that cases wait until the system is up")
        return self


HttpSpec = Annotated[HttpTarget, short_form("url", HttpTarget)]
McpSpec = Annotated[McpTarget, short_form("command", McpTarget)]
BrowserSpec = Annotated[BrowserTarget, short_form("url", BrowserTarget)]
AgentSpec = Annotated[AgentTarget, short_form("run", AgentTarget)]
