"""A web page in Chromium. Every trial has a browser context of its own, which starts logged in."""

import asyncio
import contextlib
import json
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.extras import needs
from trueloop.core.secrets import redact
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.targets import BrowserStep, BrowserTarget
from trueloop.evals.spec.template import PLACEHOLDER
from trueloop.evals.targets.base import TargetFailure
from trueloop.evals.targets.filling import fill_address, read_file
from trueloop.evals.targets.steps import Stepper, Take, Unmet
from trueloop.evals.trial import Trial
from trueloop.runtime.models.spec import is_address

with needs("browser", "a browser target"):
    from playwright.async_api import Browser, Error, Playwright, async_playwright

    from trueloop.evals.targets.browser_page import Tab, first_line

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_SHORTEST_SESSION_KEY = 16
# More pages at once only slow each other down, until a sound one fails for want of time.
_TABS_PER_CORE = 2
# Playwright turns background networking off, yet Chromium still reports every form that it sees and looks for updates.
# A `--disable-features` of ours would replace Playwright's own.
_QUIET = [
    "--disable-quic",
    "--host-resolver-rules=MAP content-autofill.googleapis.com ~NOTFOUND, MAP update.googleapis.com ~NOTFOUND",
]


@contextlib.asynccontextmanager
async def open_target(spec: BrowserTarget, site: Site, secrets: RunSecrets) -> AsyncIterator[Stepper]:
    if not is_address(spec.url):
        raise InputError("target.browser.url: must start with http:// or https://")
    state = _saved_state(spec.state, site.folder) if spec.state else None
    async with async_playwright() as playwright:
        pages = _Pages(spec, playwright, state, _program(spec, site))
        try:
            await pages.log_in(secrets)
            yield pages
        finally:
            await pages.close()


def _saved_state(name: str, folder: Path) -> Any:
    try:
        state = json.loads(read_file(name, folder))
    except (ValueError, RecursionError):
        state = None
    if not isinstance(state, dict) or not {"cookies", "origins"} & set(state):
        raise InputError(f"{name}: is not a storage state as Playwright saves it")
    return state


def _program(spec: BrowserTarget, site: Site) -> str | None:
    """None leaves it to Playwright, which may have installed a Chromium of its own."""
    path = site.env.get("PATH")
    if named := spec.chromium or site.env.get("TRUELOOP_CHROMIUM"):
        if found := shutil.which(site.folder / named if "/" in named else named, path=path):
            return str(found)
        raise BrokenEnvironment(f"there is no browser at '{named}'")
    return next(filter(None, (shutil.which(name, path=path) for name in PROGRAMS)), None)


class _Pages(Stepper):
    def __init__(self, spec: BrowserTarget, playwright: Playwright, state: Any, program: str | None) -> None:
        self._program = program
        self._spec, self._playwright, self._state = spec, playwright, state
        self._front_page = PLACEHOLDER.sub("", spec.url)
        self._browser: Browser | None = None
        self._tabs: dict[str, Tab] = {}
        self._lock = asyncio.Lock()
        self._free_tabs = asyncio.Semaphore(_TABS_PER_CORE * (os.cpu_count() or 1))

    async def log_in(self, secrets: RunSecrets) -> None:
        """Take the `login` steps. With none, still open a tab, so that a broken browser shows before any trial."""
        try:
            async with self._tab(None) as tab:
                if self._spec.login:
                    await tab.visit(self._front_page)
                    for step in self._spec.login:
                        await tab.do(step, {})
                    self._state = await tab.page.context.storage_state(indexed_db=True)
        except (TargetFailure, Error) as failure:
            cause = failure.message if isinstance(failure, TargetFailure) else first_line(failure)
            raise BrokenEnvironment(redact(f"the login failed: {cause}", secrets)) from None
        cookies = (cookie["value"] for cookie in (self._state or {}).get("cookies", ()))
        secrets.add(value for value in cookies if len(value) >= _SHORTEST_SESSION_KEY)

    async def close(self) -> None:
        if self._browser:
            with contextlib.suppress(Exception):  # It may have crashed.
                await self._browser.close()

    async def _launched(self) -> Browser:
        async with self._lock:
            if not self._browser or not self._browser.is_connected():
                try:
                    self._browser = await self._playwright.chromium.launch(
                        # Ctrl-C is ours to handle: trials whose browser it closed would be recorded as errors.
                        executable_path=self._program,
                        args=_QUIET,
                        handle_sigint=False,
                    )
                except Error as error:
                    cause = first_line(error) if self._program else "install Chromium, or set TRUELOOP_CHROMIUM to it"
                    raise BrokenEnvironment(f"the browser does not start: {cause}") from None
            return self._browser

    @contextlib.asynccontextmanager
    async def _tab(self, trial: Trial | None) -> AsyncIterator[Tab]:
        width, height = self._spec.viewport
        async with contextlib.AsyncExitStack() as stack:
            with trial.waiting() if trial else contextlib.nullcontext():
                await stack.enter_async_context(self._free_tabs)
                browser = await self._launched()
                context = await browser.new_context(
                    storage_state=self._state, viewport={"width": width, "height": height}
                )
                stack.push_async_callback(_quietly, context.close)
                tab = await Tab.open(context, self._spec, trial)
            yield tab

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        try:
            async with self._tab(trial) as tab:
                await tab.visit(fill_address(self._spec.url, trial.values))
                self._tabs[trial.trace_id] = tab
                yield lambda action, expect: self._take(tab, trial, action, expect)
        except Error as error:
            raise TargetFailure(first_line(error), kind="crash") from None
        finally:
            self._tabs.pop(trial.trace_id, None)

    async def describe(self) -> str:
        async with self._tab(None) as tab:
            await tab.visit(self._front_page)
            return await tab.page.locator("body").aria_snapshot()

    async def keep_evidence(self, trial: Trial) -> None:
        await self._tabs[trial.trace_id].picture("end")

    async def _take(self, tab: Tab, trial: Trial, step: BrowserStep | None, expect: Any) -> str:
        for each in (step,) if step else self._spec.steps:
            await tab.do(each, trial.values)
        last = step or next((each for each in reversed(self._spec.steps) if not each.screenshot), None)
        output = await tab.text(last.read if last else None, trial.values, expect)
        errors = tab.new_errors() if self._spec.console_errors == "fail" else []
        if errors:
            raise Unmet(f"the page reported an error: {errors[0]}", "\n".join(errors))
        return output


async def _quietly(close: Any) -> None:
    with contextlib.suppress(Exception):
        await close()
