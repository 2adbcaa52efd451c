"""Reading a page that is JSON: each value is a cell, under its keys."""

import json
import re

from trueloop.core.errors import InputError
from trueloop.verifier.markup.elements import TAG, superscript
from trueloop.verifier.page import MAX_HEADING, MarkupFlaw, Page, Piece, text_of
from trueloop.verifier.words import spaced

_JSON_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*+"?)(?P<key>\s*+:)?|[{}\[\]]|[^\s,:{}\[\]"]+')
_JSON_ESCAPE = re.compile(
    r"(?:\\u[0-9a-fA-F]{4}){1,2}(?<=\\u[dD][c-fC-F]..)|\\u[0-9a-fA-F]{4}|\\[\"\\/bfnrt]|<[^<>]*+>"
)


def read_json(page: Page) -> None:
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
    """The text of a string, with escapes resolved and tags left out."""
    pieces, start, end = [], start + 1, end - raw.endswith('"', start + 1, end)
    for match in _JSON_ESCAPE.finditer(raw, start, end):
        if match[0].startswith("\\"):
            shown = json.loads(f'"{match[0]}"')
        elif match[0].lower() in ("<sup>", "</sup>"):
            shown = superscript(*match.span(), closing="/" in match[0]).text
        else:
            shown = "" if re.match(TAG, match[0]) else match[0]
        pieces += [Piece(raw[start : match.start()], start, match.start()), Piece(shown, *match.span())]
        start = match.end()
    return [piece for piece in (*pieces, Piece(raw[start:end], start, end)) if piece.text]
