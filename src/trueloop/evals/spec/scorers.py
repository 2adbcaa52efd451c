"""One entry of a suite's or a case's `score` list."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trueloop.core.fields import Text, Texts
from trueloop.core.specs import Spec
from trueloop.evals.spec.content import ContentCheck
from trueloop.evals.spec.functions import FunctionSpec
from trueloop.evals.spec.model_target import ModelSpec
from trueloop.evals.spec.rubric import Rubric
from trueloop.runtime.models.spec import Model

EXPECTED = "{{expected}}"
_BARE = {
    **dict.fromkeys(
        ("equals", "contains", "contains_any", "regex", "number", "tools", "findings", "classify"), EXPECTED
    ),
    "json_schema": True,
    "unchecked": True,
    "content": {},
}
"""The value of each scorer that may be written as its name alone."""
_ONLY_FOR = {
    "ignore_case": ("equals", "contains", "contains_any", "regex", "classify"),
    "page": ("findings",),
    "trim": ("equals",),
    "verbatim": ("equals", "contains", "contains_any", "regex", "json_schema"),
    "options": ("python",),
    "tolerance": ("number",),
    "relative_tolerance": ("number",),
    "order": ("tools",),
    "k": ("retrieval",),
    "relevant": ("retrieval",),
    "model": ("similar",),
    "files": ("python", "command"),
}


class ScorerKinds(Spec):
    """One field for each kind of scorer."""

    equals: Any = None
    """The output is this value. A text is compared with anything else as the JSON that it spells."""
    contains: Any = None
    """The output holds this text, or all of these."""
    contains_any: Any = None
    """The output holds at least one of these."""
    regex: str | None = None
    """This pattern matches somewhere in the output."""
    number: int | float | str | None = None
    """The one number in the output is this, within the tolerance."""
    json_schema: Literal[True] | dict[str, Any] | str | None = None
    """The output is JSON that fits this schema, given in place or as a file. `true` takes any JSON."""
    max_seconds: float | None = Field(default=None, gt=0)
    max_usd: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=0)
    tools: list[str | dict[str, Any]] | str | None = None
    """The target called these tools: each a name, or `{name, arguments}` with some of its arguments."""
    python: Text | None = None
    """`module:function`. It takes any of output, expected, input, case and trace, by name."""
    command: Text | None = None
    """A shell command that reads the same as JSON on stdin. It exits 0 to pass and 1 to fail, or prints a score."""
    retrieval: Literal["hit", "recall", "precision", "mrr", "ndcg"] | None = None
    """The output is a ranked list of ids, and this measure of it against the relevant ones is the score."""
    similar: Any = None
    """The output means what this text does, or one of these, by their embeddings. It passes at 0.8 by default."""
    rubric: Rubric | None = None
    content: ContentCheck | None = None
    """The content verifier finds nothing wrong with the output, given its source."""
    findings: Any = None
    """The output, a list of `{start, end}` or of exact quotes, has these labelled faults. The score is their F1."""
    classify: Any = None
    """The output is this class. The run gets each class's precision and recall, and a confusion matrix."""
    unchecked: Literal[True] | None = None
    """Any output passes. It is for outputs that a person will read."""
    todo: Text | None = None
    """A check that is still to be written. Until it is replaced or removed, the trial is an error."""


KINDS = tuple(ScorerKinds.model_fields)


class ScorerSpec(ScorerKinds):
    """Exactly one kind of scorer, with its options. Values may hold `{{expected}}`, `{{input}}` or `{{COLUMN}}`."""

    name: Text | None = None
    weight: float = Field(default=1, ge=0, le=1e9)
    """Its share of the case's score. With 0 it is reported, and decides nothing."""
    pass_at: float = Field(default=1, gt=0, le=1)
    """The score at which it passes."""
    at: Text | None = None
    """A JSONPath. Only that part of the output is scored."""
    transform: FunctionSpec | None = None
    """A function of yours. What it makes of the output is scored."""
    negate: bool = Field(default=False, alias="not")
    """Pass where it would fail. Of a list of texts or tools, none may be there."""
    ignore_case: bool = False
    trim: bool = False
    """For equals: white space around a text does not count."""
    verbatim: bool = False
    """The output is plain text, character for character: no code block is unwrapped, and no list is read."""
    options: Any = Field(default=None, alias="with")
    """For python: handed to the function's parameter `options`."""
    tolerance: float = Field(default=0, ge=0)
    relative_tolerance: float = Field(default=0, ge=0)
    order: Literal["any", "same", "exact"] = "any"
    """For tools. `same`: in this order, among others. `exact`: these and no others."""
    inconclusive: Text | None = None
    """For a check that can show a pass but not a failure: where it does not pass, the trial is this error."""
    page: Text | None = None
    """For findings: the text that they point into, such as `{{input.body}}`. By default the input, or its `page`."""
    k: int | None = Field(default=None, ge=1)
    """For retrieval: only so many ids count. By default all do."""
    relevant: Any = EXPECTED
    """For retrieval: a list of ids, or a mapping from each to its grade."""
    model: ModelSpec | None = None
    """For similar: the embedding model."""
    files: Texts = ()
    """For python and command: data files that the scorer opens. They are frozen and withheld with its code."""
    timeout: float | None = Field(default=None, gt=0, le=604_800)
    """Seconds to judge one output. By default the suite's timeout, and for a rubric at least five minutes."""

    def seconds(self, suite_timeout: float) -> float:
        return self.timeout or max(suite_timeout, 300 if self.rubric else 0)

    @model_validator(mode="before")
    @classmethod
    def _no_text_is_wholly_similar(cls, data: Any) -> Any:
        is_similar = isinstance(data, Mapping) and data.get("similar") is not None
        return {**data, "pass_at": data.get("pass_at") or 0.8} if is_similar else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(given) != 1:
            found = f"it has {' and '.join(given)}; make each an item of the list" if given else "it has none"
            raise ValueError(f"a scorer is one of {', '.join(KINDS)}, with a value; {found}")
        for option, kinds in _ONLY_FOR.items():
            if option in self.model_fields_set and given[0] not in kinds:
                raise ValueError(f"'{option.replace('options', 'with')}' has no meaning for {given[0]}")
        if self.similar is not None and self.pass_at == 1:
            raise ValueError("similar needs a pass_at below 1; for the very same text, use equals")
        if self.similar is not None and not self.model:
            raise ValueError("similar needs an embedding model, as in `model: openai:text-embedding-3-small`")
        return self

    @cached_property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def value(self) -> Any:
        return getattr(self, self.kind)

    @property
    def source(self) -> str | None:
        """What names the user's own code or schema, if the scorer has any."""
        return self.python or self.command or (self.json_schema if isinstance(self.json_schema, str) else None)

    @property
    def with_code(self) -> list["ScorerSpec"]:
        """Itself if it has a `source`, and its transform as if that were a scorer."""
        transform = [ScorerSpec(python=self.transform.python)] if self.transform else []
        return [self, *transform] if self.source else transform

    @property
    def judge(self) -> Model | None:
        """The model that it asks, if it names one."""
        return self.rubric.model if self.rubric else self.model

    @cached_property
    def key(self) -> str:
        """The same for equal specs."""
        return self.model_dump_json(exclude_defaults=True)

    @cached_property
    def label(self) -> str:
        if self.retrieval and not self.name and not self.negate:
            return f"{self.retrieval}@{self.k}" if self.k else f"{self.retrieval}@all"
        return self.name or " ".join(filter(None, ("not" if self.negate else "", self.kind, self.at)))


def _long_form(value: Any) -> Any:
    """A bare name compares with the case's expected value."""
    if not isinstance(value, str):
        return value
    if value in KINDS and value not in _BARE:
        raise ValueError(f"'{value}' needs a value, as in `{value}: ...`")
    return {value: _BARE.get(value)}


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


Scorers = Annotated[
    tuple[Annotated[ScorerSpec, BeforeValidator(_long_form, json_schema_input_type=ScorerSpec | str)], ...],
    BeforeValidator(_as_list),
]
