"""The client's side: sends trials out, and answers what workers ask."""

import asyncio
import contextlib
import dataclasses
import importlib.metadata
import logging
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from trueloop.core.backoff import RateLimiter
from trueloop.core.digests import digest
from trueloop.core.errors import InputError, TrueloopError
from trueloop.core.extras import needs
from trueloop.evals.cluster import worker
from trueloop.evals.cluster.order import (
    TOPIC,
    ClusterFailure,
    Order,
    Parcel,
    Question,
    Shipment,
    patience,
    require_encryption,
)
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.run.trials import Attempts
from trueloop.evals.spec.masking import named_variables
from trueloop.evals.spec.suite import Case
from trueloop.evals.spec.version import Cases, SuiteVersion
from trueloop.workcopy.git import Store

T = TypeVar("T")

LOCAL = "local"
MAX_SNAPSHOT_BYTES = 500_000_000
_LOCAL_SLOTS = 64
_MOST_LOCAL_WORKERS = 8
_TRIES = 3


@contextlib.contextmanager
def connect(address: str, scratch: Path, warn: Callable[[str], object]) -> Iterator["Cluster"]:
    """`address` is a scheduler's, or `local` for a cluster on this machine, which keeps its files in `scratch`."""
    with needs("cluster", "--cluster"):
        import distributed
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # What matters of its failures is raised.
    with contextlib.ExitStack() as stack:
        place = stack.enter_context(_local_cluster(scratch)) if address == LOCAL else _checked(address)
        try:
            client = distributed.Client(place, set_as_default=False, direct_to_workers=False)
        except (OSError, RuntimeError, TypeError) as error:
            raise ClusterFailure(f"no dask scheduler can be reached at {address}: {error.__cause__ or error}") from None
        stack.callback(_leave, client)
        cluster = Cluster(client, address, warn)
        stack.callback(asyncio.run_coroutine_threadsafe(cluster.watch(), cluster.loop).cancel)
        yield cluster


def _checked(address: str) -> str:
    whole = address if "://" in address else f"tcp://{address}"
    try:
        parts = urlsplit(whole)
        sound = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        sound = False
    if not sound:
        raise InputError(f"--cluster: '{address}' is neither `{LOCAL}` nor an address such as tls://scheduler:8786")
    require_encryption("the cluster at", whole)
    if parts.scheme == "tls":
        _require_certificates()
    return whole


def _require_certificates() -> None:
    """With no authority to check them against, dask would take any scheduler's word for who it is."""
    import dask.config

    for key in ("distributed.comm.tls.ca-file", "distributed.comm.tls.client.cert"):
        if not dask.config.get(key, None):
            raise InputError(f"--cluster: tls:// needs {key} in dask's configuration")


def _local_cluster(scratch: Path) -> Any:
    """With a certificate of its own, since whoever can reach a scheduler can run code on its workers."""
    import distributed

    with needs("cluster", "--cluster local"):
        import cryptography  # noqa: F401
    return distributed.LocalCluster(
        n_workers=min(max(2, os.cpu_count() or 1), _MOST_LOCAL_WORKERS),
        threads_per_worker=_LOCAL_SLOTS,
        host="127.0.0.1",
        security=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        local_directory=str(scratch),
        silence_logs=logging.CRITICAL,
    )


def _leave(client: Any) -> None:
    with contextlib.suppress(OSError):
        client.close(timeout=5)


@dataclasses.dataclass
class _Job:
    order: Order
    stores: dict[Parcel, Store]
    rate_limiter: RateLimiter


class Cluster:
    """All but `open` runs on dask's own thread, which goes on while the caller's event loop stands still."""

    def __init__(self, client: Any, address: str, warn: Callable[[str], object]) -> None:
        self._client, self._address, self._warn = client, address, warn
        self.loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop
        self.guarded = client.scheduler.address.startswith("tls://")
        """Whether it refuses those who have no certificate."""
        self._jobs: dict[str, _Job] = {}
        self._answering: dict[str, asyncio.Task[None]] = {}
        self._waiting: set[asyncio.Timeout] = set()
        self._lost = ""
        self._require_our_version()
        for listening in client.run_on_scheduler(worker.listening):
            require_encryption("the scheduler at", listening)
        client.subscribe_topic(TOPIC, self._hear)

    @contextlib.asynccontextmanager
    async def open(self, suite_version: SuiteVersion, shipment: Shipment) -> AsyncIterator[Attempts]:
        """One worker has started the system before this yields, so that one which cannot start is no run."""
        name = secrets.token_hex(8)
        self._jobs[name] = _job(suite_version, shipment)
        try:
            await self._on_own_thread(self._carry_out(name, None, 0))
            yield _Remote(lambda case, number: self._on_own_thread(self._carry_out(name, case, number)))
        finally:
            del self._jobs[name]
            await self._on_own_thread(self._close(name))

    async def watch(self) -> None:
        """dask would wait for ever for a worker, and for a long time for a scheduler."""
        had_workers_at, warned = time.monotonic(), False
        while not self._lost:
            await asyncio.sleep(patience() / 10)
            try:
                workers = await asyncio.wait_for(self._client.nthreads(), 2 * patience())
            except Exception:  # A client that has lost its scheduler fails in many ways.
                self._give_up("its scheduler no longer answers")
                return
            if workers or not self._waiting:
                had_workers_at, warned = time.monotonic(), False
            elif time.monotonic() - had_workers_at > 10 * patience():
                self._give_up(f"it has had no worker for {10 * patience():g} s")
            elif not warned:
                warned = True
                self._warn(f"the cluster at {self._address} has no worker; waiting for one")

    def _require_our_version(self) -> None:
        ours, ask = importlib.metadata.version("trueloop"), importlib.metadata.version
        try:
            found = {"the scheduler": self._client.run_on_scheduler(ask, "trueloop")}
            found |= self._client.run(ask, "trueloop", on_error="return")
        except ModuleNotFoundError:
            found = {"the scheduler": None}
        for where, version in found.items():
            if version != ours and not isinstance(version, OSError):  # One that has gone is dask's to drop.
                has = f"trueloop {version}" if isinstance(version, str) else "no trueloop"
                advice = f"install {ours} with the extra `cluster` on every machine"
                raise ClusterFailure(f"{where} has {has}; {advice}")

    def _on_own_thread(self, work: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop))

    def _give_up(self, why: str) -> None:
        self._lost = why
        for wait in self._waiting:
            wait.reschedule(0)

    async def _carry_out(self, name: str, case: Case | None, number: int) -> Any:
        """With no case, it only starts the system."""
        job = self._jobs[name]
        await job.rate_limiter.unheld()
        for _ in range(_TRIES):
            answer = await self._submit(name, case, number)
            if isinstance(answer, TrueloopError):
                # It has started on another worker, so this says nothing of the system.
                raise ClusterFailure(f"{answer}\nThen use --resume") if case else answer
            if answer != worker.CLOSED:
                return answer
        raise self._failure("its workers cannot hear from this machine")

    async def _submit(self, name: str, case: Case | None, number: int) -> Any:
        from distributed import KilledWorker

        try:
            async with asyncio.timeout(0 if self._lost else None) as wait:
                self._waiting.add(wait)
                key = f"trial-{secrets.token_hex(16)}"
                return await self._client.submit(worker.carry_out, name, case, number, key=key)
        except KilledWorker:
            what = f"the case {case.id}" if case else "the start of the system"
            raise self._failure(f"one worker after another ended during {what}") from None
        except Exception as error:
            raise self._failure(self._lost or f"{type(error).__name__}: {error}") from None
        finally:
            self._waiting.discard(wait)

    def _failure(self, why: str) -> ClusterFailure:
        return ClusterFailure(f"the cluster at {self._address} failed: {why}. What had finished is kept; use --resume")

    async def _close(self, name: str) -> None:
        """A worker that misses this closes the job by itself, once nobody answers for it."""
        if not self._lost:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._client.run(worker.close, name, on_error="ignore"), patience() / 3)

    def _hear(self, event: tuple[float, dict[str, Any]]) -> None:
        asked = event[1]
        job, token = self._jobs.get(asked["job"]), asked["token"]
        if job and token not in self._answering:
            self._answering[token] = self.loop.create_task(self._answer(job, asked))
            self._answering[token].add_done_callback(lambda _: self._answering.pop(token))

    async def _answer(self, job: _Job, asked: dict[str, Any]) -> None:
        answer: Any = None
        match asked["question"], asked["about"]:
            case Question.ORDER, _:
                answer = job.order
            case Question.PACK, (store, snapshot, held):
                try:
                    answer = await asyncio.to_thread(job.stores[Parcel(store, snapshot)].pack, snapshot, besides=held)
                except TrueloopError as error:
                    answer = error
            case Question.TURN, _:
                await job.rate_limiter.turn()
            case Question.HOLD, (seconds,):
                job.rate_limiter.hold(seconds)
        with contextlib.suppress(Exception):  # A worker that is still there asks again.
            await self._client.run(worker.tell, asked["token"], answer, workers=[asked["asker"]], on_error="ignore")


@dataclasses.dataclass(frozen=True)
class _Remote:
    attempt: Callable[[Case, int], "asyncio.Future[TrialOutcome]"]


def require_small(folder: Path, size: int) -> None:
    """A snapshot is sent as one message."""
    if size > MAX_SNAPSHOT_BYTES:
        raise InputError(
            f"{folder}: its files come to more than the limit of {MAX_SNAPSHOT_BYTES // 10**6} MB for a cluster; "
            "name what workers do not need in .gitignore"
        )


def _job(suite_version: SuiteVersion, shipment: Shipment) -> _Job:
    sources = [(shipment.store, shipment.snapshot), *filter(None, [shipment.judges])]
    parcels = [Parcel(digest(str(store.path)), snapshot) for store, snapshot in sources]
    require_small(shipment.checkout, max(store.size(snapshot) for store, snapshot in sources))
    cases = Cases(suite_version.cases.masks)
    cases.own_scorers = suite_version.cases.own_scorers
    order = Order(
        suite_version=SuiteVersion(suite_version.suite, cases, suite_version.judges),
        system=parcels[0],
        judges=parcels[1] if shipment.judges else None,
        checkout=shipment.checkout,
        root=shipment.root,
        lent=shipment.lent,
        access=shipment.access,
        include=shipment.include,
        executable=shipment.executable,
        unseen_vars=shipment.unseen_vars,
        load=shipment.load,
        env={**named_variables(suite_version.suite, os.environ), **shipment.env},
        variables=shipment.variables,
    )
    http = suite_version.suite.target.http
    rate_limiter = RateLimiter(http.rate if http else None)
    return _Job(order, dict(zip(parcels, (store for store, _ in sources), strict=True)), rate_limiter)
