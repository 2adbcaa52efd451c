"""From an order to a folder on a worker in which its system can be started."""

import asyncio
import contextlib
import dataclasses
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from trueloop.core.backoff import RateLimiter
from trueloop.core.errors import TrueloopError
from trueloop.core.secrets import spellings
from trueloop.evals.cluster.order import ClusterFailure, Order, Parcel, Question
from trueloop.evals.run.trials import LOAD_SECONDS, load
from trueloop.evals.site import Site
from trueloop.runtime.files import write_file
from trueloop.workcopy.git import Copy, Store, remove
from trueloop.workcopy.sandbox import RunDir, relocation, why_no_sandbox, withheld_variables
from trueloop.workcopy.sandbox.spec import Isolation

Ask = Callable[..., Awaitable[bytes]]

_REMEMBERED = 8


@contextlib.asynccontextmanager
async def prepared(
    order: Order, folder: Path, ask: Ask, unpacking: asyncio.Lock, rate_limiter: RateLimiter
) -> AsyncIterator[Site]:
    """Make this job's copies of the project, and yield the site in which its system runs.

    `folder` is the worker's own. Its snapshots stay there for later jobs, and this job's copies do not.
    """
    why = await asyncio.to_thread(why_no_sandbox) if order.access else None
    if why:
        raise ClusterFailure(f"candidates have to run in the sandbox, and {why}")
    place = folder / "copies" / secrets.token_hex(8)

    async def copy_of(parcel: Parcel, name: str) -> Copy:
        try:
            async with unpacking:
                copy = Copy(await _fetched(parcel, folder / "stores", ask), place / name)
            await asyncio.to_thread(copy.move_to, parcel.snapshot)
        except TrueloopError as error:
            raise ClusterFailure(str(error)) from None
        return copy

    try:
        system = await copy_of(order.system, "system")
        judges = await copy_of(order.judges, "judges") if order.judges else system
        system.lay(order.include, executable=order.executable)
        run_dir = _run_dir(order, system, folder)
        if order.judges:
            relocation.lend(run_dir.checkout, judges.folder, run_dir.lent)
        env = {**_own_variables(), **order.env}
        if order.variables is not None:
            run_dir = dataclasses.replace(run_dir, withheld=withheld_variables(env, order.variables))
        if order.load:
            hidden = spellings(order.suite_version.cases.masks.values.values())
            await asyncio.to_thread(load, order.load, run_dir, env, LOAD_SECONDS, hidden)
        for copy in (system, judges):
            (copy.folder / order.root).mkdir(parents=True, exist_ok=True)
        folders = run_dir.folder / order.root, judges.folder / order.root
        yield Site(*folders, run_dir.prepare(env), run_dir.confine, order.unseen_vars, rate_limiter)
    finally:
        await asyncio.to_thread(remove, place)


async def _fetched(parcel: Parcel, stores: Path, ask: Ask) -> Store:
    """Of a snapshot that is like an earlier one, only the difference is sent."""
    store, log = await asyncio.to_thread(Store, stores / parcel.store), stores / f"{parcel.store}.held"
    held = log.read_text().split() if log.exists() else []
    if parcel.snapshot not in held:
        pack = await ask(Question.PACK, parcel.store, parcel.snapshot, held[-_REMEMBERED:])
        await asyncio.to_thread(store.unpack, pack)
        write_file(log, "\n".join([*held, parcel.snapshot]).encode())
    return store


def _run_dir(order: Order, copy: Copy, folder: Path) -> RunDir:
    """A worker on the client's own machine has its checkout, to borrow from and to hide."""
    exchange = copy.place / "exchange"
    exchange.mkdir()
    lent = tuple(name for name in order.lent if (order.checkout / name).exists())
    near = order.checkout.is_dir() and not folder.is_relative_to(order.checkout)
    checkout, lent = (order.checkout, lent) if near else (copy.folder, ())
    if not order.access:
        return RunDir(copy.folder, checkout, exchange, Isolation.NONE, order.root, lent)
    read = (*order.access.read, *copy.borrowed)
    # The folder above the worker's holds those of the other workers on this machine.
    hidden = (folder.parents[1], *_certificates(), *order.access.hide)
    access = dataclasses.replace(order.access, read=read, hide=hidden).with_our_python(checkout)
    return RunDir(copy.folder, checkout, exchange, Isolation.SANDBOX, order.root, lent, access)


def _certificates() -> list[Path]:
    """With one of these, a candidate could give the cluster work of its own, outside the sandbox."""
    import dask.config

    roles = ("client", "scheduler", "worker")
    named = (dask.config.get(f"distributed.comm.tls.{role}.{part}", None) for role in roles for part in ("key", "cert"))
    return [Path(name) for name in named if name and "\n" not in name]


def _own_variables() -> Mapping[str, str]:
    """Less dask's settings, which may hold its keys, and the way to a ledger."""
    ours = ("DASK_", "TRUELOOP_DB", "TRUELOOP_HOME")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}
