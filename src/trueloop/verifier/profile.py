"""A profile: the folder of readable files that fits the verifier to one kind of page.

`profile.yaml` and `prompts/` are the user's. `learned.yaml` and `support.json` are written by `tune`.
"""

import io
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from ruamel.yaml import YAML

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.fields import Text, Texts
from trueloop.core.specs import Spec
from trueloop.core.text import decode
from trueloop.runtime.models.spec import Model
from trueloop.runtime.tables.reading import spec_bytes
from trueloop.verifier import numerals
from trueloop.verifier.finding import Dimension, Finding, Judged, Severity
from trueloop.verifier.page import BlockKind

VERSION = 1
SETTINGS, LEARNED, SUPPORT, PROMPTS = "profile.yaml", "learned.yaml", "support.json", "prompts"
JUDGED: tuple[Judged, ...] = get_args(Judged)
SECOND_OPINION = "second_opinion"
S = TypeVar("S", bound=Spec)


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"is no regular expression: {error}") from None
    return pattern


def _known_unit(name: str) -> str:
    if numerals.unit_in(name) is None:
        raise ValueError(f"'{name}' is no unit that the verifier knows")
    return name


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]


class Filter(Spec):
    """A kind of false alarm. A finding that meets every condition is set aside. Patterns ignore letter case."""

    name: Text
    why: Text
    kind: Texts = ()
    """Kinds of finding; `*` stands for anything, here and in `by` and `field`."""
    by: Texts = ()
    """Nothing but these found it."""
    field: Texts = ()
    text: Pattern | None = None
    """Found in the finding's text."""
    before: Pattern | None = None
    """Ends where the finding starts."""
    after: Pattern | None = None
    """Starts where the finding ends."""
    sentence: Pattern | None = None
    unless: Pattern | None = None
    """Not found in the sentence."""
    section: Pattern | None = None
    message: Pattern | None = None
    block: tuple[BlockKind, ...] = ()
    in_source: bool | None = None
    """Whether the source has the same text."""
    finders_below: int | None = Field(default=None, ge=2)
    """Fewer rules and judges than this found it."""
    confidence_below: float | None = Field(default=None, gt=0, le=1)

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.model_dump(exclude_defaults=True).keys() <= {"name", "why"}:
            raise ValueError("a filter needs a condition, such as kind or text; this one would hide every finding")
        return self


class OwnRule(Spec):
    """Finds `pattern` in the visible text."""

    name: Text
    pattern: Pattern
    message: Text
    needs: Pattern | None = None
    """Then it is a finding only on a page that lacks this, such as a disclaimer."""
    severity: Severity = "medium"
    dimension: Dimension = "terms"


class FieldRule(Spec):
    names: Texts = ()
    """What pages call the field."""
    unit: Annotated[Text, AfterValidator(_known_unit)] | None = None
    """Of its bare numbers, such as `days` or `万元`."""
    ignore: bool = False
    """It supports nothing and conflicts with nothing, as an internal id."""


class Judging(Spec):
    model: Annotated[Model, BeforeValidator(lambda name: {"name": name} if isinstance(name, str) else name)]
    dimensions: tuple[Judged, ...] = JUDGED
    second_opinion: bool = False
    """Ask the model whether each finding that is left is a false alarm."""
    characters: int = Field(default=60_000, ge=1000)
    """The most of a page, and of a source, that goes into one request."""
    concurrency: int = Field(default=14, ge=1, le=500)


class Learned(Spec):
    version: Literal[1] = 1
    aliases: dict[Text, Texts] = Field(default_factory=dict)
    """Other ways to say what the source says: `TX: [Texas]`."""
    fields: dict[Text, FieldRule] = Field(default_factory=dict)
    """By a field's key, or its path with dots and no indexes."""
    rules: tuple[OwnRule, ...] = ()
    filters: tuple[Filter, ...] = ()


class ProfileSettings(Learned):
    off: Texts = ()
    """Built-in rules and filters that are not to be used."""
    required: Texts = ()
    """Fields that every page must state, if its source has them."""
    banned: Texts = ()
    glossary: dict[Text, Texts] = Field(default_factory=dict)
    """Each right term, with the wrong ones that are written for it."""
    judge: Judging | None = None
    votes: int | None = Field(default=None, ge=1)
    """How many `recorded` judges must agree on a finding. By default, half of those in the table of pages."""
    local_model: bool = False
    """Judge meaning too, as `--local-model` does."""
    entailment: Text | None = None
    """The local model, in place of the one for the page's language: a folder, or a name on the Hugging Face hub."""


class Support(Spec):
    """The claim-support model: a logistic regression over named features."""

    version: Literal[1] = 1
    threshold: float = Field(ge=0, le=1)
    """A page is flagged when the chance that any of its claims is unsupported reaches this."""
    weighs: Texts = ()
    """Rules and judges that are wrong too often to decide alone. What only they find is evidence for the model."""
    local_model: bool = False
    """The weights were fitted with the local model, and are no good without it."""
    entailment: Text | None = None
    """The model that they were fitted with, if the profile named one."""
    weights: dict[str, float]

    @property
    def by_label(self) -> str | None:
        """The entailment model whose labels have weights of their own, if there is one."""
        return None if self.local_model else self.entailment


@dataclass(frozen=True)
class Profile:
    settings: ProfileSettings = field(default_factory=ProfileSettings)
    learned: Learned = field(default_factory=Learned)
    support: Support | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)
    """Those that replace the built-in ones."""
    folder: Path | None = None

    @cached_property
    def aliases(self) -> dict[str, tuple[str, ...]]:
        """By the source's wording, in lower case."""
        merged: dict[str, tuple[str, ...]] = {}
        for name, others in (*self.settings.aliases.items(), *self.learned.aliases.items()):
            merged[name.lower()] = (*merged.get(name.lower(), ()), *others)
        return merged

    @property
    def uses_local_model(self) -> bool:
        return self.settings.local_model or bool(self.support and self.support.local_model)

    def with_local_model(self, wanted: bool) -> "Profile":
        return replace(self, settings=self.settings.model_copy(update={"local_model": wanted}))

    def with_default_votes(self, votes: int) -> "Profile":
        return replace(self, settings=self.settings.model_copy(update={"votes": self.settings.votes or votes}))

    def rule_for(self, path: str) -> FieldRule | None:
        """The rules for a field, joined into one. The user's come before those that were learned."""
        if not (self.settings.fields or self.learned.fields):
            return None
        every = (*self.settings.fields.items(), *self.learned.fields.items())
        rules = [rule for name, rule in every if names_field(name, path)]
        if len(rules) < 2:
            return rules[0] if rules else None
        return FieldRule(
            names=tuple(name for rule in rules for name in rule.names),
            unit=next((rule.unit for rule in rules if rule.unit), None),
            ignore=any(rule.ignore for rule in rules),
        )

    def insists_on(self, finding: Finding) -> bool:
        """Whether no label or model may overrule a finding: the user demanded it, or the page could never be right."""
        demands = ("banned-term", "wrong-term", "missing-fact", "addresses-judge", "empty-page", "broken-json")
        return finding.kind in demands or any(rule.name == finding.kind for rule in self.settings.rules)

    def prompt(self, name: str) -> str:
        return self.prompts.get(name) or built_in_prompt(name)


def names_field(name: str, path: str) -> bool:
    return path == name or path.endswith(f".{name}") or ("*" in name and fnmatchcase(path, name))


def built_in_prompt(name: str) -> str:
    return (Path(__file__).parent / PROMPTS / f"{name}.md").read_text(encoding="utf-8")


def starting_files() -> dict[str, str]:
    settings = (Path(__file__).parent / "starting_profile.yaml").read_text(encoding="utf-8")
    return {SETTINGS: settings, **{f"{PROMPTS}/{name}.md": built_in_prompt(name) for name in (*JUDGED, SECOND_OPINION)}}


def read_profile(folder: Path | None) -> Profile:
    if folder is None:
        return Profile()
    if not any((folder / name).exists() for name in (SETTINGS, LEARNED, SUPPORT, PROMPTS)):
        raise InputError(f"{folder}: is no profile: it has no {SETTINGS}; `trueloop content init` starts one")
    prompts = {}
    for file in sorted((folder / PROMPTS).glob("*.md")):
        if file.stem not in (*JUDGED, SECOND_OPINION):
            raise InputError(f"{file}: no judge has this name; they are {', '.join((*JUDGED, SECOND_OPINION))}")
        prompts[file.stem] = decode(file.read_bytes())
    return Profile(
        _read(ProfileSettings, folder / SETTINGS) or ProfileSettings(),
        _read(Learned, folder / LEARNED) or Learned(),
        _read(Support, folder / SUPPORT),
        prompts,
        folder.absolute(),
    )


def _read(kind: type[S], file: Path) -> S | None:
    if not file.exists():
        return None
    try:
        document = json.loads(file.read_bytes()) if file.suffix == ".json" else specs.parse(spec_bytes(file), str(file))
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not JSON: {error}") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{file}: is of version {version}, and this trueloop reads up to {VERSION}; upgrade it")
    return specs.validate(kind, {} if document is None else document, str(file))


def learned_text(learned: Learned) -> str:
    yaml, text = YAML(typ="rt"), io.StringIO()
    yaml.width = 200
    yaml.dump({"version": VERSION, **learned.model_dump(mode="json", exclude_defaults=True)}, text)
    return f"# Written by `trueloop content tune`. What you add belongs in {SETTINGS}.\n{text.getvalue()}"


def support_text(support: Support) -> str:
    """A weight a line, by name, so that two versions can be compared."""
    document = support.model_dump(exclude_none=True) | {"weights": dict(sorted(support.weights.items()))}
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"
