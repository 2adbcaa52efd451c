"""Reading HTML, Markdown and JSON into a page.

Most parsers repair or refuse broken markup and drop offsets. Here the breaks and the offsets are what is wanted.
"""

import re
from pathlib import PurePath

from trueloop.core.errors import InputError
from trueloop.verifier.markup.html_page import read_html
from trueloop.verifier.markup.json_page import read_json
from trueloop.verifier.markup.markdown_page import read_markdown
from trueloop.verifier.page import MAX_BLOCKS, MAX_CHARACTERS, Format, Page

_FORMATS: dict[str, Format] = {".html": "html", ".htm": "html", ".md": "markdown", ".json": "json"}
_LOOKS_HTML = re.compile(r"\s*<(?:!doctype|\?xml|[a-z][a-z0-9]*[\s>])|.{0,500}?<(?:html|body)\b", re.I | re.S)
_LOOKS_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[{\]]|"))')
_READERS = {"html": read_html, "json": read_json, "markdown": read_markdown}


def read_page(raw: str, name: str = "") -> Page:
    """The name's suffix gives the format, or else the text's look. Plain text is read as Markdown."""
    if len(raw) > MAX_CHARACTERS:
        raise InputError(f"the page is longer than the limit of {MAX_CHARACTERS:,} characters")
    if raw.count("<") + raw.count("\n") + raw.count('":') > 5 * MAX_BLOCKS:
        raise InputError(f"the page has more than the limit of {5 * MAX_BLOCKS:,} tags and lines; check it in parts")
    guess: Format = "json" if _LOOKS_JSON.match(raw) else "html" if _LOOKS_HTML.match(raw) else "markdown"
    page = Page(raw, _FORMATS.get(PurePath(name).suffix.lower(), guess))
    _READERS[page.format](page)
    return page.finish()
