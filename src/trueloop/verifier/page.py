"""A page as its reader sees it, with the way back to offsets in the file."""

import bisect
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from trueloop.core.errors import InputError
from trueloop.verifier.seen import as_seen, edits
from trueloop.verifier.words import Span, narrow

MAX_CHARACTERS = 25_000_000
MAX_VISIBLE = 1_000_000
MAX_BLOCKS = 200_000
MAX_HEADING = 120
"""So much of a heading or a key is repeated with each thing under it."""

Format = Literal["html", "markdown", "json"]
BlockKind = Literal["text", "item", "heading", "label", "cell", "code"]


class Block(NamedTuple):
    """A paragraph, heading, list item or cell. A cell is read with its headings in front: `Plan A / price: 5`."""

    kind: BlockKind
    start: int
    body: int
    """Where its own text starts, after those headings."""
    end: int
    section: str
    level: int = 0


class MarkupFlaw(NamedTuple):
    """Something wrong with the markup, at offsets in the file."""

    rule: str
    start: int
    end: int
    message: str


class Piece(NamedTuple):
    """Visible text, and the span of the file that it comes from."""

    text: str
    start: int
    end: int


@dataclass
class Page:
    raw: str
    format: Format
    text: str = ""
    """What is visible, a block a line, with full-width characters made narrow."""
    shown: str = ""
    """The same, as it was written."""
    blocks: list[Block] = field(default_factory=list)
    flaws: list[MarkupFlaw] = field(default_factory=list)
    media: list[int] = field(default_factory=list)
    """Offsets in the file of images and the like, which fill a section without text."""
    code: list[Span] = field(default_factory=list)
    """Spans of the file that are code within a line."""
    _pieces: list[Piece] = field(default_factory=list)
    _offsets: list[int] = field(default_factory=list)
    _length: int = 0
    _section: str = ""

    def add(self, kind: BlockKind, pieces: list[Piece], headings: str = "", level: int = 0) -> None:
        pieces = _as_seen(pieces)
        whole = "".join(piece.text for piece in pieces)
        own = whole.strip()
        if not own:
            return
        start = self._length
        if headings:
            self._append(Piece(f"{headings[:MAX_HEADING]}: ", pieces[0].start, pieces[0].start))
        body = self._length + len(whole) - len(whole.lstrip())
        for piece in pieces:
            self._append(piece)
        self.blocks.append(Block(kind, start if headings else body, body, body + len(own), self._section, level))
        self._append(Piece("\n", pieces[-1].end, pieces[-1].end))
        if kind == "heading":
            self._section = narrow(own[:MAX_HEADING])
        if self._length > MAX_VISIBLE:
            raise InputError(f"the page shows more than the limit of {MAX_VISIBLE:,} characters; check it in parts")

    def _append(self, piece: Piece) -> None:
        self._pieces.append(piece)
        self._offsets.append(self._length)
        self._length += len(piece.text)

    def finish(self) -> "Page":
        self.shown = "".join(piece.text for piece in self._pieces)
        self.text = narrow(self.shown)
        return self

    def in_file(self, start: int, end: int) -> Span:
        """The span of the file that shows `text[start:end]`."""
        first, last = (bisect.bisect_right(self._offsets, at) - 1 for at in (start, max(start, end - 1)))
        left, right = self._pieces[first], self._pieces[last]
        begin = left.start + (start - self._offsets[first] if _is_literal(left) else 0)
        return begin, max(begin, right.start + end - self._offsets[last] if _is_literal(right) else right.end)

    def in_text(self, offset: int) -> int:
        """The offset in `text` of an offset in the file. Markup maps to the text beside it."""
        index = bisect.bisect_right(self._pieces, offset, key=lambda piece: piece.start) - 1
        if index < 0:
            return 0
        piece = self._pieces[index]
        return self._offsets[index] + min(offset - piece.start, len(piece.text))

    def is_code(self, offset: int) -> bool:
        """Whether this offset in the file is in a span of code."""
        index = bisect.bisect_right(self.code, offset, key=lambda span: span[0]) - 1
        return index >= 0 and offset < self.code[index][1]

    def block_at(self, offset: int) -> Block | None:
        index = bisect.bisect_right(self.blocks, offset, key=lambda block: block.start) - 1
        return self.blocks[max(0, index)] if self.blocks else None


def _is_literal(piece: Piece) -> bool:
    return len(piece.text) == piece.end - piece.start


def _as_seen(pieces: list[Piece]) -> list[Piece]:
    """The pieces with the edits of `seen` made. An edit may reach over several of them."""
    changes = list(edits("".join(piece.text for piece in pieces)))[::-1]
    if not changes:
        return pieces
    seen, offset, done = [], 0, 0
    for piece in pieces:
        end = offset + len(piece.text)
        while changes and changes[-1][0] < end:
            start, stop, text = changes.pop()
            seen.append(_part(piece, done - offset, start - offset))
            seen.append(_part(piece, start - offset, min(stop, end) - offset)._replace(text=text))
            done = stop
        if done < end:
            seen.append(_part(piece, done - offset, end - offset))
        offset, done = end, max(done, end)
    return [piece for piece in seen if piece.text]


def _part(piece: Piece, start: int, end: int) -> Piece:
    if _is_literal(piece):
        return Piece(piece.text[start:end], piece.start + start, piece.start + end)
    return piece._replace(text=piece.text[start:end])


def text_of(pieces: list[Piece]) -> str:
    return as_seen("".join(piece.text for piece in pieces)).strip()


class Cell(NamedTuple):
    pieces: list[Piece]
    is_heading: bool = False


class PageRow(NamedTuple):
    cells: list[Cell]
    start: int
    end: int


def add_table(page: Page, rows: list[PageRow], span: Span, *, merged_cells: bool = False) -> None:
    texts = [[text_of(cell.pieces) for cell in row.cells] for row in rows]
    headed = bool(rows) and (
        all(cell.is_heading for cell in rows[0].cells)
        or (len(rows) > 1 and len(texts[0]) > 2 and not re.search(r"\d", "".join(texts[0])))
    )
    if not any(map(any, texts[headed:])):
        page.flaws.append(MarkupFlaw("empty-table", *span, "The table has no data."))
    for number, (row, cells) in enumerate(zip(rows, texts, strict=True)):
        fits = len(cells) == len(texts[0])
        if not (fits or merged_cells):
            message = f"This row has {len(cells)} cells, and the first row has {len(texts[0])}."
            page.flaws.append(MarkupFlaw("ragged-table", row.start, row.end, message))
        elif len(cells) == 2 and cells[0] and not cells[1] and not merged_cells and number >= headed:
            page.flaws.append(MarkupFlaw("empty-value", row.start, row.end, f"Nothing is given for {cells[0][:60]}."))
        for column, cell in enumerate(row.cells):
            if (headed and number == 0) or cell.is_heading or (column == 0 and len(cells) > 1 and not headed):
                page.add("label", cell.pieces)
            elif headed:
                above = texts[0][column][:MAX_HEADING] if fits else ""
                page.add(
                    "cell" if column else "label",
                    cell.pieces,
                    " / ".join(filter(None, (cells[0][:MAX_HEADING] * bool(column), above))),
                )
            else:
                page.add("cell", cell.pieces, cells[column - 1] if column % 2 else "")
