"""Model judges, one for each dimension, and a second opinion on what is left after the filters."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from trueloop.runtime.models import DATA_RULE, Answer, Client, Message, ModelError, ReplyForm, ask_json, fenced
from trueloop.runtime.models.answers import Waiting
from trueloop.verifier.finding import Consultation, Filtered, Finding, Judged, Severity, Verification
from trueloop.verifier.profile import SECOND_OPINION, Judging, Profile
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.source import ParsedSource
from trueloop.verifier.words import Span, narrow

T = TypeVar("T", bound="_Reasoned")
_PART_OF_SOURCE = "The source is long. These are the parts of it that are nearest to this part of the page."
_PART_FOR_OMISSION = "The source is long. This is one part of it; judge only what this part says."
_PROBLEM_KEY = re.compile(r"""(?<!\\)["'](quote|why)["']\s*:""")
# Only what a server holds the model to: it heeds no range of numbers, and a small model may never end a text.
_Short = Annotated[str, Field(json_schema_extra={"maxLength": 600})]


class _Reasoned(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)
    reasoning: str = Field(json_schema_extra={"maxLength": 1500})
    """Compare the page with the source here, before you decide."""


class _Problem(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)
    quote: _Short = ""
    """The shortest stretch of the page that is wrong, copied exactly. Empty only for something left out."""
    sentence: _Short = ""
    """The sentence that it stands in, if the same words are on the page more than once."""
    fact: _Short = ""
    """What the source says, if anything."""
    why: _Short = Field(min_length=1)
    severity: Severity = "medium"
    confidence: float = Field(default=1, ge=0, le=1, json_schema_extra={"enum": [0.1, 0.3, 0.5, 0.7, 0.9, 1]})


class _Judgement(_Reasoned):
    problems: list[_Problem]


class _Opinion(BaseModel):
    number: int
    false_alarm: bool
    why: _Short = Field(min_length=1)


class _Opinions(_Reasoned):
    opinions: list[_Opinion]


@dataclass
class _RecordingClient:
    """A client that keeps every reply, so that one which is sent back for mending is not forgotten."""

    client: Client
    name: str
    replies: list[str] = field(default_factory=list)

    async def send(self, conversation: Sequence[Message], waiting: Waiting, form: ReplyForm) -> Answer[str]:
        answer = await self.client.send(conversation, waiting, form)
        self.replies.append(answer.text)
        return answer


class JudgePanel:
    def __init__(self, client: Client, judging: Judging, profile: Profile) -> None:
        self._client, self._judging, self._profile = client, judging, profile
        self._places = asyncio.Semaphore(judging.concurrency)

    async def judge(self, reading: Reading) -> Verification:
        asked = (
            self._judge(reading, dimension, *part)
            for dimension in self._judging.dimensions
            for part in _parts(reading, dimension, self._judging.characters)
        )
        answers = await asyncio.gather(*asked)
        return Verification(
            findings=tuple(finding for answer in answers for finding in answer.findings),
            failures=tuple(dict.fromkeys(failure for answer in answers for failure in answer.failures)),
            trace=tuple(step for answer in answers for step in answer.trace),
        )

    async def _judge(self, reading: Reading, dimension: Judged, span: Span, source: str) -> Verification:
        """Ask one judge. What any of its replies found is kept, even if it was sent back or the judge then failed."""
        client, findings = _RecordingClient(self._client, self._client.name), list[Finding]()

        def take(judgement: _Judgement) -> None:
            found = [_finding(reading, dimension, span, problem) for problem in judgement.problems]
            earlier = set(map(_subject, findings))
            findings.extend([each for each in found if each and _subject(each) not in earlier])
            for problem, finding in zip(judgement.problems, found, strict=True):
                if not finding:
                    raise ValueError(f"the quote {problem.quote[:80]!r} is not on the page; copy it exactly")
            if len(findings) < _problems_raised(client.replies[0]) and len(client.replies) > 1:
                raise ValueError("it leaves out a problem that the first answer raised")

        prompt = f"{source}\n\n{fenced('page', reading.text[slice(*span)])}"
        _, asked = await self._ask(client, dimension, prompt, _Judgement, take)
        return replace(asked, findings=tuple(findings))

    async def reconsider(self, reading: Reading, so_far: Verification) -> Verification:
        """Ask for a second opinion. Faults of form and the profile's demands are exempt: a page could talk it round."""
        open_to_doubt = [f for f in so_far.findings if f.dimension != "form" and not self._profile.insists_on(f)]
        if not (self._judging.second_opinion and open_to_doubt):
            return so_far
        batches = [open_to_doubt[at : at + 20] for at in range(0, len(open_to_doubt), 20)]
        answers = await asyncio.gather(*(self._reconsider(reading, batch) for batch in batches))
        dropped = {each.finding for answer in answers for each in answer.filtered}
        return replace(
            so_far,
            findings=tuple(finding for finding in so_far.findings if finding not in dropped),
            filtered=(*so_far.filtered, *(each for answer in answers for each in answer.filtered)),
            failures=(*so_far.failures, *(failure for answer in answers for failure in answer.failures)),
            trace=(*so_far.trace, *(step for answer in answers for step in answer.trace)),
        )

    async def _reconsider(self, reading: Reading, findings: list[Finding]) -> Verification:
        upheld: set[int] = set()  # In any reply: mending one must not talk a finding away.

        def one_for_each(answer: _Opinions) -> None:
            upheld.update(opinion.number for opinion in answer.opinions if not opinion.false_alarm)
            if sorted(opinion.number for opinion in answer.opinions) != list(range(1, len(findings) + 1)):
                raise ValueError(f"give exactly one opinion for each of the findings 1 to {len(findings)}")

        claims = [None if f.start is None else reading.claim_at(reading.page.in_text(f.start)) for f in findings]
        listed = [
            {
                "number": number,
                "quote": f.text,
                "sentence": claim.text if claim else "",
                "why": f.message,
                "fact": f.fact,
            }
            for number, (f, claim) in enumerate(zip(findings, claims, strict=True), 1)
        ]
        limit = self._judging.characters
        parts = [_source_for(reading, list(filter(None, claims)), limit)]
        parts += [fenced("page", reading.text)] if len(reading.text) <= limit else []
        parts.append(fenced("findings", json.dumps(listed, ensure_ascii=False, indent=1)))
        answer, asked = await self._ask(self._client, SECOND_OPINION, "\n\n".join(parts), _Opinions, one_for_each)
        opinions = [opinion for opinion in (answer.opinions if answer else ()) if opinion.number not in upheld]
        return replace(
            asked, filtered=tuple(Filtered(findings[o.number - 1], "second-opinion", o.why) for o in opinions)
        )

    async def _ask(
        self, client: Client, name: str, prompt: str, shape: type[T], check: Callable[[T], None]
    ) -> tuple[T | None, Verification]:
        system = "\n\n".join(filter(None, (self._profile.prompt(name).strip(), _terms(self._profile), DATA_RULE)))
        try:
            async with self._places:
                answer = await ask_json(client, prompt, shape, system=system, check=check)
        except ModelError as error:
            step = Consultation(name, error.text, error.usage)
            return None, Verification(failures=(f"the {name} judge failed: {error}",), trace=(step,))
        reasoning = "\n\n".join(filter(None, (answer.reasoning, answer.value.reasoning)))
        return answer.value, Verification(trace=(Consultation(name, reasoning, answer.usage),))


def _finding(reading: Reading, dimension: Judged, span: Span, problem: _Problem) -> Finding | None:
    """A judge's problem as a finding. None if it needs a quote, and that is not on the page."""
    anchored = _anchor(reading.text, span, problem)
    if not anchored and dimension != "omission":
        return None
    start, end = reading.page.in_file(*anchored) if anchored else (None, None)
    text = reading.page.raw[start:end] if anchored else ""
    found = Finding(start, end, text, dimension, problem.why, problem.severity, dimension, problem.fact)
    return replace(found, by=(f"judge:{dimension}",), confidence=problem.confidence)


def _subject(finding: Finding) -> Span | str:
    if finding.start is None or finding.end is None:
        return finding.fact or finding.message
    return finding.start, finding.end


def _problems_raised(reply: str) -> int:
    """How many problems a reply raises. Keys are counted, since it may be cut short or no JSON at all."""
    keys = _PROBLEM_KEY.findall(reply)
    return max(keys.count("quote"), keys.count("why"))


def _terms(profile: Profile) -> str:
    lines = [f"“{name}” may be written as: {', '.join(others)}." for name, others in profile.aliases.items()]
    lines += [
        f"“{right}” must not be called: {', '.join(wrong)}." for right, wrong in profile.settings.glossary.items()
    ]
    return "\n".join(lines)


def _parts(reading: Reading, dimension: Judged, limit: int) -> Iterator[tuple[Span, str]]:
    """Each request's stretch of the page, and what it is shown of the source.

    What is left out can be anywhere in the source, so that judge reads all of it, beside the whole page.
    """
    if dimension == "omission":
        pieces = list(_packed(_lines(reading.source), limit))
        for piece in pieces:
            yield (0, len(reading.text)), f"{_PART_FOR_OMISSION * (len(pieces) > 1)}\n{fenced('source', piece)}".strip()
        return
    claims: list[Claim] = []
    for claim in (*reading.claims, None):
        if claims and (claim is None or claim.end - claims[0].start > limit):
            yield (claims[0].start, claims[-1].end), _source_for(reading, claims, limit)
            claims = []
        claims += [claim] if claim else []


def _lines(source: ParsedSource) -> Iterator[str]:
    return map(str, source.passages)


def _packed(lines: Iterator[str], limit: int) -> Iterator[str]:
    piece: list[str] = []
    size = 0
    for line in lines:
        if piece and size + len(line) > limit:
            yield "\n".join(piece)
            piece, size = [], 0
        piece.append(line)
        size += len(line) + 1
    yield "\n".join(piece)


def _source_for(reading: Reading, claims: list[Claim], limit: int) -> str:
    pieces = _packed(_lines(reading.source), limit)
    whole = next(pieces)
    if next(pieces, None) is None:
        return fenced("source", whole)
    # Every claim's best passage comes before any claim's second best.
    ranked = dict.fromkeys(p for rank in range(5) for claim in claims for p in reading.nearest(claim)[rank : rank + 1])
    chosen = set(next(_packed(map(str, ranked), limit)).split("\n"))
    return f"{_PART_OF_SOURCE}\n" + fenced(
        "source", "\n".join(line for line in _lines(reading.source) if line in chosen)
    )


def _anchor(text: str, span: Span, problem: _Problem) -> Span | None:
    within = _find(text, span, problem.sentence)
    return (within and _find(text, within, problem.quote)) or _find(text, span, problem.quote)


def _find(text: str, span: Span, quote: str) -> Span | None:
    """Where a quote is: exactly, or else with the case, spacing and punctuation that models change when they copy."""
    quote = narrow(quote).strip()
    letters = re.findall(r"[^\W_]|(?<=\d)\.(?=\d)", quote)
    if not letters:
        return None
    # 15 is not quoted by 150 or 0.15.
    before, after = r"(?<![\d.])" * quote[0].isdigit(), r"(?!\.?\d)" * quote[-1].isdigit()
    for pattern in (re.escape(quote), "(?i:" + r"[\W_]{0,4}".join(map(re.escape, letters)) + ")"):
        if match := re.compile(before + pattern + after).search(text, *span):
            return match.span()
    return None
