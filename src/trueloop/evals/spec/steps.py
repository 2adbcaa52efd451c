"""Reading a case's steps in the words of its target, which is done for every case before any is run."""

from collections.abc import Iterator, Sequence

from trueloop.core.errors import InputError
from trueloop.core.specs import Spec, validate
from trueloop.core.values import as_text, json_path
from trueloop.evals.spec.suite import Case, Suite
from trueloop.evals.spec.targets import BUILT_IN_NAMES, VARIABLE, BrowserStep, CaseStep, HttpStep, McpCall
from trueloop.evals.spec.template import names_in, parts_of

ACTIONS: dict[str, type[Spec]] = {"http": HttpStep, "mcp": McpCall, "browser": BrowserStep}
"""The keys that each kind of target understands in a step."""


def labelled(noun: str, steps: Sequence[CaseStep]) -> Iterator[tuple[str, CaseStep]]:
    return ((f"{noun} {number}", step) for number, step in enumerate(steps, 1))


def action_of(step: CaseStep, kind: str, label: str) -> Spec | None:
    if not step.action:
        return None
    if kind not in ACTIONS:
        raise InputError(
            f"{label}: unknown key '{next(iter(step.action))}'; with this target the keys are input, as and expect. "
            "Put quotes round a sentence that has a colon"
        )
    return validate(ACTIONS[kind], step.action, label)


def mistake_in(case: Case, suite: Suite) -> str:
    """The first thing that would keep a step from being taken, or nothing."""
    known = {*BUILT_IN_NAMES, *case.vars}
    browser = suite.target.browser
    try:
        for label, step in (*labelled("step", case.steps), *labelled("clean-up", case.cleanup)):
            _check_path(getattr(action_of(step, suite.target.kind, label), "output", None), label)
            if browser and not browser.steps and not step.action:
                return f"{label}: must be a click, a fill or the like, as the target has no `steps` for an input"
            if found := VARIABLE.search(as_text([step.input, step.expect])):
                return f"{label}: {found[0]} can stand in a request, a call or a value, but not in `input` or `expect`"
            for name in names_in([step.input, step.action, step.expect]):
                root, *rest = parts_of(name) or (name,)
                if root not in known and name not in known:
                    return f"{label}: {{{{{name}}}}} is neither a value of the case nor the `as` of an earlier step"
                # Cases may be written by an agent, which must not be able to send itself any variable that it likes.
                if root == "env" and ".".join(rest) not in suite.secrets:
                    return f"{label}: a step may use {{{{{name}}}}} only if the suite lists it under `secrets`"
            known.update(filter(None, [step.name]))
    except InputError as error:
        return str(error)
    return ""


def _check_path(path: str | None, label: str) -> None:
    try:
        if path:
            json_path(path)
    except InputError as error:
        raise InputError(f"{label}: output: {error}") from None
