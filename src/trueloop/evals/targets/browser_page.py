"""Acting on one page, and keeping what it shows and reports as evidence."""

import asyncio
import contextlib
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

from playwright.async_api import BrowserContext, ConsoleMessage, Dialog, Error, Locator, Page, Request, Route
from playwright.async_api import TimeoutError as TookTooLong

from trueloop.core.text import clip
from trueloop.evals.spec.targets import BrowserStep, BrowserTarget, Element
from trueloop.evals.targets.base import TargetFailure
from trueloop.evals.targets.filling import fill_address, fill_text
from trueloop.evals.targets.steps import Unmet, shortfall
from trueloop.evals.trial import Trial

_POLL_SECONDS = 0.05
_SCREENSHOT_SECONDS = 5
_MOST_ERRORS = 50
_AWAITED = ("document", "fetch", "xhr")


class Tab:
    def __init__(self, page: Page, spec: BrowserTarget, trial: Trial | None) -> None:
        self._pages, self._spec, self._trial = [page], spec, trial
        self._errors: list[str] = []
        self._reported = 0
        self._in_flight: set[Request] = set()

    @classmethod
    async def open(cls, context: BrowserContext, spec: BrowserTarget, trial: Trial | None) -> Self:
        context.set_default_timeout(spec.wait * 1000)
        tab = cls(await context.new_page(), spec, trial)
        context.on("page", lambda page: tab._pages.append(page))
        context.on("dialog", lambda dialog: tab._accept(dialog))
        context.on("console", lambda message: tab._on_console(message))
        context.on("weberror", lambda failure: tab._note(failure.error.message))
        context.on("request", lambda sent: tab._in_flight.add(sent) if sent.resource_type in _AWAITED else None)
        context.on("requestfinished", lambda sent: tab._in_flight.discard(sent))
        context.on("requestfailed", lambda sent: tab._in_flight.discard(sent))
        if trial:
            # For the site itself only: another would be asked first whether it accepts the header, and may say no.
            home = urlsplit(spec.url)
            await context.route(
                re.compile(f"^{re.escape(f'{home.scheme}://{home.netloc}')}/"), lambda route: tab._trace(route)
            )
        return tab

    @property
    def page(self) -> Page:
        """The newest that is open, as a person would have it in front of them."""
        return next((page for page in reversed(self._pages) if not page.is_closed()), self._pages[0])

    async def _accept(self, dialog: Dialog) -> None:
        if self._trial:
            self._trial.step("log", f"{dialog.type} dialog, accepted", output=dialog.message)
        with contextlib.suppress(Error):
            await dialog.accept()

    async def _trace(self, route: Route) -> None:
        assert self._trial
        with contextlib.suppress(Error):
            await route.continue_(headers={**route.request.headers, "traceparent": self._trial.traceparent})

    def _on_console(self, message: ConsoleMessage) -> None:
        # The browser asks for the icon of its own accord.
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            self._note(message.text)

    def _note(self, error: str) -> None:
        if self._trial and len(self._errors) < _MOST_ERRORS:
            error = clip(error, 2_000)
            self._errors.append(error)
            self._trial.step("log", "console", output=error, error=error.partition("\n")[0])

    def new_errors(self) -> list[str]:
        errors, self._reported = self._errors[self._reported :], len(self._errors)
        return errors

    async def visit(self, address: str) -> None:
        if urlsplit(address).scheme not in ("http", "https"):
            raise TargetFailure(f"'{address}' is not an http or https address")
        try:
            # A trial has its own limit.
            response = await self.page.goto(address, timeout=0 if self._trial else 30_000)
        except Error as error:
            raise TargetFailure(first_line(error), kind="unreachable") from None
        if response and response.status >= 500:
            raise TargetFailure(f"HTTP {response.status} at {urlsplit(response.url).path}")
        await self._settle()

    async def do(self, step: BrowserStep, values: Mapping[str, Any]) -> None:
        if step.goto:
            await self.visit(urljoin(self._spec.url, fill_address(step.goto, values)))
        elif step.screenshot:
            await self.picture(fill_text(step.screenshot, values))
        elif step.press:
            with _explained(f"cannot press {step.press}"):
                await self.page.keyboard.press(fill_text(step.press, values))
            await self._settle()
        else:
            await self._on_element(step, values)

    async def _on_element(self, step: BrowserStep, values: Mapping[str, Any]) -> None:
        element: Element = getattr(step, step.verb)
        named, wanted = _described(element, values), step.verb != "gone"
        unmet = f"the page {'does not show' if wanted else 'still shows'} {named}"
        with _explained(unmet):
            # Looked for afresh each time, because a new tab may come to the front meanwhile.
            deadline = time.monotonic() + self._spec.wait
            while bool(await self._find(element, values).count()) != wanted:
                if time.monotonic() > deadline:
                    raise Unmet(unmet)
                await asyncio.sleep(_POLL_SECONDS)
        if step.verb not in ("see", "read", "gone"):
            act = getattr(self._find(element, values), "select_option" if step.verb == "select" else step.verb)
            with _explained(f"cannot {step.verb} the {named}: it is disabled, covered or lacks that choice"):
                await (act() if step.value is None else act(fill_text(step.value, values)))
            await self._settle()

    async def text(self, element: Element | None, values: Mapping[str, Any], expect: Any) -> str:
        """Read again until it is as expected, or the wait is over."""
        deadline = time.monotonic() + self._spec.wait
        while True:
            found = self._find(element, values) if element else self.page.locator("body")
            with _explained(f"the page does not show {_described(element, values) if element else 'any text'}"):
                is_field = element and await found.evaluate("node => node.matches('input, textarea, select')")
                text = (await (found.input_value() if is_field else found.inner_text())).strip()
            if not shortfall(expect, text) or time.monotonic() > deadline:
                return text
            await asyncio.sleep(_POLL_SECONDS)

    async def picture(self, name: str) -> None:
        if not self._trial:
            return
        try:
            with self._trial.waiting():
                image = await self.page.screenshot(timeout=_SCREENSHOT_SECONDS * 1000)
        except Error as error:
            self._trial.step("log", "screenshot", output=f"none could be taken: {first_line(error)}")
        else:
            self._trial.attach(re.sub(r"[^\w.-]+", "-", name) + ".png", "image/png", image)

    async def _settle(self) -> None:
        """Waits for the requests that an action set off. One that outlasts the wait is a stream, and is forgotten."""
        deadline, quiet = time.monotonic() + self._spec.wait, 0
        while quiet < 2 and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            quiet = 0 if self._in_flight else quiet + 1
        self._in_flight.clear()

    def _find(self, element: Element, values: Mapping[str, Any]) -> Locator:
        page = self.page
        if element.role:
            role: Any = element.role
            found = page.get_by_role(role, name=fill_text(element.name, values) if element.name else None, exact=True)
        elif element.test_id:
            found = page.get_by_test_id(fill_text(element.test_id, values))
        elif element.label:
            found = page.get_by_label(fill_text(element.label, values), exact=True)
        elif element.text:
            found = page.get_by_text(fill_text(element.text, values))
        else:
            found = page.locator(f"css={fill_text(str(element.css), values, _in_selector)}")
        found = found.filter(visible=True)
        return found if element.nth is None else found.nth(element.nth)


def _in_selector(text: str) -> str:
    return "".join(each if each.isalpha() else f"\\{ord(each):06x}" for each in text)


def _described(element: Element, values: Mapping[str, Any]) -> str:
    parts = (f"{key} '{fill_text(str(value), values)}'" for key, value in element if value is not None)
    return f"element with {' and '.join(parts)}"


@contextlib.contextmanager
def _explained(unmet: str) -> Iterator[None]:
    """A page that never gets there has failed the case. A step that cannot be understood is an error."""
    try:
        yield
    except TookTooLong:
        raise Unmet(unmet) from None
    except Error as error:
        raise TargetFailure(first_line(error)) from None


def first_line(error: Error) -> str:
    """The rest is Playwright's log of the call, which repeats whatever was typed."""
    return error.message.partition("\n")[0]
