"""The owner's way in: the link that `serve` prints, and the browser sessions that it opens."""

import hmac
import secrets


class Owner:
    """A session is not the link's token, so that it can be ended. Neither outlives the server."""

    def __init__(self, token: str | None) -> None:
        self._token = token
        self._sessions: set[str] = set()

    def open_session(self, token: str) -> str | None:
        """Start a browser session, and return its secret. None unless `token` is the link's."""
        if self._token is None or not hmac.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return None
        session = secrets.token_hex(24)
        self._sessions.add(session)
        return session

    def has_session(self, session: str) -> bool:
        return session in self._sessions

    def close_session(self, session: str) -> None:
        self._sessions.discard(session)
