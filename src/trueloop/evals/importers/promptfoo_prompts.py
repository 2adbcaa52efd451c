"""promptfoo's prompts, as the `input` of a target."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.values import as_text
from trueloop.evals.importers.losses import NotCarried
from trueloop.evals.importers.promptfoo_files import ADAPTER, CODE, DOCUMENTS, FILE, ConfigFiles
from trueloop.evals.spec import nunjucks

_NAME_OF_A_FILE = re.compile(r"[^\n{]+\.(?:txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(?::[\w.]+)?|\S*\*\S*")
_ELSEWHERE = ("exec:", "langfuse://", "portkey://", "helicone://")
_UNCLOSED_TAG = re.compile(r"\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$", re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    input: dict[str, Any]
    names: tuple[str, ...] = ()
    """By which a provider may ask for it."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """Settings that it lays over a provider's."""


def prompts_of(item: Any, files: ConfigFiles, around: tuple[str, str]) -> list[Prompt]:
    """One item of `prompts`, which may be a file with several. `around` are the prefix and suffix of every test."""
    written = item if isinstance(item, Mapping) else {"raw": item}
    raw, label = str(written.get("raw") or written.get("id") or ""), written.get("label")
    if raw.startswith(_ELSEWHERE):
        raise NotCarried(f"a prompt that comes from {raw.partition(':')[0]}")
    made = [each for name in _files_named(raw, files) for each in _in_file(name, files)] or [({}, raw)]
    names = tuple(filter(None, (label, written.get("id"))))
    prompts = []
    for source, template in made:
        maker = source if "python" in source else _checked(source, template, around)
        if "python" in source and any(around):
            raise NotCarried("a prompt that is code, with a prefix or a suffix")
        prompts.append(Prompt({"label": label, **maker} if label else maker, names, written.get("config") or {}))
    return prompts


def _files_named(raw: str, files: ConfigFiles) -> list[str]:
    name = raw.removeprefix(FILE)
    if name == raw and not _NAME_OF_A_FILE.fullmatch(raw):
        return []
    found = files.matching(name)
    return [] if "*" in name and found == [name] else found


def _in_file(name: str, files: ConfigFiles) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each prompt's template, and how the suite names it if it can stay in its file."""
    if CODE.fullmatch(name):
        yield {"python": f"{ADAPTER}:prompt", "with": {"id": files.code(FILE + name)}, "render": True}, None
        return
    text, whole = files.text(name), {"file": files.in_suite(name)}
    if name.endswith(".txt"):
        parts = list(filter(None, map(str.strip, re.split(r"(?m)^[ \t]*---[ \t]*$", text))))
        yield from ((whole if parts == [text.strip()] else {}, part) for part in parts)
    elif name.endswith(".jsonl"):
        yield from (({}, line) for line in text.splitlines() if line)
    elif name.endswith(".csv"):
        yield from (({}, row["prompt"]) for row in csv.DictReader(io.StringIO(text)))
    elif name.endswith(DOCUMENTS):
        yield _structured(name, text, whole, files)
    elif name.endswith((".md", ".j2")):
        yield whole, text
    else:
        raise NotCarried(f"a prompt from {name}")


def _structured(name: str, text: str, whole: dict[str, Any], files: ConfigFiles) -> tuple[dict[str, Any], Any]:
    try:
        written = json.loads(text) if name.endswith(".json") else files.document(name)
    except (ValueError, InputError):
        return whole, text  # With loops in it, it can be parsed only once it is rendered.
    return ({}, files.filled(written)) if FILE in text else (whole, written)


def _checked(source: dict[str, Any], template: Any, around: tuple[str, str]) -> dict[str, Any]:
    if any(around):
        source, template = {}, as_text(template).join(around)
    if isinstance(template, str) and template.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            template = json.loads(template)
    if isinstance(template, str) and _UNCLOSED_TAG.search(template) and "endraw" not in template:
        source, template = {}, f"{{% raw %}}{template}{{% endraw %}}"  # As promptfoo has it.
    try:
        if "_conversation" in nunjucks.names_in(template):
            raise NotCarried("a prompt that uses _conversation; write the turns as a case's `steps`")
    except nunjucks.TemplateError as error:
        raise NotCarried(f"a prompt that cannot be rendered: {error}") from None
    return source or {"nunjucks": template}
