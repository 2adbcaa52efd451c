"""A promptfoo config as a suite. Whatever is not carried over is named."""

import io
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.text import decode, listed, plain
from trueloop.core.values import as_text
from trueloop.evals.importers import promptfoo_assertions
from trueloop.evals.importers.promptfoo_assertions import NotCarried
from trueloop.evals.importers.promptfoo_providers import model_of, target_of
from trueloop.evals.spec import template
from trueloop.evals.usecases import suites
from trueloop.runtime.files import write_file
from trueloop.runtime.tables import read_rows

MAX_CASES = 1_000_000
_MOST_IN_PLACE = 200
_FILE = "file://"
_KEYS = ("description", "prompts", "providers", "targets", "tests", "defaultTest", "evaluateOptions", "$schema")
_TEST_KEYS = ("description", "vars", "assert", "options", "metadata")
# Without one of these, the assertions would judge another text than promptfoo gave them, or judge it by another rule.
_DECISIVE = (
    *("transform", "postprocess", "transformResponse", "responseParser", "transformVars", "assertScoringFunction"),
    *("prefix", "suffix", "__prefix", "__suffix", "providerOutput", "rubricPrompt"),
)
_NUNJUCKS = re.compile(r"\{\{|\{%|\{#")


@dataclass(frozen=True)
class Conversion:
    files: list[Path]
    cases: int
    not_carried: list[str]
    unfinished: int
    """The cases that have a `todo` among their scorers."""


def convert(config: Path, suite: Path, *, provider: int = 1, prompt: int = 1) -> Conversion:
    """Writes a new suite for one provider and one prompt, each counted from 1."""
    converter = _Converter(config)
    try:
        document = converter.suite(provider, prompt)
    except NotCarried as reason:
        raise InputError(f"{config.name}: {reason}") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{config.name}: is not laid out as a promptfoo config: {error}") from None
    if "command" in document["target"] and suite.absolute().parent != config.absolute().parent:
        converter.lost["the command's folder; it now runs in the suite's"].append("target")
    lost = [f"{listed(places)}: {what}" for what, places in converter.lost.items()]
    cases = document["cases"]
    if all("todo" in scorer for case in cases for scorer in case["score"]):
        raise InputError("\n".join([f"{config.name}: no test could be carried over", *lost]))
    suites.suite_version_of(suites.suite_of(document, config), suite.absolute().parent, config.name)
    files = {}
    if len(cases) > _MOST_IN_PLACE:
        table = suite.with_suffix(".cases.jsonl")
        files[table] = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
        document["cases"] = table.name
    notes = "".join(f"# Not carried over: {' '.join(plain(line).split())}\n" for line in lost)
    files[suite] = notes + _yaml(document)
    if taken := [file for file in files if file.exists()]:
        raise InputError(f"{taken[0]} exists already; name another file with --output")
    for file, text in files.items():
        write_file(file, text.encode())
    unfinished = sum("score" in document or any("todo" in scorer for scorer in case["score"]) for case in cases)
    return Conversion(list(files), len(cases), lost, unfinished)


class _Converter:
    def __init__(self, path: Path) -> None:
        self._folder = path.absolute().parent
        self._config = specs.parse(self._read(path.name), path.name)
        if not isinstance(self._config, dict) or not self._config.keys() & {"providers", "targets"}:
            raise InputError(f"{path.name}: is no promptfoo config: it has no 'providers'")
        self.lost: defaultdict[str, list[str]] = defaultdict(list)
        """The places, by what was lost there."""

    def suite(self, provider: int, prompt: int) -> dict[str, Any]:
        config = self._config
        self._lose("config", config, _KEYS)
        providers = [
            each
            for item in _items(config.get("providers") or config.get("targets"))
            for each in _items(self._loaded(item))
        ]
        target, settings = target_of(self._choose("provider", providers, provider))
        self._lose("provider", settings, ())
        text = self._choose("prompt", list(self._prompts()), prompt)
        if not isinstance(text, str) or text.startswith(_FILE) or not _is_plain(text):
            raise NotCarried(
                f"prompt {prompt} is code, or has Nunjucks filters or tags; only {{{{name}}}} is filled in"
            )
        if "model" in target:
            # Cases keep their variables, so that runs with different prompts can be compared.
            target["model"]["prompt"] = text
        elif not _is_plain(target):
            raise NotCarried("the provider has Nunjucks filters or tags; only {{name}} is filled in")
        options = config.get("evaluateOptions") or {}
        self._lose("evaluateOptions", options, ("maxConcurrency", "repeat", "timeoutMs", "showProgressBar", "cache"))
        document = {
            "name": config.get("description"),
            "target": target,
            "score": _todos("the provider's", settings),
            "repeats": options.get("repeat"),
            "concurrency": options.get("maxConcurrency", 4),
            "timeout": (options.get("timeoutMs") or 300_000) / 1000,
        }
        cases = list(itertools.islice(self._cases(text, "model" in target), MAX_CASES + 1))
        if len(cases) > MAX_CASES:
            raise NotCarried(f"its tests expand to more than the limit of {MAX_CASES:,} cases")
        return {key: value for key, value in document.items() if value} | {"cases": cases}

    def _choose(self, noun: str, choices: list[Any], number: int) -> Any:
        if number > len(choices):
            raise NotCarried(f"there is no {noun} {number}; it has {len(choices)}")
        for other in range(1, len(choices) + 1):
            if other != number:
                self.lost[f"a suite has one {noun}; import again with --{noun} NUMBER"].append(f"{noun} {other}")
        return choices[number - 1]

    def _prompts(self) -> Iterator[Any]:
        written = self._config.get("prompts") or "{{prompt}}"
        for item in list(written) if isinstance(written, Mapping) else _items(written):
            text = str(item.get("raw") or item.get("id") or "" if isinstance(item, Mapping) else item)
            name = text.removeprefix(_FILE)
            if not re.fullmatch(r"[^\n{]+\.(txt|md|j2|json|ya?ml|(py|js|cjs|mjs|ts)(:\w+)?)", name):
                yield text
            elif name.endswith(".txt"):
                parts = re.split(r"(?m)^\s*---\s*$", decode(self._read(name)).replace("\r\n", "\n"))
                yield from filter(None, map(str.strip, parts))
            else:
                yield decode(self._read(name)) if name.endswith((".md", ".j2")) else _FILE + name

    def _cases(self, prompt: str, to_model: bool) -> Iterator[dict[str, Any]]:
        default = self._loaded(self._config.get("defaultTest")) or {}
        self._lose("defaultTest", default, _TEST_KEYS)
        ids: set[str] = set()
        for number, test in enumerate(list(self._tests(self._config.get("tests"))) or [{}], 1):
            place = f"test {number}"
            self._lose(place, test, _TEST_KEYS)
            options = {**(default.get("options") or {}), **(test.get("options") or {})}
            self._lose(place, options, ("provider", "disableVarExpansion"))
            assertions = [*_items(default.get("assert")), *_items(test.get("assert"))]
            scorers = list(self._scorers(assertions, options.get("provider"), place))
            if not scorers:
                self.lost["left out, having no assertion that could judge it"].append(place)
                continue
            scorers += _todos("the test's", {**default, **test, **options})
            if "provider" in test or "provider" in default:
                scorers.append({"todo": "the test names a provider of its own"})
            values = {**(self._loaded(default.get("vars")) or {}), **(self._loaded(test.get("vars")) or {})}
            for each in _combinations(values, expand=not options.get("disableVarExpansion")):
                try:
                    case = self._case(prompt, each, scorers, to_model)
                except template.Unfilled as error:
                    self.lost[f"left out: {error}"].append(place)
                    continue
                name = str(test.get("description") or "").strip()
                yield {"id": name, **case} if name and name not in ids else case
                ids.add(name)

    def _case(self, prompt: str, values: dict[str, Any], scorers: list[Any], to_model: bool) -> dict[str, Any]:
        values = {name: self._variable(value) for name, value in values.items()}
        rendered = template.fill_text(prompt, values)
        filled = [{key: _filled(key, value, values) for key, value in scorer.items()} for scorer in scorers]
        own = {"input": values.get("input")} if to_model else {"input": rendered}
        return {
            key: value for key, value in {**own, "vars": values, "score": filled}.items() if value not in (None, {})
        }

    def _variable(self, value: Any) -> Any:
        if not isinstance(value, str) or not value.startswith(_FILE):
            return value
        if not value.endswith((".txt", ".md", ".html", ".csv", ".json", ".yaml", ".yml")):
            raise template.Unfilled(f"the variable {value} is no text file")
        return decode(self._read(value.removeprefix(_FILE))).strip()

    def _scorers(self, assertions: list[Any], grader: Any, place: str) -> Iterator[dict[str, Any]]:
        for assertion in assertions:
            try:
                if isinstance(assertion, str):
                    judge = grader and model_of(grader)
                    yield promptfoo_assertions.scorer_in_cell(assertion, judge) or {"equals": assertion}
                    continue
                if not _is_plain(assertion.get("value")):
                    raise NotCarried("an assertion with Nunjucks filters or tags")
                judge = assertion.get("type", "").endswith("llm-rubric") and (assertion.get("provider") or grader)
                yield promptfoo_assertions.scorer_of(assertion, judge and model_of(judge))
            except NotCarried as reason:
                self.lost[str(reason)].append(place)
                # In promptfoo, an assertion with no weight cannot fail its test.
                if isinstance(assertion, str) or assertion.get("weight") != 0:
                    yield {"todo": f"promptfoo's assertion {as_text(assertion)}"}

    def _tests(self, written: Any) -> Iterator[Mapping[str, Any]]:
        for item in _items(written):
            if not isinstance(item, str):
                yield item
                continue
            name = item.removeprefix(_FILE)
            if "://" in name or not name.endswith((".csv", ".xlsx", ".json", ".jsonl", ".yaml", ".yml")):
                self.lost["tests that come from code or from the network"].append(item)
                continue
            for file in (sorted(self._folder.glob(name)) if "*" in name else None) or [self._folder / name]:
                if file.suffix in (".yaml", ".yml", ".json"):
                    yield from _items(specs.parse(self._read(str(file)), file.name))
                else:
                    yield from (
                        _from_cells(row.values) if row.from_cells else row.values
                        for row in read_rows(file, {"expected"})
                    )

    def _loaded(self, value: Any) -> Any:
        if isinstance(value, str) and value.endswith((".yaml", ".yml", ".json")):
            name = value.removeprefix(_FILE)
            return specs.parse(self._read(name), name)
        return value

    def _read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror}") from None

    def _lose(self, place: str, keys: Any, understood: tuple[str, ...]) -> None:
        for key in keys:
            if key not in understood:
                self.lost[key if " " in key else f"'{key}'"].append(place)


def _todos(whose: str, keys: Collection[str]) -> list[dict[str, Any]]:
    return [{"todo": f"{whose} '{key}' was not carried over"} for key in _DECISIVE if key in keys]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_plain(value: Any) -> bool:
    """Whether its templates are no more than `{{name}}`."""
    if isinstance(value, dict | list):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, str) or not _NUNJUCKS.search(template.PLACEHOLDER.sub("", value))


def _filled(key: str, value: Any, values: dict[str, Any]) -> Any:
    """A variable may be called `input` or `expected`, which mean something else in a suite."""
    if key in ("rubric", "json_schema", "name", "todo"):
        return value
    if isinstance(value, list):
        return [_filled(key, item, values) for item in value]
    return template.fill_text(value, values) if isinstance(value, str) else value


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    special = {name: cell.strip() for name, cell in cells.items() if name.startswith("__") and cell.strip()}
    return {
        "vars": {name: cell for name, cell in cells.items() if not name.startswith("__")},
        "assert": [special.pop(name) for name in list(special) if name.startswith("__expected")],
        "description": special.pop("__description", None),
        **special,
    }


def _combinations(values: dict[str, Any], *, expand: bool) -> Iterator[dict[str, Any]]:
    """A variable that is a list of texts makes a test for each of them."""
    choices = [
        value if expand and isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in values.values()
    ]
    return (dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*choices))


def _yaml(document: dict[str, Any]) -> str:
    text, yaml = io.StringIO(), YAML()
    yaml.width = 120
    yaml.dump(json.loads(json.dumps(document)), text)  # Through JSON, so that no value is written as an alias.
    return text.getvalue()
