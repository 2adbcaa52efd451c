"""Carrying out trials on dask.distributed. What to try, at what rate, and what came of it all stay with the client."""

from trueloop.evals.cluster.client import LOCAL, Cluster, connect, require_small
from trueloop.evals.cluster.order import ClusterFailure, Shipment

__all__ = ["LOCAL", "Cluster", "ClusterFailure", "Shipment", "connect", "require_small"]
