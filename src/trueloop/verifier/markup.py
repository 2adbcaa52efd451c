"""Reading HTML, Markdown and JSON into a page.

Parsers repair or refuse broken markup and drop offsets. Here the breaks and the offsets are what is wanted.
"""

import html
import json
import re
from collections import Counter
from pathlib import PurePath

from trueloop.core.errors import InputError
from trueloop.verifier.page import (
    MAX_BLOCKS,
    MAX_CHARACTERS,
    MAX_HEADING,
    BlockKind,
    Cell,
    Format,
    MarkupFlaw,
    Page,
    Piece,
    Row,
    add_table,
    text_of,
)
from trueloop.verifier.words import spaced

_FORMATS: dict[str, Format] = {".html": "html", ".htm": "html", ".md": "markdown", ".json": "json"}
_LOOKS_HTML = re.compile(r"\s*<(?:!doctype|\?xml|[a-z][a-z0-9]*[\s>])|.{0,500}?<(?:html|body)\b", re.I | re.S)
_LOOKS_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[{\]]|"))')
_TAG = r"""<(?P<closing>/)?(?P<tag>[a-zA-Z][\w:-]*+)(?P<attributes>(?:[\s/](?:="[^"<]*"|='[^'<]*'|[^<>])*+)?)>"""
_ENTITY = r"(?P<entity>&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});)"
_HTML = re.compile(rf"(?P<comment><!--)|<[!?][^<>]*+>|{_TAG}|{_ENTITY}|(?P<cut></?[a-zA-Z][^<>]{{0,200}}+(?=<|\Z))")
_INLINE = re.compile(
    rf"{_TAG}|{_ENTITY}|(?P<image>!\[[^\[\]]*+\]\([^()]*+\))|\[(?=[^\[\]]*+\]\([^()]*+\))|\]\((?P<target>[^()]*+)\)"
    r"|\*\*|(?<!\w)__(?=[^\W_])|(?<=[^\W_])__(?!\w)|`|\\(?=[^\w\s])|(?<![\w*])\*(?=[^\s*])|(?<=[^\s*])\*(?![\w*])"
)
_JSON_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*+"?)(?P<key>\s*+:)?|[{}\[\]]|[^\s,:{}\[\]"]+')
_JSON_ESCAPE = re.compile(
    r"(?:\\u[0-9a-fA-F]{4}){1,2}(?<=\\u[dD][c-fC-F]..)|\\u[0-9a-fA-F]{4}|\\[\"\\/bfnrt]|<[^<>]*+>"
)
_LINE_START = re.compile(
    r"\s*+(?:>\s?)*+(?:(?P<heading>#{1,6})(?:\s+|$)|(?P<item>[-*+•](?:\s+|$)|\d{1,3}(?:[.)]\s+|、)))?"
)
_TABLE_RULE = re.compile(r"[\s|:]*+-[-\s|:]*+")

_DESCRIBES = re.compile(r"""\b(?:name|property)\s*=\s*["']?(?:og:|twitter:)?(?:description|title)\b""", re.I)
_CONTENT = re.compile(r"""\bcontent\s*=\s*(["'])(.*?)\1""", re.I | re.S)

_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_END_OPTIONAL = {"html", "head", "body", "p", "li", "dt", "dd", "tr", "td", "th", "thead", "tbody", "tfoot", "option"}
_MEDIA = {"img", "svg", "video", "audio", "iframe", "canvas", "input", "embed", "object"}
_UNSEEN = {"script", "style", "template", "svg", "noscript"}
_PHRASING = {"a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "label", "mark", "q", "s", "small"}
_PHRASING |= {"span", "strong", "sub", "sup", "time", "u", "wbr", "img"}
_KINDS: dict[str, BlockKind] = {"li": "item", "dt": "label", "pre": "code", "title": "label", "button": "label"}
_KINDS |= {f"h{level}": "heading" for level in range(1, 7)}


def read_page(raw: str, name: str = "") -> Page:
    """Plain text is read as Markdown, which is how models write it."""
    if len(raw) > MAX_CHARACTERS:
        raise InputError(f"the page is longer than the limit of {MAX_CHARACTERS:,} characters")
    if raw.count("<") + raw.count("\n") + raw.count('":') > 5 * MAX_BLOCKS:
        raise InputError(f"the page has more than the limit of {5 * MAX_BLOCKS:,} tags and lines; check it in parts")
    guess: Format = "json" if _LOOKS_JSON.match(raw) else "html" if _LOOKS_HTML.match(raw) else "markdown"
    page = Page(raw, _FORMATS.get(PurePath(name).suffix.lower(), guess))
    if page.format == "html":
        _Html(page).read()
    else:
        (_read_json if page.format == "json" else _read_markdown)(page)
    return page.finish()


def _comment(page: Page, start: int, limit: int) -> int:
    """Returns its end, which is `limit` if it is not closed before."""
    close = page.raw.find("-->", start + 4, limit)
    end = limit if close < 0 else close + 3
    page.flaws.append(MarkupFlaw("leftover-comment", start, end, "A comment was left in the page."))
    return end


class _Html:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.pieces: list[Piece] = []
        self.open: list[tuple[str, int, int]] = []
        self.depth: Counter[str] = Counter()
        self.term = ""
        self.rows: list[Row] = []
        self.table_start = 0
        self.merged_cells = self.in_cell = False

    def read(self) -> None:
        raw, at = self.page.raw, 0
        while match := _HTML.search(raw, at):
            self._text(at, match.start())
            at = match.end()
            if match["comment"]:
                at = _comment(self.page, match.start(), len(raw))
            elif match["entity"]:
                self.pieces.append(Piece(html.unescape(match[0]), *match.span()))
            elif match["cut"]:
                self.page.flaws.append(MarkupFlaw("broken-markup", *match.span(), "This tag is cut short."))
            elif match["tag"]:
                at = self._tag(match)
        self._text(at, len(raw))
        self._flush()
        self._end_table(len(raw))
        self._close_down_to("")

    def _text(self, start: int, end: int) -> None:
        if start < end and (self.pieces or not self.page.raw[start:end].isspace()):
            self.pieces.append(Piece(self.page.raw[start:end].replace("\n", " ").replace("\r", " "), start, end))

    def _tag(self, match: re.Match[str]) -> int:
        """Returns where to go on reading."""
        name, whole = match["tag"].lower(), match["attributes"].endswith("/")
        if name in _MEDIA:
            self.page.media.append(match.start())
        if name in _UNSEEN and not (match["closing"] or whole):
            if close := re.compile(rf"</{name}\s*>", re.IGNORECASE).search(self.page.raw, match.end()):
                return close.end()
            self.page.flaws.append(MarkupFlaw("broken-markup", *match.span(), f"<{name}> is never closed."))
            return len(self.page.raw)
        if re.search(r"""\b(?:href|src)\s*=\s*(["'])(?:|undefined|null|None|\{\{[^"']*)\1""", match["attributes"]):
            self.page.flaws.append(MarkupFlaw("broken-link", *match.span(), "This link leads nowhere."))
        if name in ("table", "tr", "td", "th"):
            self._table_tag(name, match)
        elif name not in _PHRASING:
            if self.in_cell:
                self.pieces.append(Piece(" ", *match.span()))
            else:
                self._flush()
        if name == "meta" and not self.rows and _DESCRIBES.search(match["attributes"]):
            self._description(*match.span("attributes"))
        if name not in _VOID and not whole:
            self._balance(name, match)
        return match.end()

    def _description(self, start: int, end: int) -> None:
        """Search results and previews show it."""
        if content := _CONTENT.search(self.page.raw, start, end):
            self.page.add("label", _inline(self.page, *content.span(2)))

    def _balance(self, name: str, match: re.Match[str]) -> None:
        if not match["closing"]:
            self.open.append((name, *match.span()))
            self.depth[name] += 1
        elif self.depth[name]:
            self._close_down_to(name)
        elif name not in _END_OPTIONAL:
            self.page.flaws.append(MarkupFlaw("broken-markup", *match.span(), f"</{name}> closes nothing."))

    def _close_down_to(self, wanted: str) -> None:
        while self.open:
            name, start, end = self.open.pop()
            self.depth[name] -= 1
            if name == wanted:
                return
            if name not in _END_OPTIONAL:
                self.page.flaws.append(MarkupFlaw("broken-markup", start, end, f"<{name}> is never closed."))

    def _flush(self) -> None:
        pieces, self.pieces = self.pieces, []
        if self.in_cell:
            self.rows[-1].cells[-1].pieces.extend(pieces)
            self.in_cell = False
        elif pieces:
            name = next((name for name, _, _ in self.open[:-5:-1] if name in _KINDS or name == "dd"), "")
            if name == "dd":
                self.page.add("cell", pieces, self.term)
            else:
                kind = _KINDS.get(name, "text")
                self.page.add(kind, pieces, level=int(name[1]) if kind == "heading" else 0)
                self.term = text_of(pieces)

    def _table_tag(self, name: str, match: re.Match[str]) -> None:
        self._flush()
        if name == "table":
            self._end_table(match.end())
            self.table_start = 0 if match["closing"] else match.start() + 1
            self.merged_cells = self.depth["table"] > bool(match["closing"])  # Nested tables are layout.
            return
        if not match["closing"] and (name == "tr" or not self.rows):
            self.rows.append(Row([], *match.span()))
        if self.rows:
            self.rows[-1] = self.rows[-1]._replace(end=match.end())
        if name != "tr" and not match["closing"]:
            self.rows[-1].cells.append(Cell([], name == "th" or self.depth["thead"] > 0))
            self.merged_cells |= re.search("(?i)(?:col|row)span", match["attributes"]) is not None
            self.in_cell = True

    def _end_table(self, end: int) -> None:
        if self.rows or self.table_start:
            flaws, start = len(self.page.flaws), max(0, self.table_start - 1)
            rows = [row for row in self.rows if row.cells]
            add_table(self.page, rows, (start, end), merged_cells=self.merged_cells)
            if self.merged_cells or self.page.raw.endswith("<table", 0, self.page.raw.rfind("<", 0, end) + 6):
                del self.page.flaws[flaws:]
            elif self.page.media and self.page.media[-1] >= start:  # A cell with only an icon is not empty.
                self.page.flaws[flaws:] = [flaw for flaw in self.page.flaws[flaws:] if flaw.rule == "ragged-table"]
        self.rows = []


def _inline(page: Page, start: int, end: int, *, in_block: bool = False) -> list[Piece]:
    """A comment in a block may run on past `end`. In a cell it may not."""
    raw, pieces = page.raw, []
    while (opening := raw.find("<!--", start, end)) >= 0:
        pieces += _inline(page, start, opening)
        start = min(end, _comment(page, opening, len(raw) if in_block else end))
    if raw.count("**", start, end) % 2 and not raw.count("***", start, end):
        at = raw.rfind("**", start, end)
        page.flaws.append(MarkupFlaw("broken-markup", at, at + 2, "This emphasis is never closed."))
    for match in _INLINE.finditer(raw, start, end):
        pieces.append(Piece(raw[start : match.start()], start, match.start()))
        start = match.end()
        if match["entity"]:
            pieces.append(Piece(html.unescape(match[0]), *match.span()))
        elif match["image"] or (match["tag"] or "").lower() in _MEDIA:
            page.media.append(match.start())
        elif match["tag"] and match["tag"].lower() not in _PHRASING:
            pieces.append(Piece(" ", *match.span()))
        elif match["target"] in ("", "undefined", "null", "None"):
            page.flaws.append(MarkupFlaw("broken-link", *match.span(), "This link leads nowhere."))
    return [piece for piece in (*pieces, Piece(raw[start:end], start, end)) if piece.text]


def _read_markdown(page: Page) -> None:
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
            index = _markdown_table(page, lines, index - 1)
        elif not _TABLE_RULE.fullmatch(line) and line.strip("=*_ "):
            index = _markdown_block(page, lines, index - 1)
    if fence:
        page.flaws.append(MarkupFlaw("broken-markup", *fence, "This code fence is never closed."))


def _is_table_rule(line: str) -> bool:
    return "|" in line and _TABLE_RULE.fullmatch(line) is not None


def _markdown_block(page: Page, lines: list[tuple[int, int]], index: int) -> int:
    """Returns the index of the next line."""
    raw, (start, end) = page.raw, lines[index]
    opening = _LINE_START.match(raw, start, end)
    assert opening
    index += 1
    # A paragraph that was wrapped by hand goes on in lower case.
    while index < len(lines) and not opening["heading"] and raw[end : lines[index][0]] in ("\n", "\r\n"):
        if (
            not re.match(r" *[a-z]", raw[slice(*lines[index])])
            or raw[end - 1] in ".:!?"
            or end - lines[index - 1][0] < 50
        ):
            break
        end, index = lines[index][1], index + 1
    flaws = len(page.flaws)
    pieces = [p._replace(text=re.sub(r"[\r\n]", " ", p.text)) for p in _inline(page, opening.end(), end, in_block=True)]
    kind: BlockKind = "heading" if opening["heading"] else "item" if opening["item"] else "text"
    page.add(kind, pieces, level=len(opening["heading"] or ""))
    commented = max((flaw.end for flaw in page.flaws[flaws:]), default=0)
    while index < len(lines) and lines[index][0] < commented:
        if lines[index][1] > commented:
            lines[index] = commented, lines[index][1]
            break
        index += 1
    return index


def _markdown_table(page: Page, lines: list[tuple[int, int]], first: int) -> int:
    raw, rows, index = page.raw, [], first
    while index < len(lines) and "|" in raw[slice(*lines[index])]:
        start, end = lines[index]
        if index > first and raw.count("\n", lines[index - 1][1], start) > 1:
            break
        if index != first + 1:
            bars = [start - 1, *(start + m.start() for m in re.finditer(r"(?<!\\)\|", raw[start:end])), end]
            spans = [(left + 1, right) for left, right in zip(bars, bars[1:], strict=False)]  # noqa: RUF007
            spans = [s for n, s in enumerate(spans) if 0 < n < len(spans) - 1 or raw[slice(*s)].strip()]
            rows.append(Row([Cell(_inline(page, *span), index == first) for span in spans], start, end))
        index += 1
    add_table(page, rows, (lines[first][0], lines[index - 1][1]))
    return index


def _read_json(page: Page) -> None:
    raw = page.raw
    try:
        json.loads(raw, parse_int=str)
    except json.JSONDecodeError as error:
        at = min(error.pos, max(0, len(raw.rstrip()) - 1))
        page.flaws.append(MarkupFlaw("broken-json", at, min(len(raw), at + 20), f"This is not JSON: {error.msg}."))
    except RecursionError:
        raise InputError("the page is nested too deeply to be read as JSON") from None
    keys, previous, key_start = [""], "", 0
    for match in _JSON_TOKEN.finditer(raw):
        token = match[0]
        if match["key"]:
            key = text_of(_json_string(raw, *match.span("string")))
            keys[-1], key_start = spaced(key[:MAX_HEADING]), match.start()
        elif token in ("{", "["):
            keys.append("")
        elif token in ("}", "]"):
            keys[-1:] = [] if len(keys) > 1 else [""]
        elif token != "null":
            pieces = _json_string(raw, *match.span()) if match["string"] else [Piece(token, *match.span())]
            page.add("cell", pieces, " ".join(filter(None, keys[-3:])))
        if keys[-1] and (token in ('""', "null") or previous + token in ("{}", "[]")):
            page.flaws.append(
                MarkupFlaw("empty-value", key_start, match.end(), f"Nothing is given for {keys[-1][:60]}.")
            )
        previous = token


def _json_string(raw: str, start: int, end: int) -> list[Piece]:
    pieces, start, end = [], start + 1, end - raw.endswith('"', start + 1, end)
    for match in _JSON_ESCAPE.finditer(raw, start, end):
        shown = json.loads(f'"{match[0]}"') if match[0][0] == "\\" else "" if re.match(_TAG, match[0]) else match[0]
        pieces += [Piece(raw[start : match.start()], start, match.start()), Piece(shown, *match.span())]
        start = match.end()
    return [piece for piece in (*pieces, Piece(raw[start:end], start, end)) if piece.text]
