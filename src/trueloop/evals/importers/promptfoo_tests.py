"""promptfoo's tests, as cases."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core.values import as_text, structured
from trueloop.evals.importers import promptfoo_cells
from trueloop.evals.importers.losses import NotCarried, Remarks
from trueloop.evals.importers.promptfoo_assertions import LOWEST_BAR, Scorer, Setting, scorer_of
from trueloop.evals.importers.promptfoo_files import ADAPTER, CODE, DOCUMENTS, FILE, ConfigFiles, items_of
from trueloop.evals.importers.promptfoo_models import DEFAULT_EMBEDDER, DEFAULT_GRADER, model_of
from trueloop.evals.importers.promptfoo_providers import Provider
from trueloop.evals.spec import nunjucks, template
from trueloop.runtime.tables import read_rows

Test = Mapping[str, Any]

_KEYS = ("description", "vars", "assert", "options", "metadata", "threshold")
_NO_COUNTERPART = ("provider", "providers", "prompts", "providerOutput", "assertScoringFunction")
_OPTIONS = ("provider", "disableVarExpansion", "disableDefaultAsserts", "transform", "postprocess", "rubricPrompt")
_MOST_NESTED_VARIABLES = 5


@dataclass(frozen=True)
class TestReader:
    files: ConfigFiles
    default: Test
    tools: Sequence[Mapping[str, Any]]
    """Those that every provider has."""
    lost: Remarks
    differences: Remarks

    def cases(self, config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        tests = [*self._tests(config.get("tests")), *self._scenarios(config.get("scenarios"))]
        ids: set[str] = set()
        for number, test in enumerate(tests if config.get("tests") or config.get("scenarios") else [{}], 1):
            name = str(test.get("description") or "").strip()
            for case in self._cases_of(test, f"test {number}"):
                yield {"id": name, **case} if name and name not in ids else case
                ids.add(name)

    def _tests(self, written: Any) -> Iterator[Test]:
        for item in items_of(written):
            if isinstance(item, Mapping) and "path" not in item:
                yield item
                continue
            name = (item["path"] if isinstance(item, Mapping) else item).removeprefix(FILE)
            if "://" in name or CODE.fullmatch(name):
                self.lost.add(name, "tests that come from code or from the network")
                continue
            for file in self.files.matching(name):
                if file.endswith(DOCUMENTS):
                    yield from (self._beside(each, file) for each in self._tests(self.files.document(file)))
                else:
                    rows = read_rows(self.files.folder / file, {"expected"})
                    yield from (promptfoo_cells.test_in(row.values) if row.from_cells else row.values for row in rows)

    def _beside(self, test: Test, file: str) -> Test:
        """A file of variables is looked for beside the file of tests that names it."""
        named = test.get("vars")
        return {**test, "vars": str(Path(file).parent / named.removeprefix(FILE))} if isinstance(named, str) else test

    def _scenarios(self, written: Any) -> Iterator[Test]:
        for scenario in (each for item in items_of(self.files.filled(written)) for each in items_of(item)):
            tests = list(self._tests(scenario.get("tests"))) or [{}]
            for shared, test in itertools.product(scenario["config"], tests):
                merged = {key: {**shared.get(key, {}), **test.get(key, {})} for key in ("vars", "options")}
                yield {**shared, **test, **merged, "assert": [*shared.get("assert", ()), *test.get("assert", ())]}

    def _cases_of(self, test: Test, place: str) -> Iterator[dict[str, Any]]:
        default, own = self.default, test.get("options") or {}
        options = {**(default.get("options") or {}), **own}
        # What every test has before and after its prompt is written into the prompts.
        shared = [key for key in ("prefix", "suffix") if key not in own]
        unknown = [
            *(key for key in {**default, **test} if key in _NO_COUNTERPART),
            *(key for key in options if key not in (*_OPTIONS, *shared)),
        ]
        self.lost.add_unknown(place, unknown)
        for key in sorted({*default, *test}.difference(_KEYS, _NO_COUNTERPART)):
            self.differences.add(place, f"'{key}' is no key of a test, and promptfoo ignores it too")
        todos = [{"todo": f"the test's '{key}' was not carried over"} for key in unknown]
        inherited = [] if options.get("disableDefaultAsserts") else items_of(default.get("assert"))
        assertions, threshold = (
            [*inherited, *items_of(test.get("assert"))],
            test.get("threshold", default.get("threshold")),
        )
        if len(assertions) == 1 and threshold is None and _kind(assertions[0]) == "assert-set":
            assertions, threshold = assertions[0]["assert"], assertions[0].get("threshold")
        setting = Setting(
            functools.partial(self._model, options.get("provider"), place),
            functools.partial(self.differences.add, place),
            self.tools,
            graded=threshold is not None,
            rubric_prompt=options.get("rubricPrompt"),
        )
        written = {**self._variables(default.get("vars")), **self._variables(test.get("vars"))}
        for chosen in self._combinations(written, expand=not options.get("disableVarExpansion")):
            try:
                values = self._resolved(chosen)
            except (NotCarried, nunjucks.TemplateError) as reason:
                self.lost.add(place, f"left out, for {reason}")
                continue
            scorers = [each for item in assertions for each in self._scorers(item, values, setting, place)]
            if code := options.get("transform") or options.get("postprocess"):
                scorers = [_after(self.files.code(code), scorer) for scorer in scorers]
            bar = {"pass_at": min(max(threshold, LOWEST_BAR), 1)} if threshold is not None and scorers else {}
            yield ({"vars": values} if values else {}) | {"score": [*scorers, *todos] or [{"unchecked": True}]} | bar

    def _variables(self, written: Any) -> dict[str, Any]:
        if isinstance(written, Mapping):
            return dict(written)
        names = (name for item in items_of(written) for name in self.files.matching(item.removeprefix(FILE)))
        return {key: value for name in names for key, value in self.files.document(name).items()}

    def _combinations(self, values: dict[str, Any], *, expand: bool) -> Iterator[dict[str, Any]]:
        """A variable that is a list of texts, or a pattern of files, makes a test for each of them."""

        def choices(value: Any) -> list[Any]:
            if expand and isinstance(value, str) and value.startswith(FILE):
                return [FILE + name for name in self.files.matching(value.removeprefix(FILE))]
            return value if expand and isinstance(value, list) and value and isinstance(value[0], str) else [value]

        return (dict(zip(values, each, strict=True)) for each in itertools.product(*map(choices, values.values())))

    def _resolved(self, written: dict[str, Any]) -> dict[str, Any]:
        """With files read in, and variables in variables filled in."""
        values = dict(written)
        for name, value in written.items():
            if isinstance(value, str):
                is_file = value.startswith(FILE)
                values[name] = self.files.variable(value.removeprefix(FILE)) if is_file else value.removesuffix("\n")
        for _ in range(_MOST_NESTED_VARIABLES):
            values = {name: _rendered_if_known(value, values) for name, value in values.items()}
        return values

    def _scorers(self, assertion: Any, values: dict[str, Any], setting: Setting, place: str) -> Iterator[Scorer]:
        try:
            if isinstance(assertion, str):
                assertion = promptfoo_cells.assertion_in(assertion) or {"type": "equals", "value": assertion}
            if _kind(assertion) == "assert-set" and assertion.get("threshold") is None:
                members = [each for item in assertion["assert"] for each in self._scorers(item, values, setting, place)]
                share = assertion.get("weight", 1) / (sum(each.get("weight", 1) for each in members) or 1)
                yield from (each | {"weight": each.get("weight", 1) * share} for each in members)
            else:
                yield scorer_of(self._rendered(assertion, values, setting), setting)
        except (NotCarried, nunjucks.TemplateError) as reason:
            self.lost.add(place, str(reason))
            if assertion.get("weight") != 0:  # In promptfoo, an assertion with no weight cannot fail its test.
                yield {"todo": f"promptfoo's assertion {as_text(assertion)}"}

    def _rendered(self, assertion: Mapping[str, Any], values: dict[str, Any], setting: Setting) -> dict[str, Any]:
        value = written = assertion.get("value")
        if isinstance(written, str | list):
            value = (
                [self._value(each, values) for each in written]
                if isinstance(written, list)
                else self._value(written, values)
            )
        is_code = _kind(assertion).removeprefix("not-") in ("python", "javascript")
        if not is_code and any(template.names_in(value)):
            raise NotCarried("an assertion whose value still has {{...}} in it when it is rendered")
        code = assertion.get("transform")
        metric = nunjucks.render(assertion.get("metric"), values)
        rendered = {**assertion, "value": value, "transform": code and self.files.code(code), "metric": metric}
        if prompt := self.files.filled(assertion.get("rubricPrompt") or setting.rubric_prompt):
            rendered["rubricPrompt"] = _as_guidance(
                prompt, {**values, "rubric": value, "criteria": value, "ideal": value}
            )
        return rendered

    def _value(self, written: Any, values: dict[str, Any]) -> Any:
        if not isinstance(written, str):
            return written
        if not written.startswith(FILE):
            if "env" in nunjucks.names_in(written) - values.keys():
                raise NotCarried("an assertion that uses a variable of the environment")
            return nunjucks.render(written, values)
        loaded = self.files.code(written) if CODE.fullmatch(written) else self.files.filled(written)
        return loaded.strip() if isinstance(loaded, str) else loaded

    def _model(self, of_test: Any, place: str, kind: str, own: Any) -> dict[str, Any]:
        written = self.files.filled(own or of_test)
        if isinstance(written, Mapping) and "id" not in written and written.keys() & {"text", "embedding"}:
            written = written.get(kind)
        if written and not own and (kind == "embedding") != ("embed" in Provider.of(written).id):
            written = None
        if not written:
            written = DEFAULT_GRADER if kind == "text" else DEFAULT_EMBEDDER
            self.differences.add(place, f"no grader is named, so it is {written}, as in promptfoo with an OpenAI key")
        provider = Provider.of(written)
        config = dict(provider.config)
        model = model_of(provider.id, config, functools.partial(self.differences.add, "the grader"))
        self.lost.add_unknown("the grader", config)
        return model


def _kind(assertion: Any) -> str:
    return str(assertion.get("type")) if isinstance(assertion, Mapping) else ""


def _rendered_if_known(value: Any, values: dict[str, Any]) -> Any:
    """A text that only looks like a template, or names what is not there, stays as it is."""
    if not isinstance(value, str) or not re.search(r"\{[{%]", value):
        return value
    try:
        names = nunjucks.names_in(value)
    except nunjucks.TemplateError:
        return value
    if "env" in names - values.keys():
        raise NotCarried("a variable that uses one of the environment")
    return nunjucks.render(value, values) if names <= values.keys() else value


def _as_guidance(prompt: Any, values: dict[str, Any]) -> str:
    """The output stays out of a judge's rules, where it could pass for an instruction."""
    chat = structured(prompt)
    parts = (
        [each.get("content") if isinstance(each, dict) else each for each in chat]
        if isinstance(chat, list)
        else [prompt]
    )
    if CODE.fullmatch(as_text(prompt)):
        raise NotCarried("a rubricPrompt that comes from code")
    given = {**values, **dict.fromkeys(("output", "completion"), "(the output)")}
    return "\n\n".join(nunjucks.render(as_text(part), given) for part in parts)


def _after(code: str, scorer: Scorer) -> Scorer:
    """The test's transform comes before the assertion's own."""
    steps = [{"code": code}, *scorer.get("transform", {}).get("with", ())]
    return scorer if "todo" in scorer else scorer | {"transform": {"python": f"{ADAPTER}:transform", "with": steps}}
