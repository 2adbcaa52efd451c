"""What passes between the client and a worker.

A task is only the name of a job and one case. A worker asks the client for all else: the job's `Order`, the snapshots
that it lacks, and its turn under a rate limit. So a worker may join at any time, and the scheduler keeps no file.
"""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.evals.spec.version import SuiteVersion
from trueloop.workcopy.git import Store
from trueloop.workcopy.sandbox import Access

TOPIC = "trueloop"


class ClusterFailure(BrokenEnvironment):
    """The cluster's own fault, and never that of the system which it was running."""


class Question(StrEnum):
    """What a worker may ask of the client: its job, files, a turn, that all wait, or whether it is still there."""

    ORDER = "order"
    PACK = "pack"
    TURN = "turn"
    HOLD = "hold"
    ALIVE = "alive"


@dataclass(frozen=True)
class Shipment:
    """The files of a system, as the client has them."""

    store: Store
    snapshot: str
    checkout: Path
    root: str = "."
    """The suite's folder, within the snapshot."""
    lent: tuple[str, ...] = ()
    """Dependency folders, which only a worker that has the checkout can borrow."""
    judges: tuple[Store, str] | None = None
    """The snapshot that holds the scorers, when the system's does not."""
    access: Access | None = None
    """Given for a system that has to run in the sandbox."""
    include: Mapping[str, bytes] = field(default_factory=dict)
    executable: tuple[str, ...] = ()
    unseen_vars: frozenset[str] = frozenset()
    load: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    variables: tuple[str, ...] | None = None
    """Given for a candidate: the names of those that it gets, beyond the harmless ones."""


@dataclass(frozen=True)
class Parcel:
    """A snapshot, and a name for the store that it is from. Workers keep those apart, as the client does."""

    store: str
    snapshot: str


@dataclass(frozen=True)
class Order:
    """A `Shipment`, as a worker is told of it."""

    suite_version: SuiteVersion
    """Without its cases."""
    system: Parcel
    judges: Parcel | None
    checkout: Path
    root: str
    lent: tuple[str, ...]
    access: Access | None
    include: Mapping[str, bytes]
    executable: tuple[str, ...]
    unseen_vars: frozenset[str]
    load: str | None
    env: Mapping[str, str]
    """Over the worker's own."""
    variables: tuple[str, ...] | None


def require_encryption(whose: str, address: str) -> None:
    """Whoever can reach a scheduler or a worker can run code on it, and read the cases and secrets that pass."""
    parts = urlsplit(address)
    try:
        near = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        near = parts.hostname == "localhost"
    if parts.scheme != "tls" and not near:
        raise InputError(
            f"--cluster: {whose} {address} is beyond loopback and not encrypted, so anyone on the network could read "
            "its cases and secrets, and run code on it. Give it certificates and use tls:// "
            "(see docs/reference/cluster.md), or keep it on this machine with `--cluster local` or "
            "dask's `--host 127.0.0.1`"
        )


def patience() -> float:
    """Seconds of silence after which dask gives a connection up, and so do we."""
    import dask.config
    import dask.utils

    return float(dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp")))
