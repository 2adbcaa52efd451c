"""Whether a case has what its target and its scorers will ask of it."""

from collections.abc import Iterable

from trueloop.core.errors import InputError
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.steps import mistake_in
from trueloop.evals.spec.suite import Case, Suite
from trueloop.evals.spec.template import names_in, parts_of

_ALWAYS = {"env", "id", "vars", "trial", "trace_id"}
_UNFILLED = ("python", "command", "json_schema", "rubric", "todo", "unchecked")


class CaseRequirements:
    """The values that a suite's target and scorers take from each case."""

    def __init__(self, suite: Suite) -> None:
        self._suite, target = suite, suite.target
        self._by_scorer: dict[str, list[str]] = {}
        if target.kind == "recorded":
            self._target = ["output"] if target.recorded is True else []
        elif target.agent or isinstance(getattr(target, target.kind), str):
            self._target = ["input"]
        else:
            written = getattr(target, target.kind).model_dump(mode="json")
            # A tool's result is filled in only if it is called, and also from its arguments.
            unused = {"tools": None, **({"prompt": None} if written.get("prompt_file") else {})}
            self._target = list(names_in(written | unused))
        if target.input:
            self._target = [name for name in self._target if parts_of(name)[:1] != ("input",)]
        if suite.user:
            own = [name for name in self._target if parts_of(name)[:1] not in (("input",), ("conversation",))]
            self._target = [*own, *names_in(suite.user.goal)]

    def adapted(self, case: Case) -> Case:
        """For the scorer `findings`, a row may have the columns of a labelled page."""
        if not any(spec.kind == "findings" for spec in self._suite.scorers_of(case)):
            return case
        from trueloop.evals.spec.labelled import as_labelled

        return as_labelled(case, self._suite)

    def unmet_by(self, case: Case) -> str:
        """What the case lacks, or nothing."""
        # A logged trace with no output is one in which the system failed.
        is_excused = "logged" in case.vars if self._target == ["output"] else bool(case.steps)
        if name := _first_absent(() if is_excused else self._target, case):
            return _complaint(name, "the target", case)
        mistake = mistake_in(case, self._suite) if case.steps or case.cleanup else ""
        if mistake:
            return mistake
        if self._suite.leaves_unscored(case):
            return "has no scorer, since `score` is an empty list; name one, or leave `score` out to have `equals`"
        for spec in self._suite.scorers_of(case):
            if name := _first_absent((each for each in self._names(spec) if not _is_of_the_trial(each)), case):
                return _complaint(name, f"the scorer '{spec.label}'", case)
            mistake = self._mislabelled(spec, case) if spec.kind == "findings" else ""
            if mistake:
                return mistake
        return ""

    def _mislabelled(self, spec: ScorerSpec, case: Case) -> str:
        from trueloop.evals.spec.labelled import labels_of, page_of

        try:
            labels_of(spec, case, page_of(spec, self._suite, case))
        except InputError as error:
            return str(error)
        return ""

    def only_emptiness_of(self, case: Case) -> bool:
        """Whether the case is judged against an empty cell, which a target that does nothing would match."""
        return case.expected == "" and any("expected" in self._names(spec) for spec in self._suite.scorers_of(case))

    def _names(self, spec: ScorerSpec) -> list[str]:
        if spec.key not in self._by_scorer:
            self._by_scorer[spec.key] = (
                [] if spec.kind in _UNFILLED else list(names_in(spec.relevant if spec.retrieval else spec.value))
            )
        return self._by_scorer[spec.key]


def _is_of_the_trial(name: str) -> bool:
    """Scorers may also name what the target has given."""
    return parts_of(name)[:1] in (("output",), ("tool_results",))


def _first_absent(names: Iterable[str], case: Case) -> str | None:
    own = {"input": case.input is not None, "expected": case.has_expected, "output": case.output is not None}
    for name in names:
        root = (*parts_of(name), name)[0]
        if not own.get(root, root in _ALWAYS or root in case.vars or name in case.vars):
            return root
    return None


def _complaint(name: str, asker: str, case: Case) -> str:
    others = f"; the columns that were not understood are {', '.join(case.vars)}" if case.vars else ""
    return f"has no '{name}', which {asker} needs{others}"
