"""Reading Markdown, and plain text, as models write them.

This is looser than CommonMark on purpose: each line is a block, unless it was wrapped by hand, and a table or an
emphasis that is broken is still recognised, so that it can be reported.
"""

import html
import re

from trueloop.verifier.markup.elements import (
    ENTITY,
    MEDIA,
    NO_ADDRESS,
    PHRASING,
    TAG,
    broken_link,
    leftover_comment,
    superscript,
)
from trueloop.verifier.page import BlockKind, Cell, MarkupFlaw, Page, PageRow, Piece, add_table
from trueloop.verifier.seen import is_wrapped

_CODE_SPAN = re.compile(r"(?<![`\\])(?P<ticks>``?)(?P<code>[^`]{1,300}+)(?P=ticks)(?!`)")
_INLINE = re.compile(
    rf"{_CODE_SPAN.pattern}|{TAG}|{ENTITY}|(?P<image>!\[[^\[\]]*+\]\([^()]*+\))|\[(?=[^\[\]]*+\]\([^()]*+\))|\]\((?P<target>[^()]*+)\)"
    r"|(?P<wrap>\\?\r?\n(?: *> ?)*+)"
    r"|\*\*|(?<!\w)__(?=[^\W_])|(?<=[^\W_])__(?!\w)|`|\\(?=[^\w\s])|(?<![\w*])\*(?=[^\s*])|(?<=[^\s*])\*(?![\w*])"
)
_LINE_START = re.compile(
    r"\s*+(?:>\s?)*+(?:(?P<heading>#{1,6})(?:\s+|$)|(?P<item>[-*+•](?:\s+|$)|\d{1,3}(?:[.)]\s+|、)))?"
)
_QUOTED = re.compile(r"(?: *> ?)*+")
_TABLE_RULE = re.compile(r"[\s|:]*+-[-\s|:]*+")


def read_markdown(page: Page) -> None:
    raw = page.raw
    lines = [(match.start(), match.end()) for match in re.finditer(r"[^\r\n]+", raw)]
    fence: tuple[int, int] | None = None
    index = 0
    while index < len(lines):
        start, end = lines[index]
        line = raw[start:end]
        index += 1
        if line.lstrip().startswith(("```", "~~~")):
            fence = None if fence else (start, end)
        elif fence:
            page.add("code", [Piece(line, start, end)])
        elif "|" in line and index < len(lines) and _is_table_rule(raw[slice(*lines[index])]):
            index = _read_table(page, lines, index - 1)
        elif not _TABLE_RULE.fullmatch(line) and line.strip("=*_ "):
            index = _read_block(page, lines, index - 1)
    if fence:
        page.flaws.append(MarkupFlaw("broken-markup", *fence, "This code fence is never closed."))


def _is_table_rule(line: str) -> bool:
    return "|" in line and _TABLE_RULE.fullmatch(line) is not None


def _read_block(page: Page, lines: list[tuple[int, int]], index: int) -> int:
    """Read a heading, an item or a paragraph. Returns the index of the next line."""
    raw, (start, end) = page.raw, lines[index]
    opening = _LINE_START.match(raw, start, end)
    assert opening
    index += 1
    while index < len(lines) and not opening["heading"] and raw[end : lines[index][0]] in ("\n", "\r\n"):
        following = _QUOTED.match(raw, *lines[index])
        assert following
        if not is_wrapped(raw[slice(*lines[index - 1])], raw[following.end() : lines[index][1]]):
            break
        end, index = lines[index][1], index + 1
    flaws = len(page.flaws)
    pieces = inline_pieces(page, opening.end(), end, in_block=True)
    kind: BlockKind = "heading" if opening["heading"] else "item" if opening["item"] else "text"
    page.add(kind, pieces, level=len(opening["heading"] or ""))
    commented = max((flaw.end for flaw in page.flaws[flaws:]), default=0)
    while index < len(lines) and lines[index][0] < commented:
        if lines[index][1] > commented:
            lines[index] = commented, lines[index][1]
            break
        index += 1
    return index


def _read_table(page: Page, lines: list[tuple[int, int]], first: int) -> int:
    """Returns the index of the line after the table."""
    raw, rows, index = page.raw, [], first
    while index < len(lines) and "|" in raw[slice(*lines[index])]:
        start, end = lines[index]
        if index > first and raw.count("\n", lines[index - 1][1], start) > 1:
            break
        if index != first + 1:
            bars = [start - 1, *(start + m.start() for m in re.finditer(r"(?<!\\)\|", raw[start:end])), end]
            spans = [(left + 1, right) for left, right in zip(bars, bars[1:], strict=False)]  # noqa: RUF007
            spans = [s for n, s in enumerate(spans) if 0 < n < len(spans) - 1 or raw[slice(*s)].strip()]
            rows.append(PageRow([Cell(inline_pieces(page, *span), index == first) for span in spans], start, end))
        index += 1
    add_table(page, rows, (lines[first][0], lines[index - 1][1]))
    return index


def inline_pieces(page: Page, start: int, end: int, *, in_block: bool = False) -> list[Piece]:
    """The visible text between two offsets. A comment in a block may run on past `end`; in a cell it may not."""
    raw, pieces = page.raw, []
    opening = raw.find("<!--", start, end)
    while opening >= 0:
        pieces += inline_pieces(page, start, opening)
        start = min(end, _comment(page, opening, len(raw) if in_block else end))
        opening = raw.find("<!--", start, end)
    prose = _CODE_SPAN.sub(lambda span: " " * len(span[0]), raw[start:end])
    if prose.count("**") % 2 and "***" not in prose:
        at = start + prose.rfind("**")
        page.flaws.append(MarkupFlaw("broken-markup", at, at + 2, "This emphasis is never closed."))
    for match in _INLINE.finditer(raw, start, end):
        pieces.append(Piece(raw[start : match.start()], start, match.start()))
        start = match.end()
        if match["code"]:
            pieces.append(Piece(match["code"].replace("\n", " "), *match.span("code")))
            page.code.append(match.span())
        elif (match["tag"] or "").lower() == "sup":
            pieces.append(superscript(*match.span(), closing=bool(match["closing"])))
        elif match["wrap"]:
            pieces.append(Piece(" ", *match.span()))
        elif match["entity"]:
            pieces.append(Piece(html.unescape(match[0]), *match.span()))
        elif match["image"] or (match["tag"] or "").lower() in MEDIA:
            page.media.append(match.start())
        elif match["tag"] and match["tag"].lower() not in PHRASING:
            pieces.append(Piece(" ", *match.span()))
        elif match["target"] in NO_ADDRESS:
            page.flaws.append(broken_link(*match.span()))
    return [piece for piece in (*pieces, Piece(raw[start:end], start, end)) if piece.text]


def _comment(page: Page, start: int, limit: int) -> int:
    """Report the comment that begins at `start`. Returns its end, which is `limit` if it is not closed before."""
    close = page.raw.find("-->", start + 4, limit)
    end = limit if close < 0 else close + 3
    page.flaws.append(leftover_comment(start, end))
    return end
