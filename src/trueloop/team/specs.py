"""What is sent to the server: tasks, their cases, reports and issues; and how a reported case is scored."""

import base64
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Base64Encoder, ConfigDict, EncodedBytes, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from trueloop.core.results import Status
from trueloop.core.specs import Spec
from trueloop.core.text import listed
from trueloop.team import replayable

TOP_SCORE = 10
MOST_CASES = 5_000


class Role(StrEnum):
    """Each may do what those before it may."""

    VIEWER = "viewer"
    AGENT = "agent"
    REVIEWER = "reviewer"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class _StrictBase64(Base64Encoder):
    """Pydantic's own skips what is not base64, and would store a damaged file."""

    @classmethod
    def decode(cls, data: bytes) -> bytes:
        return base64.b64decode(b"".join(data.split()), validate=True)


def _visible(text: str) -> str:
    if all(unicodedata.category(character)[0] in "CMZ" for character in text):
        raise ValueError("must not be blank")
    return text


def _one_line(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError("must be one line, with no control characters")
    return text.strip()


def _no_repeats(names: Iterable[str], what: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{what} more than once: {listed(repeated)}")


Label = Annotated[str, StringConstraints(max_length=200), AfterValidator(_one_line)]
Name = Annotated[Label, AfterValidator(_visible)]
Note = Annotated[str, StringConstraints(max_length=200_000)]
Prose = Annotated[Note, AfterValidator(_visible)]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Points = Annotated[float, Field(ge=0, le=TOP_SCORE, strict=True)]
Weight = Annotated[float, Field(ge=1e-6, le=1e6, strict=True)]
Severity = Literal["critical", "high", "medium", "low"]


class RequestBody(Spec):
    """What a request holds. Its keys are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel, defer_build=False)

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class NewTask(RequestBody):
    name: Name
    target: Note = ""
    """What the system is, and what it should do."""
    acceptance_criteria: tuple[Prose, ...] = Field(default=(), max_length=200)
    version: Label = ""
    """Of the system, as it is now."""
    status: Any = Field(default=None, exclude=True)
    """Ignored: the server keeps it."""


class CaseDimension(RequestBody):
    name: Name
    weight: Weight = 1
    levels: dict[str, Prose] = Field(min_length=2, max_length=21)
    """What earns each score from 0 to 10, such as {"10": "No error", "0": "Misleading"}."""

    @model_validator(mode="after")
    def _levels_are_scores(self) -> Self:
        for level in self.levels:
            if not (level.isascii() and level.replace(".", "", 1).isdigit() and float(level) <= TOP_SCORE):
                raise ValueError(f"the level '{level}' is not a score from 0 to {TOP_SCORE}")
        return self


class TaskCase(RequestBody):
    case_id: Name
    type: Literal["standard", "rubric"] = "standard"
    title: Name
    steps: tuple[Prose | dict[str, Any], ...] = Field(default=(), max_length=200)
    """In words; or as a suite has them, so that they can be replayed: tool calls such as {"tool": "add", "args":
    {"a": 1}, "expect": "1"}, or browser actions such as {"click": {"role": "button", "name": "Save"}}."""
    expected: Note = ""
    """Required of a standard case."""
    score: tuple[str | dict[str, Any], ...] = Field(default=(), max_length=20, exclude_if=lambda score: not score)
    """How a standard case's last output is scored when it is measured, such as [{"contains": "409"}]."""
    dimensions: tuple[CaseDimension, ...] = Field(default=(), max_length=50)
    """Required of a rubric case."""
    weight: Weight = 1
    family: Label = ""
    """Cases of one kind. Scores are also given by family."""
    added_after_freeze: Any = Field(default=None, exclude=True)
    """The server keeps it. It may be sent back as it was listed."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if self.type == "standard" and self.dimensions:
            raise ValueError("a case with dimensions needs the type 'rubric'")
        if self.type == "standard" and not self.expected.strip():
            raise ValueError("a standard case needs 'expected'")
        if self.type == "rubric" and not self.dimensions:
            raise ValueError("a rubric case needs 'dimensions'")
        _no_repeats((each.name for each in self.dimensions), "a dimension is named")
        if self.type == "rubric" and self.score:
            raise ValueError("a rubric case is scored by its dimensions, and takes no 'score'")
        if self.score or replayable.replayer_of(self.steps):
            replayable.check(self.steps, self.score)
        return self


class Attached(RequestBody):
    """A file, given in exactly one of three ways."""

    name: Name
    """With its extension, such as home.png."""
    text: str | None = None
    base64: Annotated[bytes, EncodedBytes(_StrictBase64)] | None = None
    digest: Digest | None = None
    """Of a file that was uploaded to /api/attachments."""

    @model_validator(mode="after")
    def _given_once(self) -> Self:
        if [self.text, self.base64, self.digest].count(None) != 2:
            raise ValueError("give exactly one of text, base64 and digest")
        return self


Attachments = Annotated[tuple[Attached, ...], Field(max_length=50)]


class DimensionResult(RequestBody):
    name: Name
    score: Points
    evidence: Prose


class CaseResult(RequestBody):
    case_id: Name
    status: Literal["passed", "partial", "failed", "error", "skipped"] | None = None
    """It can only lower what the score says. A case with an error, or that was skipped, scores 0."""
    score: Points | None = None
    """Of a standard case. A rubric case's comes from its dimensions."""
    evidence: Prose
    """What was done and what the system answered, copied exactly."""
    dimensions: tuple[DimensionResult, ...] = Field(default=(), max_length=50)
    suggestion: Note = ""
    attachments: Attachments = ()

    def judged_as(self, case: TaskCase) -> tuple[Status, float]:
        """Its status, and its score from 0 to 1. A ValueError if it does not answer the case."""
        if self.status in ("error", "skipped"):
            return Status.ERROR, 0.0
        share = round(self._points(case) / TOP_SCORE, 12)
        if self.status == "failed" and share == 1:
            raise ValueError("it cannot have failed and have the full score")
        if self.status == "failed" or share == 0:
            return Status.FAILED, share
        return Status.PARTIAL if self.status == "partial" or share < 1 else Status.PASSED, share

    def _points(self, case: TaskCase) -> float:
        wanted = [each.name for each in case.dimensions]
        if sorted(each.name for each in self.dimensions) != sorted(wanted):
            raise ValueError(f"score each dimension once: {', '.join(wanted)}" if wanted else "it has no dimensions")
        if wanted:
            scores = {each.name: each.score for each in self.dimensions}
            earned = math.fsum(each.weight * scores[each.name] for each in case.dimensions)
            return earned / math.fsum(each.weight for each in case.dimensions)
        if self.score is None:
            raise ValueError(f"it needs a score from 0 to {TOP_SCORE}")
        return self.score


class NewIssue(RequestBody):
    severity: Severity
    module: Label = ""
    description: Prose
    recommended_fix: Note = ""


class IssueChange(RequestBody):
    status: Literal["open", "fixed", "closed"]
    """`fixed` is a claim, which needs evidence. Only a reviewer closes."""
    evidence: Note = ""


class NewReport(RequestBody):
    version: Name
    """Of the system that was tried."""
    cases: tuple[CaseResult, ...] = Field(max_length=MOST_CASES)
    """One for each of the task's cases."""
    cases_version: int | None = Field(default=None, ge=0, le=2**31 - 1)
    """The version of the cases that was tried. If they have changed since, the report is refused."""
    summary: Note = ""
    diff: str = ""
    """The change to the code since the last report, as `git diff` prints it."""
    attachments: Attachments = ()
    issues: tuple[NewIssue, ...] = Field(default=(), max_length=500)
    score: Any = Field(default=None, exclude=True)
    """Ignored: the server computes it."""

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        _no_repeats((each.case_id for each in self.cases), "a case is reported")
        return self


class ApprovalDecision(RequestBody):
    approve: bool
    note: Note = ""


class WorkDecision(RequestBody):
    """A reviewer overrules a doubt, or sends a loop's work back."""

    action: Literal["waive", "send_back"]
    doubt: Label = ""
    """The id of the one to waive."""
    why: Prose


class NewKey(RequestBody):
    role: Role
    name: Label = ""
    """Who holds it. The audit log shows this."""
    days: float | None = Field(default=None, gt=0, le=36_500)
    """After which it expires. By default it does not."""


class PageToCheck(RequestBody):
    id: Name = "page"
    """An extension, as in terms.html, gives the page's format. Without one it is told by its look."""
    output: str
    """The page."""
    source: str | dict[str, Any] | list[Any]
    """What it was written from: data, or prose."""


class ReviewMark(RequestBody):
    """A reviewer's label for a finding, for a fault that was missed, or (with neither) for a page with no findings."""

    page: int = Field(default=0, ge=0)
    """Its place in the check, from 0."""
    finding: int | None = Field(default=None, ge=0)
    """Its place among the page's findings, from 0."""
    missed: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2_000)] = ""
    """A passage of the page that is wrong, and was not found. Quote it as it is shown, or as the file has it."""
    start: int | None = Field(default=None, ge=0, exclude_if=lambda start: start is None)
    """Where that passage begins in the file. One that the page has more than once needs this."""
    end: int | None = Field(default=None, ge=0, exclude_if=lambda end: end is None)
    """Where it ends. With `start`, this needs no quote."""
    omission: bool = Field(default=False, exclude_if=lambda omission: not omission)
    """With this, `missed` says what the page should have said, and is no quote."""
    right: bool
    """False calls a finding a false alarm, and takes either of the others back."""
