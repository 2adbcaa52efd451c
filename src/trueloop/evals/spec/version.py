"""One version of a suite, with its cases read in, and how it differs from another."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from trueloop.core.digests import canonical_json, digest
from trueloop.evals.spec.masking import Masks
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Case, Suite

_LABELS = ("family", "group", "split")
_compact = json.JSONEncoder(separators=(",", ":")).encode


def document_of(case: Case) -> dict[str, Any]:
    document = case.model_dump(mode="json", exclude_defaults=True)
    return {**document, "expected": None} if case.has_expected and case.expected is None else document


class Cases(Mapping[str, Case]):
    """A suite's cases, by id.

    Each is held as a line of JSON with its secrets masked, which takes a tenth of the memory of a `Case`.
    """

    def __init__(self, masks: Masks, documents: Iterable[dict[str, Any]] = ()) -> None:
        self.masks = masks
        self._lines = bytearray()
        self._starts: dict[str, int] = {}
        self.groups: dict[str, str] = {}
        self.own_scorers: dict[str, ScorerSpec] = {}
        """The distinct scorers that cases bring themselves."""
        self.fingerprint = 0
        """Of the cases in any order, less their recorded outputs: those are the system's, not the suite's."""
        for document in documents:
            self.add(document)

    @classmethod
    def from_bytes(cls, data: bytes, masks: Masks) -> "Cases":
        return cls(masks, map(json.loads, io.BytesIO(data)))

    def to_bytes(self) -> bytes:
        return bytes(memoryview(self._lines)[:-1])

    def add(self, document: dict[str, Any]) -> None:
        document = self.masks.hide(document)
        name = document["id"]
        self._starts[name] = len(self._lines)
        self._lines += _compact(document).encode() + b"\n"
        if group := document.get("group"):
            self.groups[name] = group
        for scorer in document.get("score", ()):
            key = canonical_json(scorer)
            if key not in self.own_scorers:
                self.own_scorers[key] = ScorerSpec.model_validate(self.masks.restore(scorer))
        self.fingerprint ^= int(digest(_without(document, "output")), 16)

    def document(self, name: str) -> dict[str, Any]:
        """The case as it may be stored and shown."""
        start = self._starts[name]
        document: dict[str, Any] = json.loads(self._lines[start : self._lines.index(b"\n", start)].decode())
        return document

    def mention(self, word: str) -> bool:
        return word.encode() in self._lines

    def only(self, names: Iterable[str]) -> "Cases":
        return Cases(self.masks, map(self.document, names))

    def __getitem__(self, name: str) -> Case:
        return Case.model_validate({**self.masks.restore(self.document(name)), "id": name})

    def __contains__(self, name: object) -> bool:
        return name in self._starts

    def __iter__(self) -> Iterator[str]:
        return iter(self._starts)

    def __len__(self) -> int:
        return len(self._starts)


@dataclass(frozen=True)
class SuiteVersion:
    """A suite with its cases read in, and the digests of its scorers' code."""

    suite: Suite
    """Its `cases` key is not used."""
    cases: Cases
    judges: Mapping[str, str]
    """The digest of each scorer's code or schema, by the name that the scorer gives for it."""
    whole: tuple[str, int] | None = None
    """The version and the size of the suite, when `cases` is only a part of it."""

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The suite as it may be stored and shown."""
        written = self.suite.model_dump(mode="json", exclude_defaults=True, exclude={"cases"})
        settings: dict[str, Any] = self.cases.masks.hide(written)
        return settings

    @property
    def version(self) -> str:
        """A hash of the cases and their scoring. It leaves the target out, so versions of a system can be compared."""
        return self.whole[0] if self.whole else digest([self.cases.fingerprint, self.scoring()])

    @property
    def size(self) -> int:
        return self.whole[1] if self.whole else len(self.cases)

    def only(self, names: Iterable[str]) -> "SuiteVersion":
        return replace(self, cases=self.cases.only(names), whole=(self.version, self.size))

    def but(self, **settings: Any) -> "SuiteVersion":
        """A copy with other `repeats`, `timeout`, `stages` or the like."""
        return replace(self, suite=self.suite.model_copy(update=settings))

    def scoring(self) -> list[Any]:
        return [self.settings.get("score", []), dict(self.judges)]


@dataclass(frozen=True)
class Revision:
    """How one version of a suite differs from an earlier one."""

    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=dict)
    """The fields that differ, by case."""
    rescored: list[str] = field(default_factory=list)
    """What differs in the scoring of every case."""

    @classmethod
    def between(cls, old: SuiteVersion, new: SuiteVersion) -> "Revision":
        recoded = {name for name in old.judges if new.judges.get(name, old.judges[name]) != old.judges[name]}
        for_all = {each.source for spec in old.suite.score for each in spec.with_code}
        rescored = [f"the code of {name}" for name in sorted(recoded & for_all)]
        if old.settings.get("score") != new.settings.get("score"):
            rescored.append("the scorers")
        changed = {}
        if recoded or old.cases.fingerprint != new.cases.fingerprint:
            for name in filter(new.cases.__contains__, old.cases):
                before, after = (_without(each.cases.document(name), "output") for each in (old, new))
                # As JSON, because True == 1.
                fields = [key for key in before | after if _field(before, key) != _field(after, key)]
                if recoded and recoded & {each.source for spec in old.cases[name].score for each in spec.with_code}:
                    fields.append("scorer's code")
                if fields:
                    changed[name] = fields
        added = [name for name in new.cases if name not in old.cases]
        return cls(added, [name for name in old.cases if name not in new.cases], changed, rescored)

    def is_alike(self, name: str) -> bool:
        """Whether a score on this case means the same in both."""
        return not self.rescored and all(key in _LABELS for key in self.changed.get(name, ()))


def _field(document: dict[str, Any], key: str) -> str | None:
    return canonical_json(document[key]) if key in document else None


def _without(document: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in document.items() if name != key} if key in document else document
