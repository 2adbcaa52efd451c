"""A promptfoo config as a suite. Whatever is not carried over, or only with a difference, is named."""

import functools
import io
import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ruamel.yaml import YAML

from trueloop.core.errors import InputError
from trueloop.core.text import listed, plain
from trueloop.evals.importers.losses import NotCarried, Remarks
from trueloop.evals.importers.promptfoo_files import ADAPTER, DOCUMENTS, FILE, ConfigFiles, items_of
from trueloop.evals.importers.promptfoo_prompts import Prompt, prompts_of
from trueloop.evals.importers.promptfoo_providers import Provider, target_of
from trueloop.evals.importers.promptfoo_tests import TestReader
from trueloop.evals.usecases import suites
from trueloop.runtime.files import write_file

T = TypeVar("T")

MAX_CASES = 1_000_000
_MOST_IN_PLACE = 200
_KEYS = ("description", "prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "$schema")
_OPTIONS = ("evaluateOptions", "commandLineOptions")
_OF_PROMPTFOO_ITSELF = (
    *("outputPath", "sharing", "share", "tags", "metadata", "writeLatestResults", "showProgressBar", "cache"),
    *("verbose", "table", "write", "progressBar"),
)
"""These have no bearing on what is sent or how it is judged."""
_HOLD_TEMPLATES = ("assertionTemplates", "definitions")
_ADAPTER_FILES = Path(__file__).with_name("adapter")


@dataclass(frozen=True)
class Conversion:
    files: list[Path]
    cases: int
    runs: int
    not_carried: list[str]
    differences: list[str]
    unfinished: int
    """The cases that have a `todo` among their scorers."""


def convert(config: Path, suite: Path, *, provider: int | None = None, prompt: int | None = None) -> Conversion:
    """Writes a new suite, for all providers and prompts or for one, counted from 1. It runs none of their code."""
    converter = _Converter(config, suite.absolute().parent)
    try:
        document = converter.suite(provider, prompt)
    except NotCarried as reason:
        raise InputError("\n".join([f"{config.name}: {reason}", *converter.lost.lines()])) from None
    except (AttributeError, TypeError, ValueError, KeyError) as error:
        raise InputError(f"{config.name}: is not laid out as a promptfoo config: {error}") from None
    lost, differences, cases = converter.lost.lines(), converter.differences.lines(), document["cases"]
    if all("todo" in scorer for case in cases for scorer in case["score"]):
        raise InputError("\n".join([f"{config.name}: no test could be carried over", *lost]))
    runs = len(suites.variants_of(document, suite))
    files = _adapter_for(document, suite)
    if len(cases) > _MOST_IN_PLACE:
        table = suite.with_suffix(".cases.jsonl")
        files[table] = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
        document["cases"] = table.name
    remarks = [*(f"Not carried over: {line}" for line in lost), *(f"Differs: {line}" for line in differences)]
    files[suite] = "".join(f"# {' '.join(plain(line).split())}\n" for line in remarks) + _yaml(document)
    if taken := [file for file in files if file.exists()]:
        raise InputError(f"{taken[0]} exists already; name another file with --output")
    for file, text in files.items():
        write_file(file, text.encode())
    unfinished = sum("score" in document or any("todo" in scorer for scorer in case["score"]) for case in cases)
    return Conversion(list(files), len(cases), runs, lost, differences, unfinished)


def _adapter_for(document: dict[str, Any], suite: Path) -> dict[Path, str]:
    """One that an earlier import left is the user's by now, and stays."""
    if f"{ADAPTER}:" not in json.dumps(document):
        return {}
    files = {suite.with_name(each.name): each.read_text() for each in sorted(_ADAPTER_FILES.glob(f"{ADAPTER}.*"))}
    return {file: text for file, text in files.items() if not file.exists()}


class _Converter:
    def __init__(self, path: Path, suite_folder: Path) -> None:
        if not path.name.endswith(DOCUMENTS):
            raise InputError(f"{path.name}: only a config in YAML or JSON can be read")
        self._files = ConfigFiles(path.absolute().parent, suite_folder)
        self._config = self._files.document(path.name)
        if not isinstance(self._config, dict) or not self._config.keys() & {"providers", "targets"}:
            raise InputError(f"{path.name}: is no promptfoo config: it has no 'providers'")
        self.lost, self.differences = Remarks(), Remarks()
        self._todos: list[str] = []
        """What was lost that could change any verdict."""

    def suite(self, provider: int | None, prompt: int | None) -> dict[str, Any]:
        config = dict(self._config)
        if config.get("env") and all(re.search(r"_(KEY|TOKEN)$", name) for name in config["env"]):
            self.differences.add("config", f"keys are not copied into the suite; set {listed(list(config.pop('env')))}")
        self._lose(
            "config", [key for key in config if not key.startswith(("x-", "_"))], (*_KEYS, *_OPTIONS, *_HOLD_TEMPLATES)
        )
        self._todos += ["the config's 'extensions'"] if "extensions" in config else []
        options = {key: value for name in _OPTIONS for key, value in (config.get(name) or {}).items()}
        self._lose("options", list(options), ("maxConcurrency", "repeat", "timeoutMs", "grader"))
        default = config.get("defaultTest") or {}
        default = self._files.document(default.removeprefix(FILE)) if isinstance(default, str) else default
        if "grader" in options:
            default = {**default, "options": {**(default.get("options") or {}), "provider": options["grader"]}}
        targets = self._targets(
            _chosen("provider", self._providers(), provider), _chosen("prompt", self._prompts(default), prompt)
        )
        tools = [target.get("model", {}).get("tools", []) for target in targets]
        reader = TestReader(
            self._files, default, tools[0] if tools.count(tools[0]) == len(tools) else [], self.lost, self.differences
        )
        cases = list(itertools.islice(reader.cases(config), MAX_CASES + 1))
        if len(cases) > MAX_CASES:
            raise NotCarried(f"its tests expand to more than the limit of {MAX_CASES:,} cases")
        if any("pass_at" in each for case in cases for each in (case, *case["score"])):
            self.differences.add(
                "config", "a case that passes at a threshold scores below 1; set min_score for the exit code"
            )
        document = {
            "name": config.get("description"),
            "target": targets[0],
            "matrix": _matrix(targets),
            "score": [{"todo": f"{what} was not carried over"} for what in dict.fromkeys(self._todos)],
            "repeats": options.get("repeat"),
            "concurrency": options.get("maxConcurrency", 4),
            "timeout": (options.get("timeoutMs") or 300_000) / 1000,
        }
        return {key: value for key, value in document.items() if value} | {"cases": cases}

    def _providers(self) -> dict[str, Provider]:
        found = []
        for item in items_of(self._config.get("providers") or self._config.get("targets")):
            name = (item if isinstance(item, str) else str(item.get("id"))).removeprefix(FILE)
            in_file = name.endswith(DOCUMENTS) and "://" not in name and not name.startswith("exec:")
            found += items_of(self._files.document(name)) if in_file else [item]
        return {f"provider {number}": Provider.of(each) for number, each in enumerate(found, 1)}

    def _prompts(self, default: Mapping[str, Any]) -> dict[str, Prompt]:
        written, options = self._config.get("prompts") or "{{prompt}}", default.get("options") or {}
        items = (
            [{"raw": raw, "label": label} for raw, label in written.items()]
            if isinstance(written, Mapping)
            else items_of(written)
        )
        found: list[Prompt] = []
        for number, item in enumerate(items, 1):
            try:
                found += prompts_of(item, self._files, (options.get("prefix", ""), options.get("suffix", "")))
            except NotCarried as reason:
                self.lost.add(f"prompt {number}", str(reason))
        return {f"prompt {number}": each for number, each in enumerate(found, 1)}

    def _targets(self, providers: dict[str, Provider], prompts: dict[str, Prompt]) -> list[dict[str, Any]]:
        """One for each provider with each of its prompts."""
        targets = []
        for (place, provider), prompt in itertools.product(providers.items(), prompts.values()):
            wanted = provider.keys.get("prompts")
            if wanted is None or any(_is_named(name, each) for name in prompt.names for each in items_of(wanted)):
                try:
                    targets.append(self._target(place, provider, prompt))
                except NotCarried as reason:
                    self.lost.add(place, str(reason))
        if not targets:
            raise NotCarried("no provider with a prompt could be carried over")
        return _distinct(targets)

    def _target(self, place: str, provider: Provider, prompt: Prompt) -> dict[str, Any]:
        config, label = {**provider.config, **prompt.config}, provider.keys.get("label")
        target, steps = target_of(provider, config, self._files, functools.partial(self.differences.add, place))
        self._lose(place, [*provider.keys, *config], ("label", "transform", "prompts", "delay"))
        self._todos += [f"{place}'s '{key}'" for key in ("functionToolCallbacks", "mcp") if key in config]
        maker = prompt.input
        if "python" in maker:
            maker = maker | {"with": maker["with"] | {"provider": {"id": provider.id, "label": label}}}
        output = {"output": {"python": f"{ADAPTER}:transform", "with": steps}} if steps else {}
        return {"label": label or provider.id, **target, "input": maker, **output}

    def _lose(self, place: str, keys: list[str], understood: tuple[str, ...]) -> None:
        self.lost.add_unknown(place, keys, (*understood, *_OF_PROMPTFOO_ITSELF))
        for key in set(keys).intersection(_OF_PROMPTFOO_ITSELF):
            self.differences.add(place, f"'{key}' is for promptfoo itself, and is left out")


def _chosen(noun: str, choices: dict[str, T], number: int | None) -> dict[str, T]:
    if number is None:
        return choices
    if number > len(choices):
        raise NotCarried(f"there is no {noun} {number}; it has {len(choices)}")
    return {f"{noun} {number}": choices[f"{noun} {number}"]}


def _is_named(name: str, wanted: str) -> bool:
    """A provider asks for a prompt by its label, by its group as in `math:basic`, or with a star."""
    return name == wanted or name.startswith(wanted.removesuffix("*") if wanted.endswith("*") else f"{wanted}:")


def _matrix(targets: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Providers times prompts, where that is what they are, and otherwise a list of the pairs."""
    inputs = _distinct([target["input"] for target in targets])
    systems = _distinct([{key: part for key, part in target.items() if key != "input"} for target in targets])
    if len(inputs) * len(systems) != len(targets):
        return {"target": [target | {"label": _label_of_pair(target)} for target in targets]}
    if len(systems) == 1:
        return {"target.input": inputs} if len(inputs) > 1 else {}
    return {"target": systems, "target.input": inputs}


def _label_of_pair(target: dict[str, Any]) -> str:
    maker = target["input"]
    prompt = maker.get("label") or maker.get("file") or maker.get("with", {}).get("id") or maker["nunjucks"]
    return f"{str(target['label']).rpartition(':')[2]} · {str(prompt).removeprefix(FILE)[:40]}"


def _distinct(values: list[Any]) -> list[Any]:
    return [value for number, value in enumerate(values) if value not in values[:number]]


def _yaml(document: dict[str, Any]) -> str:
    text, yaml = io.StringIO(), YAML()
    yaml.width = 1 << 30  # Folded lines do not always read back as they were.
    yaml.dump(json.loads(json.dumps(document)), text)  # Through JSON, so that no value is written as an alias.
    return text.getvalue()
