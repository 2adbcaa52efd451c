"""The client's side of the server's API."""

import http.client
import json
import time
import urllib.error
import urllib.request
from typing import Any, TypeVar

from trueloop.core import stored
from trueloop.core.errors import BrokenEnvironment, InputError

T = TypeVar("T")

_SECONDS, _TRIES = 120, 8


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to wherever it points."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Remote:
    def __init__(self, address: str | None, key: str | None) -> None:
        if not address or not key:
            raise InputError("give the server's address with --server or TRUELOOP_SERVER, and a key in TRUELOOP_KEY")
        self.address, self._key = address.strip().rstrip("/"), key.strip()
        if not self.address.startswith(("http://", "https://")) or "@" in self.address:
            raise InputError("the server's address must be like http://HOST:PORT or https://HOST")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("TRUELOOP_KEY does not hold a key")
        self._opener = urllib.request.build_opener(_NoRedirects)

    def call(self, method: str, path: str, body: bytes | None = None, *, answer: type[T]) -> T:
        """Send a request and read its answer. If the server says that there are too many, wait and try again."""
        request = urllib.request.Request(
            self.address + path, body, {"Authorization": f"Bearer {self._key}"}, method=method
        )
        for _ in range(_TRIES):
            try:
                with self._opener.open(request, timeout=_SECONDS) as reply:
                    return stored.load(answer, json.load(reply))
            except urllib.error.HTTPError as error:
                if error.code != 429:
                    kind = InputError if error.code < 500 else BrokenEnvironment
                    raise kind(f"{self.address} answered {error.code}: {_cause(error)}") from None
                pause = error.headers.get("Retry-After", "")
                time.sleep(min(int(pause), 60) if pause.isdecimal() else 5)
            except (OSError, http.client.HTTPException) as error:
                raise BrokenEnvironment(
                    f"{self.address} cannot be reached: {getattr(error, 'reason', error)}"
                ) from None
            except ValueError:
                raise InputError(f"{self.address} is not a trueloop server") from None
        raise BrokenEnvironment(f"{self.address} keeps refusing: too many requests")


def _cause(error: urllib.error.HTTPError) -> str:
    try:
        return str(json.load(error)["error"])
    except (ValueError, KeyError, TypeError, OSError):
        return str(error.reason)
