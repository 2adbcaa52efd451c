"""A service over HTTP."""

import asyncio
import contextlib
import time
import urllib.request
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from trueloop.core import backoff
from trueloop.evals.spec.targets import HttpStep, HttpTarget
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.targets.filling import has_placeholder, read_file
from trueloop.evals.targets.http_answer import decoded, output_of, read_text, usage_in
from trueloop.evals.targets.http_request import Form, Request, origin_of
from trueloop.evals.targets.steps import Stepper, Take, Unmet
from trueloop.evals.trial import Trial
from trueloop.runtime.models.spec import is_address

# Both say that the request was not carried out, so that sending it again cannot do anything twice.
_BUSY = (429, 503)
_MOST_TRIES = 50
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@contextlib.asynccontextmanager
async def open_target(
    spec: HttpTarget, folder: Path, rate_limiter: backoff.RateLimiter | None
) -> AsyncIterator[Stepper]:
    form = Form.of_target(spec)
    async with aiohttp.TCPConnector(limit=0) as connector:
        service = _Service(spec, form, connector, folder, rate_limiter or backoff.RateLimiter(spec.rate))
        async with service.client:
            yield service


class _Busy(Exception):
    """The request was not carried out. `asked` is the wait that the service asked for, in seconds."""

    def __init__(self, failure: TargetFailure, asked: float | None = None, *, connected: bool = True) -> None:
        self.failure, self.asked, self.connected = failure, asked, connected


class _Service(Stepper):
    def __init__(
        self,
        spec: HttpTarget,
        form: Form,
        connector: aiohttp.BaseConnector,
        folder: Path,
        rate_limiter: backoff.RateLimiter,
    ) -> None:
        self._spec, self._form, self._connector = spec, form, connector
        self._folder, self._rate_limiter = folder, rate_limiter
        self._answers = 0
        self._down = False
        self.client = self._client(aiohttp.DummyCookieJar())

    def _client(self, cookies: aiohttp.abc.AbstractCookieJar) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            cookie_jar=cookies,
            timeout=aiohttp.ClientTimeout(),
            proxy=proxy_for(self._form.origin),
        )

    async def _follow_safely(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> Any:
        """A redirect to another site would take the suite's keys there, and a 301 or 302 would drop a POST's body."""
        url, home = request.url, self._form.origin
        if url.raw_host != home.raw_host or (url.port != home.port and (home.port, url.port) != (80, 443)):
            raise TargetFailure(f"it redirects to another site, {url.origin()}; point the suite there if that is meant")
        response = await send(request)
        if request.method == "POST" and response.status in (301, 302):
            response.close()
            raise TargetFailure(
                f"HTTP {response.status} redirects the POST to {response.headers.get('Location')}, where it would "
                f"arrive as a GET with no body. Point the suite there, or expect `status: {response.status}`"
            )
        return response

    async def describe(self) -> str:
        place = str(self._spec.openapi)
        if not is_address(place):
            return read_file(place, self._folder)
        # The suite's keys are for its own service alone.
        at_home = origin_of(place, "target.http.openapi") == self._form.origin
        headers = {name: value for name, value in self._spec.headers.items() if at_home and not has_placeholder(value)}
        try:
            async with aiohttp.request(
                "GET", place, headers=headers, proxy=proxy_for(URL(place)), allow_redirects=not headers
            ) as response:
                if response.status != 200:
                    raise TargetFailure(f"its OpenAPI document answers HTTP {response.status}")
                return await read_text(response)
        except aiohttp.ClientError as error:
            raise TargetFailure(str(error)) from None

    def without_session(self) -> Target:
        return lambda trial: self._take(self.client, trial, None)

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        # Cookies last for one trial. `unsafe` admits them from an address that is a number.
        async with self._client(aiohttp.CookieJar(unsafe=True)) as client:
            yield lambda action, expect: self._take(client, trial, action)

    async def _take(self, client: aiohttp.ClientSession, trial: Trial, step: HttpStep | None) -> Any:
        request = (self._form.for_step(step) if step else self._form).filled(trial)
        tries, failures, answers = 0, 0, self._answers
        while True:
            tries += 1
            if not self._rate_limiter.free:
                with trial.waiting():
                    await self._rate_limiter.turn()
            try:
                return await self._exchange(client, trial, request)
            except _Busy as busy:
                # While the service answers others, this trial has only lost a race.
                lost_race = busy.connected and self._spec.retries and self._answers > answers
                failures, answers = 1 if lost_race else failures + 1, self._answers
                hopeless = failures > self._spec.retries or tries == _MOST_TRIES or (self._down and not busy.connected)
                seconds = None if hopeless else backoff.pause(failures, busy.asked)
                if seconds is None:
                    self._down = not busy.connected
                    raise busy.failure from None
                if busy.asked is not None:
                    self._rate_limiter.hold(seconds)
            with trial.waiting():
                await asyncio.sleep(seconds)

    async def _exchange(self, client: aiohttp.ClientSession, trial: Trial, request: Request) -> Any:
        began, accepted = time.monotonic(), request.spec.status
        follow = not any(300 <= status < 400 for status in accepted)
        try:
            async with client.request(
                request.method,
                request.url,
                headers=request.headers,
                data=request.data,
                allow_redirects=follow,
                middlewares=(self._follow_safely,) if follow else (),
            ) as response:
                text = await read_text(response)
        except (aiohttp.ClientSSLError, aiohttp.TooManyRedirects) as error:
            cause = str(error) if isinstance(error, aiohttp.ClientSSLError) else "it redirects without end"
            raise TargetFailure(f"{request.label}: {cause}", kind="unreachable") from None
        except aiohttp.ClientConnectorError as error:
            raise _Busy(TargetFailure(str(error), kind="unreachable"), connected=False) from None
        except aiohttp.ClientError as error:
            cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
            raise TargetFailure(f"{request.label}: the answer broke off: {cause}", kind="unreachable") from None
        self._down, status = False, response.status
        good = status in accepted if accepted else 200 <= status < 300
        problem = "" if good else f"HTTP {status} {response.reason or ''}".strip()
        body = decoded(text, response.content_type)
        answer = body.value
        seen = answer if request.spec.output or not good else None  # Otherwise it is the output, which is kept anyway.
        trial.step(
            "request", request.label, input=request.shown, output=seen, error=problem, seconds=time.monotonic() - began
        )
        if not good and status in _BUSY:
            asked = backoff.retry_after(response.headers.get("Retry-After"), datetime.now(UTC))
            cause = f"{problem}; it asks for a wait of {asked:g} s" if asked else problem
            raise _Busy(TargetFailure(cause, text, kind="unreachable"), asked)
        self._answers += 1
        if not good and accepted and status < 500:
            raise Unmet(f"{problem}, not {' or '.join(map(str, accepted))}", text)
        if not good:
            raise TargetFailure(problem, text)
        if self._spec.usage:
            trial.usage += usage_in(answer, self._spec.usage)
        return output_of(body, request.spec.output)


def proxy_for(url: URL) -> str | None:
    """From the usual variables, looked up once: aiohttp would do it for every request, and send ~/.netrc too."""
    if url.host in _LOOPBACK or urllib.request.proxy_bypass(url.host or ""):
        return None
    return urllib.request.getproxies().get(url.scheme)
