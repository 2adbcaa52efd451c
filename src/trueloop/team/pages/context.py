"""One request for a page: whose workspace it is in, and the frame that goes around it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Depends, Form, Request
from markupsafe import Markup
from pydantic import AfterValidator
from starlette.responses import HTMLResponse, RedirectResponse, Response

from trueloop.evals.reports import wording
from trueloop.ledger import KeyStore
from trueloop.runtime.render.pages import Frame, framed, templates
from trueloop.runtime.render.wording import tone
from trueloop.team.records import APPROVAL
from trueloop.team.specs import Role
from trueloop.team.usecases import approvals
from trueloop.team.usecases.answers import NotFound
from trueloop.team.usecases.caller import Caller

LOCAL = "~"
"""In addresses, this machine's own work. No workspace can have this name."""
ROWS = 500
"""How many of a list that has no end are sent at once. Its table searches, filters and sorts those."""
_SPANS = (("d", 86_400), ("h", 3_600), ("min", 60))
_TONES = {
    **dict.fromkeys(("approved", "closed", "active", "clean", "right"), "good"),
    **dict.fromkeys(("pending", "fixed", "medium", "unverified", "request waits", "added after the freeze"), "doubt"),
    **dict.fromkeys(("corrected", "removed", "request refused"), "quiet"),
    **dict.fromkeys(("created", "received", "outdated", "expired", "revoked", "low"), "quiet"),
}


@functools.cache
def _templates() -> jinja2.Environment:
    shared = templates()
    assert shared.loader
    own = shared.overlay(loader=jinja2.ChoiceLoader([jinja2.PackageLoader(__package__), shared.loader]))
    own.globals = {**shared.globals, "words": wording, "ago": _ago}
    own.globals["tone"] = lambda state: _TONES.get(state) or tone(state)
    return own


def render(template: str, **values: Any) -> Markup:
    return Markup(_templates().get_template(template).render(values))


def _ago(moment: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    span = next((f"{abs(seconds) // length:.0f} {unit}" for unit, length in _SPANS if abs(seconds) >= length), None)
    return "just now" if not span else f"{span} ago" if seconds > 0 else f"in {span}"


def root_of(workspace: str) -> str:
    return f"/w/{quote(workspace or LOCAL)}"


def workspaces_of(request: Request) -> list[str]:
    """Those that the visitor may open."""
    if caller := request.state.caller:
        return [caller.workspace]
    return ["", *KeyStore(request.app.state.settings.home.ledger.database).workspaces()]


def html(page: str, status: int = 200) -> Response:
    return HTMLResponse(page.encode(errors="replace"), status)


def bare(template: str, status: int = 200, **values: Any) -> Response:
    """A page outside any workspace."""
    with framed(Frame(render("head.html"), Markup(), "", {})):
        return html(render(template, **values), status)


@dataclass(frozen=True)
class PageContext:
    request: Request
    caller: Caller
    workspaces: list[str]

    @property
    def root(self) -> str:
        return root_of(self.caller.workspace)

    def part(self, template: str, **values: Any) -> Markup:
        return render(template, visit=self, root=self.root, **values)

    def page(
        self, tab: str, template: str, *, live: bool = False, slots: Mapping[str, Markup] | None = None, **values: Any
    ) -> Response:
        return self.around(tab, lambda: self.part(template, **values), live=live, slots=slots)

    def around(
        self, tab: str, content: Callable[[], str], *, live: bool = False, slots: Mapping[str, Markup] | None = None
    ) -> Response:
        """`content` renders a whole page, such as a one-file report. A `live` one keeps itself up to date."""
        waiting = self.caller.ledger.count(kind=APPROVAL.name, state=approvals.PENDING)
        navigation = self.part("navigation.html", tab=tab, waiting=waiting, root_of=root_of, live=live)
        with framed(Frame(render("head.html"), navigation, self.root, slots or {})):
            return html(content())

    def here(self, **changed: str | None) -> str:
        """This page's address, with other parameters."""
        parameters = {**self.request.query_params, "after": None, **changed}
        return "?" + urlencode({name: value for name, value in parameters.items() if value})

    def then(self, path: str) -> Response:
        return RedirectResponse(f"{self.root}/{path}", 303)


def context_of(request: Request, workspace: str) -> PageContext:
    name, allowed = "" if workspace == LOCAL else workspace, workspaces_of(request)
    if name not in allowed:
        raise NotFound("you have no workspace of that name")
    return PageContext(request, request.state.caller or Caller.owner(request.app.state.settings.home, name), allowed)


Visitor = Annotated[PageContext, Depends(context_of)]


def _reviewing(visit: Visitor) -> PageContext:
    visit.caller.require(Role.REVIEWER)
    return visit


Reviewer = Annotated[PageContext, Depends(_reviewing)]
"""Every form of a workspace is a reviewer's, and anyone else is refused before it is read."""
Text = Annotated[str, Form(), AfterValidator(lambda text: text.replace("\r\n", "\n"))]
