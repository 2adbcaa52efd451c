"""Checking pages from files, and keeping what was found in the ledger."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trueloop.content.checked_page import CheckedPage, verdict_of
from trueloop.content.records import CONTENT_CHECK, ContentCheckStart
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.secrets import spellings
from trueloop.evals.spec.masking import replaced
from trueloop.ledger import Entry, Home, Ledger
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.runtime.models.spec import Model
from trueloop.verifier import Verification, Verifier
from trueloop.verifier.meaning.claims import Progress
from trueloop.verifier.page import MAX_CHARACTERS
from trueloop.verifier.profile import Judging, read_profile
from trueloop.verifier.samples import Sample
from trueloop.verifier.source import read_source, read_text

_PAGES_AT_ONCE = 32


def verifier_for(
    profile: Path | None,
    model: Model | None = None,
    *,
    local_model: bool = False,
    votes: int = 1,
    progress: Progress = lambda: None,
) -> Verifier:
    """The verifier of a profile. `model` switches the judges on, or replaces the profile's model."""
    read = read_profile(profile).with_default_votes(votes)
    if model:
        judge = (read.settings.judge or Judging(model=model)).model_copy(update={"model": model})
        read = replace(read, settings=read.settings.model_copy(update={"judge": judge}))
    return Verifier(read.with_local_model(local_model or read.settings.local_model), progress)


def samples_of(files: Sequence[Path], source: Path) -> list[Sample]:
    document = read_source(source)
    return [Sample(str(file), document, read_text(file, MAX_CHARACTERS)) for file in dict.fromkeys(files)]


def check(verifier: Verifier, samples: Sequence[Sample]) -> list[CheckedPage]:
    async def check_all() -> list[CheckedPage]:
        places = asyncio.Semaphore(_PAGES_AT_ONCE)
        async with verifier.panel() as panel:

            async def check_one(sample: Sample) -> CheckedPage:
                async with places:
                    try:
                        reading = verifier.read(sample.page, sample.source, sample.id)
                    except InputError as error:
                        raise InputError(f"{sample.id}: {error}") from None
                    verification = await verifier.check(reading, panel, sample.recorded)
                return CheckedPage(sample.id, sample.page, sample.source, verification)

            return await asyncio.gather(*map(check_one, samples))

    return asyncio.run(check_all())


def without_secrets(pages: Sequence[CheckedPage], secrets: Sequence[str]) -> list[CheckedPage]:
    """The pages with secrets starred out. A mask is as long as its secret, so that offsets stay right."""
    pairs = [(form, "*" * len(form)) for form, _ in spellings(secrets)]

    def masked(page: CheckedPage) -> CheckedPage:
        text, verification = replaced(page.page, pairs), page.verification
        aside = (each.finding for each in verification.filtered)
        # A finding may quote only a part of a secret.
        placed = (each for each in (*verification.findings, *verification.untied, *aside) if each.start is not None)
        quotes = {each.text: text[each.start : each.end] for each in placed}
        parts = [(f"“{old[:80]}”", f"“{new[:80]}”") for old, new in quotes.items() if old != new]
        told = replaced(stored.dump(verification), [*pairs, *parts])
        for each in (*told["findings"], *told["untied"], *(each["finding"] for each in told["filtered"])):
            each["text"] = quotes.get(each["text"], each["text"])
        return CheckedPage(page.id, text, replaced(page.source, pairs), stored.load(Verification, told))

    return list(map(masked, pages) if pairs else pages)


def record_check(home: Home, project: str, subject: str, pages: Sequence[CheckedPage]) -> Entry:
    """Keep a finished check in the ledger. The entry's state is the verdict."""
    start = ContentCheckStart(
        pages=home.ledger.put_blob(json.dumps([stored.dump(page) for page in pages]).encode()),
        total=len(pages),
        findings=sum(len(page.verification.findings) for page in pages),
    )
    return Lifecycle(home, CONTENT_CHECK, project, subject).record(start, (), verdict_of(pages))


def pages_of(ledger: Ledger, entry: Entry) -> list[CheckedPage]:
    blob = ledger.blob(CONTENT_CHECK.load(entry.data).pages)
    return [stored.load(CheckedPage, page) for page in json.loads(blob)]
