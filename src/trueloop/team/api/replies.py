"""Responses that REST and the pages share."""

import json
import logging
import mimetypes
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from trueloop.core import stored

PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTS = (".txt", ".log", ".diff", ".patch", ".json", ".md")


def as_json(value: Any, status: int = 200) -> Response:
    return Response(
        json.dumps(value, ensure_ascii=False).encode(errors="replace"), status, media_type="application/json"
    )


def as_file(content: bytes, name: str) -> Response:
    """The response that serves a stored file.

    Only pictures and plain text open in the browser. A page or an SVG could run as ours.
    """
    kind = mimetypes.guess_type(f"/{name}")[0]
    shown = kind if kind in PICTURES else "text/plain" if name.lower().endswith(_TEXTS) else None
    headers = {
        "Content-Disposition": f"{'inline' if shown else 'attachment'}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    }
    return Response(content, headers=headers, media_type=shown or "application/octet-stream")


def as_lines(records: Iterable[object], name: str) -> Response:
    """A JSON Lines file."""
    lines = (json.dumps(stored.dump(record), ensure_ascii=False) + "\n" for record in records)
    return as_file("".join(lines).encode(errors="replace"), name)


def address_of(request: Request) -> str:
    """Where this server is, for whoever sent the request."""
    return str(request.app.state.settings.url or request.base_url).rstrip("/")


def unavailable(error: Exception) -> str:
    """Log why the ledger failed, and return a message for the caller that does not name the database."""
    logging.getLogger("trueloop.team.api").error("%s", error)
    return "the ledger cannot be reached; try again soon"
