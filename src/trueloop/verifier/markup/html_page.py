"""Reading HTML. `html.parser` finds the tags; what a reader would see, and what is broken, is worked out here."""

import html
import re
from collections import Counter
from collections.abc import Mapping
from html.parser import HTMLParser
from typing import NamedTuple

from trueloop.verifier.markup.elements import (
    ENTITY,
    MEDIA,
    NO_ADDRESS,
    PHRASING,
    broken_link,
    leftover_comment,
    superscript,
)
from trueloop.verifier.markup.markdown_page import inline_pieces
from trueloop.verifier.page import BlockKind, Cell, MarkupFlaw, Page, PageRow, Piece, add_table, text_of
from trueloop.verifier.seen import is_wrapped

_ENTITY = re.compile(ENTITY)
_TAG_START = re.compile(r"</?[a-zA-Z][^<>]{0,200}")
_ENDLESS_TAG = re.compile(r"""<(?>=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)|[^\s/>=]++|[\s/]++){10000}""")
"""Thousands of attributes and still no `>`."""
_DESCRIPTION = re.compile(r"(?:og:|twitter:)?(?:description|title)\b", re.I)
_TO_A_NOTE = re.compile(r"#.{0,20}?(?:fn|note|ref|cite)", re.I)
_CONTENT = re.compile(r"""\bcontent\s*=\s*(["'])(.*?)\1""", re.I | re.S)

_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_END_OPTIONAL = {"html", "head", "body", "p", "li", "dt", "dd", "tr", "td", "th", "thead", "tbody", "tfoot", "option"}
_UNSEEN = ("script", "style", "template", "svg", "noscript")
_KINDS: dict[str, BlockKind] = {"li": "item", "dt": "label", "pre": "code", "title": "label", "button": "label"}
_KINDS |= {f"h{level}": "heading" for level in range(1, 7)}


class _Tag(NamedTuple):
    name: str
    start: int
    end: int
    attributes: Mapping[str, str | None] = {}
    closing: bool = False
    self_closing: bool = False


def read_html(page: Page) -> None:
    builder = _PageBuilder(page)
    _Tokenizer(page.raw, builder).read()
    builder.finish()


class _Tokenizer(HTMLParser):
    """Gives the builder each text, tag and comment, with its offsets in the file."""

    CDATA_CONTENT_ELEMENTS = _UNSEEN  # type: ignore[misc]

    def __init__(self, raw: str, builder: "_PageBuilder") -> None:
        super().__init__()
        self._raw, self._builder = raw, builder
        self._unseen: _Tag | None = None

    def read(self) -> None:
        # Each replacement keeps the length. With no line break, the parser's column is the offset; with no `&`, its
        # texts are as long as the file's; and `<![` makes some versions of it raise, where browsers see a comment.
        self.feed(self._raw.replace("\n", " ").replace("&", "_").replace("<![", "<!_"))
        # The parser stops at what is never ended, and a browser shows nothing after that either. `close` would try
        # again from each later `<`, which takes quadratic time in some versions of Python.
        rest, end = self._offset, len(self._raw)
        if self._unseen:
            self._builder.never_closed(self._unseen)
        elif self._raw.startswith("<!--", rest):
            self._builder.comment(rest, end)
        elif _TAG_START.match(self._raw, rest):
            self._builder.cut_short(rest)
        else:
            self._builder.text(rest, end)

    @property
    def _offset(self) -> int:
        return self.getpos()[1]

    def parse_starttag(self, i: int) -> int:
        """A tag that runs on and on counts as never ended. The parser needs some 500 bytes for each attribute."""
        return -1 if _ENDLESS_TAG.match(self._raw, i) else super().parse_starttag(i)

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            start = self._offset
            self._builder.text(start, start + len(data))

    def handle_comment(self, data: str) -> None:
        start = self._offset
        if self._raw.startswith("<!--", start):  # The parser also takes `<!x>` for a comment.
            self._builder.comment(start, self._raw.index(">", start + len("<!--") + len(data)) + 1)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        opened = self._start_tag(tag, attrs, self_closing=False)
        if tag in _UNSEEN:
            self._unseen = opened

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._start_tag(tag, attrs, self_closing=True)

    def handle_endtag(self, tag: str) -> None:
        start = self._offset
        end = self._raw.index(">", start) + 1
        if self._unseen:
            self._unseen = None
        elif "<" in self._raw[start + 1 : end]:
            self._builder.cut_short(start)
        else:
            self._builder.tag(_Tag(tag, start, end, closing=True))

    def _start_tag(self, name: str, attrs: list[tuple[str, str | None]], *, self_closing: bool) -> _Tag:
        start = self._offset
        tag = _Tag(name, start, start + len(self.get_starttag_text() or ""), dict(attrs), self_closing=self_closing)
        # A tag that lacks its `>` runs on into the next one, which then looks like an attribute.
        if "<" in name or "<" in "".join(tag.attributes):
            self._builder.cut_short(tag.start)
        else:
            self._builder.tag(tag)
        return tag


class _PageBuilder:
    """Gathers text into blocks and tables, and notes flaws."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._pieces: list[Piece] = []
        """The text of the block that is being read."""
        self._open: list[_Tag] = []
        self._depth: Counter[str] = Counter()
        self._term = ""
        """The text of the last block, which a <dd> is read under."""
        self._rows: list[PageRow] = []
        self._table_start: int | None = None
        self._merged_cells = self._in_cell = False

    def text(self, start: int, end: int) -> None:
        for entity in _ENTITY.finditer(self._page.raw, start, end):
            self._literal(start, entity.start())
            self._pieces.append(Piece(html.unescape(entity[0]), *entity.span()))
            start = entity.end()
        self._literal(start, end)

    def comment(self, start: int, end: int) -> None:
        self._page.flaws.append(leftover_comment(start, end))

    def cut_short(self, start: int) -> None:
        begun = _TAG_START.match(self._page.raw, start)
        self._broken(start, begun.end() if begun else start + 1, "This tag is cut short.")

    def never_closed(self, tag: _Tag) -> None:
        self._broken(tag.start, tag.end, f"<{tag.name}> is never closed.")

    def tag(self, tag: _Tag) -> None:
        if tag.name in MEDIA:
            self._page.media.append(tag.start)
        if tag.name in _UNSEEN and not (tag.closing or tag.self_closing):
            return
        if tag.attributes and (_leads_nowhere(tag.attributes.get("href")) or _leads_nowhere(tag.attributes.get("src"))):
            self._page.flaws.append(broken_link(tag.start, tag.end))
        if tag.name in ("table", "tr", "td", "th"):
            self._table_tag(tag)
        else:
            self._text_tag(tag)
        if tag.name == "meta" and not self._rows:
            self._meta(tag)
        if tag.name not in _VOID and not tag.self_closing:
            self._balance(tag)

    def finish(self) -> None:
        self._end_block()
        self._end_table(len(self._page.raw), at_new_table=False)
        self._close_down_to("")

    def _text_tag(self, tag: _Tag) -> None:
        link = self._open[-1] if tag.closing and self._open else tag
        if tag.name == "sup" or (tag.name == "a" and _TO_A_NOTE.match(link.attributes.get("href") or "")):
            self._pieces.append(superscript(tag.start, tag.end, closing=tag.closing))
        elif tag.name == "code" and tag.closing and self._open and self._open[-1].name == "code":
            self._page.code.append((self._open[-1].start, tag.end))
        elif tag.name not in PHRASING:
            before, after = self._pieces[-1].text if self._pieces else "", self._page.raw[tag.end : tag.end + 80]
            if self._in_cell or (tag.name == "br" and is_wrapped(before, after)):
                self._pieces.append(Piece(" ", tag.start, tag.end))
            else:
                self._end_block()

    def _literal(self, start: int, end: int) -> None:
        text = self._page.raw[start:end]
        if text and (self._pieces or not text.isspace()):
            self._pieces.append(Piece(text.replace("\n", " "), start, end))

    def _broken(self, start: int, end: int, message: str) -> None:
        self._page.flaws.append(MarkupFlaw("broken-markup", start, end, message))

    def _meta(self, tag: _Tag) -> None:
        """A description or a title is checked, since search results and previews show it."""
        if not any(_DESCRIPTION.match(tag.attributes.get(key) or "") for key in ("name", "property")):
            return
        # The parser gives no offsets within a tag.
        if content := _CONTENT.search(self._page.raw, tag.start, tag.end):
            self._page.add("label", inline_pieces(self._page, *content.span(2)))

    def _balance(self, tag: _Tag) -> None:
        if not tag.closing:
            self._open.append(tag)
            self._depth[tag.name] += 1
        elif self._depth[tag.name]:
            self._close_down_to(tag.name)
        elif tag.name not in _END_OPTIONAL:
            self._broken(tag.start, tag.end, f"</{tag.name}> closes nothing.")

    def _close_down_to(self, wanted: str) -> None:
        while self._open:
            tag = self._open.pop()
            self._depth[tag.name] -= 1
            if tag.name == wanted:
                return
            if tag.name not in _END_OPTIONAL:
                self.never_closed(tag)

    def _end_block(self) -> None:
        pieces, self._pieces = self._pieces, []
        if self._in_cell:
            self._rows[-1].cells[-1].pieces.extend(pieces)
            self._in_cell = False
        elif pieces:
            innermost = (tag.name for tag in reversed(self._open[-4:]))
            name = next((name for name in innermost if name in _KINDS or name == "dd"), "")
            if name == "dd":
                self._page.add("cell", pieces, self._term)
            else:
                kind = _KINDS.get(name, "text")
                self._page.add(kind, pieces, level=int(name[1]) if kind == "heading" else 0)
                self._term = text_of(pieces)

    def _table_tag(self, tag: _Tag) -> None:
        self._end_block()
        if tag.name == "table":
            self._end_table(tag.end, at_new_table=not tag.closing)
            self._table_start = None if tag.closing else tag.start
            self._merged_cells = self._depth["table"] > (1 if tag.closing else 0)  # Nested tables are layout.
            return
        if not tag.closing and (tag.name == "tr" or not self._rows):
            self._rows.append(PageRow([], tag.start, tag.end))
        if self._rows:
            self._rows[-1] = self._rows[-1]._replace(end=tag.end)
        if tag.name != "tr" and not tag.closing:
            self._rows[-1].cells.append(Cell([], tag.name == "th" or self._depth["thead"] > 0))
            self._merged_cells |= "colspan" in tag.attributes or "rowspan" in tag.attributes
            self._in_cell = True

    def _end_table(self, end: int, *, at_new_table: bool) -> None:
        """A table with merged cells, or with another table in it, is not held to a regular shape."""
        page = self._page
        if self._rows or self._table_start is not None:
            known, start = len(page.flaws), self._table_start or 0
            add_table(page, [row for row in self._rows if row.cells], (start, end), merged_cells=self._merged_cells)
            if self._merged_cells or at_new_table:
                del page.flaws[known:]
            elif page.media and page.media[-1] >= start:  # A cell with only an icon is not empty.
                page.flaws[known:] = [flaw for flaw in page.flaws[known:] if flaw.rule == "ragged-table"]
        self._rows = []


def _leads_nowhere(address: str | None) -> bool:
    return address is not None and (address in NO_ADDRESS or address.startswith("{{"))
