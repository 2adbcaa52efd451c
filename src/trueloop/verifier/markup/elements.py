"""What the readers know of HTML, whose tags also turn up in Markdown and in JSON strings."""

from trueloop.verifier.page import MarkupFlaw, Piece
from trueloop.verifier.seen import LOWERED, RAISED

_QUOTED = r"""="[^"<]*"|='[^'<]*'|="[^"]{0,300}+"|='[^']{0,300}+'"""
TAG = rf"<(?P<closing>/)?(?P<tag>[a-zA-Z][\w:-]*+)(?P<attributes>(?:[\s/](?:{_QUOTED}|[^<>])*+)?)>"
"""A pattern for a tag within other markup."""
ENTITY = r"(?P<entity>&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});)"
MEDIA = {"img", "svg", "video", "audio", "iframe", "canvas", "input", "embed", "object"}
"""Elements that fill a section without text."""
PHRASING = {"a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "label", "mark", "q", "s", "small"}
PHRASING |= {"span", "strong", "sub", "sup", "time", "u", "wbr", "img"}
"""Elements that do not interrupt a line."""
NO_ADDRESS = ("", "undefined", "null", "None")
"""What a link's target is when a template had no value for it."""


def superscript(start: int, end: int, *, closing: bool) -> Piece:
    return Piece(LOWERED if closing else RAISED, start, end)


def leftover_comment(start: int, end: int) -> MarkupFlaw:
    return MarkupFlaw("leftover-comment", start, end, "A comment was left in the page.")


def broken_link(start: int, end: int) -> MarkupFlaw:
    return MarkupFlaw("broken-link", start, end, "This link leads nowhere.")
