"""A worker's side. `carry_out`, `tell`, `close` and, on the scheduler, `listening` are what dask calls."""

import asyncio
import concurrent.futures
import contextlib
import secrets
import threading
from pathlib import Path
from typing import Any

from trueloop.core.backoff import RateLimiter
from trueloop.core.errors import BrokenEnvironment, InputError, TrueloopError
from trueloop.evals.cluster.order import TOPIC, ClusterFailure, Question, patience, require_encryption
from trueloop.evals.cluster.site import prepared
from trueloop.evals.run.trials import Trials, open_trials
from trueloop.evals.spec.suite import Case

CLOSED = "closed"
"""In place of an outcome: the job was closed on this worker before the trial had ended."""

_starting = threading.Lock()
_states: dict[str, "_WorkerState"] = {}
_questions: dict[str, concurrent.futures.Future[Any]] = {}


def carry_out(job: str, case: Case | None, number: int) -> Any:
    """An outcome, `CLOSED`, or the error that kept the system from starting. With no case, it only starts it."""
    from distributed import get_worker

    worker = get_worker()
    with _starting:
        state = _states[worker.id] = _states.get(worker.id) or _WorkerState(worker)
    try:
        for address in (worker.scheduler.address, *listening(worker)):
            require_encryption("its link at", address)
        return asyncio.run_coroutine_threadsafe(state.attempt(job, case, number), state.loop).result()
    except concurrent.futures.CancelledError:
        return CLOSED
    except TrueloopError as error:
        kind = next((kind for kind in (InputError, ClusterFailure) if isinstance(error, kind)), BrokenEnvironment)
        return kind(f"on the worker {worker.address}: {error}")


def listening(dask_scheduler: Any) -> list[str]:
    """Where a scheduler or a worker accepts connections. dask passes a scheduler under this name."""
    return [listener.listen_address for listener in dask_scheduler.listeners]


def tell(token: str, answer: Any) -> None:
    if question := _questions.pop(token, None):
        with contextlib.suppress(concurrent.futures.InvalidStateError):  # The asker has just given up.
            question.set_result(answer)


async def close(job: str, dask_worker: Any) -> None:
    if state := _states.get(dask_worker.id):
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(state.close(job), state.loop))


class _WorkerState:
    """The systems that one worker has started. They have an event loop of their own, so none can stall dask's."""

    def __init__(self, worker: Any) -> None:
        self.worker, self.loop = worker, asyncio.new_event_loop()
        self.jobs: dict[str, _WorkerJob] = {}
        self.unpacking = asyncio.Lock()
        threading.Thread(target=self.loop.run_forever, name="trueloop", daemon=True).start()

    async def attempt(self, name: str, case: Case | None, number: int) -> Any:
        job = self.jobs[name] = self.jobs.get(name) or _WorkerJob(self, name)
        this = asyncio.current_task()
        assert this
        job.under_way.add(this)
        try:
            trials = await asyncio.shield(job.trials)
            return case and await trials.attempt(case, number)
        finally:
            job.under_way.discard(this)

    async def close(self, name: str) -> None:
        if job := self.jobs.get(name):
            job.stop()
            await asyncio.wait([job.life])


class _WorkerJob:
    """One system, which is up for as long as its client answers for it."""

    def __init__(self, state: _WorkerState, name: str) -> None:
        self._state, self._name = state, name
        self.trials: asyncio.Future[Trials] = state.loop.create_future()
        self.under_way: set[asyncio.Task[Any]] = set()
        self.life = asyncio.create_task(self._live())
        self._lease = asyncio.create_task(self._stop_when_client_is_gone())

    def stop(self) -> None:
        """Trials first: one that saw its system end would count that against it."""
        if self._state.jobs.get(self._name) is self:
            del self._state.jobs[self._name]
            for task in (*self.under_way, self.life, self._lease):
                task.cancel()

    async def ask(self, question: Question, *about: Any) -> Any:
        worker, token = self._state.worker, secrets.token_hex(8)
        asked = {"job": self._name, "token": token, "asker": worker.address, "question": question.value, "about": about}
        _questions[token] = concurrent.futures.Future()
        answer = asyncio.wrap_future(_questions[token])
        try:
            while not answer.done():
                worker.log_event(TOPIC, asked)
                await asyncio.wait([answer], timeout=patience())
        finally:
            _questions.pop(token, None)
        if isinstance(answer.result(), TrueloopError):
            raise answer.result()
        return answer.result()

    async def _live(self) -> None:
        state = self._state
        try:
            order = await self.ask(Question.ORDER)
            http = order.suite_version.suite.target.http
            folder = Path(state.worker.local_directory).resolve() / "trueloop"
            rate_limiter = _ClientRateLimiter(self, limited=bool(http and http.rate))
            async with (
                prepared(order, folder, self.ask, state.unpacking, rate_limiter) as site,
                open_trials(order.suite_version, site) as trials,
            ):
                self.trials.set_result(trials)
                await asyncio.Event().wait()
        except Exception as error:
            if not self.trials.done():
                self.trials.set_exception(error)

    async def _stop_when_client_is_gone(self) -> None:
        with contextlib.suppress(TimeoutError):
            while True:
                await asyncio.sleep(patience() / 3)
                await asyncio.wait_for(self.ask(Question.ALIVE), 2 * patience())
        self.stop()


class _ClientRateLimiter(RateLimiter):
    """Turns come from the client, which is also told when the service asks for a wait."""

    def __init__(self, job: _WorkerJob, *, limited: bool) -> None:
        super().__init__(None)
        self._job, self._limited = job, limited

    def hold(self, seconds: float) -> None:
        super().hold(seconds)
        telling = asyncio.create_task(self._job.ask(Question.HOLD, seconds))
        self._job.under_way.add(telling)
        telling.add_done_callback(self._job.under_way.discard)

    @property
    def free(self) -> bool:
        return not self._limited and super().free

    async def turn(self) -> None:
        await self.unheld()
        await self._job.ask(Question.TURN)
