"""Evaluating on a cluster: the suite's project is snapshotted, and workers run that."""

import contextlib
from collections.abc import Callable

from trueloop.evals import cluster
from trueloop.evals.run.trials import Attempts, Opener
from trueloop.evals.site import Site
from trueloop.evals.spec.version import SuiteVersion
from trueloop.ledger import Home
from trueloop.workcopy.folders import checkout_around, files_of_folder, snapshot_of_folder
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.work_copies import WorkCopies


def connected(
    home: Home, address: str, warn: Callable[[str], object]
) -> contextlib.AbstractContextManager[cluster.Cluster]:
    return cluster.connect(address, home.path / "cluster", warn)


def opener(home: Home, workers: cluster.Cluster) -> Opener:
    def open_on_workers(suite_version: SuiteVersion, site: Site) -> contextlib.AbstractAsyncContextManager[Attempts]:
        folder = site.folder.resolve()
        checkout = checkout_around(folder)
        work_copies = WorkCopies(home, checkout or Checkout(folder))
        top = work_copies.checkout.top
        files = checkout.files() if checkout else files_of_folder(home, work_copies.store, top)
        cluster.require_small(top, sum((top / name).lstat().st_size for name in files))  # Before they are all read.
        snapshot = work_copies.snapshot() if checkout else snapshot_of_folder(home, work_copies.store, top)
        lent = checkout.dependency_folders if checkout else (".venv", "node_modules")
        return workers.open(
            suite_version, cluster.Shipment(work_copies.store, snapshot, top, str(folder.relative_to(top)), lent)
        )

    return open_on_workers
