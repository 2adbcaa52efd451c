"""From what a reader sees of a page to where that is in the page's file."""

import re

from trueloop.verifier.page import Page
from trueloop.verifier.words import Span, narrow


def places_of(quote: str, page: Page) -> list[Span]:
    """Each span of the file that shows the quote, whatever markup or line breaks it has. Or else, that holds it."""
    letters = "".join(narrow(quote).split())
    if not letters:
        return []
    shown = re.finditer(r"\s*".join(map(re.escape, letters)), page.text)
    return [page.in_file(*found.span()) for found in shown] or [
        found.span() for found in re.finditer(re.escape(quote), page.raw)
    ]


def shown_at(page: Page, start: int, end: int) -> str:
    """What a span of the file shows, on one line."""
    return " ".join(page.shown[page.in_text(start) : page.in_text(end)].split()) or page.raw[start:end]
