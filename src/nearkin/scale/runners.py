"""Where tasks run: `local.Runner` does each at once in this process, and `cluster.Cluster` on Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nearkin.scale.local import Handle, Runner

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Handle", "Runner", "runner_for"]


@contextmanager
def runner_for(client: "Client | None") -> Iterator[Runner]:
    """Open the runner for a Dask client, or for this process if there is none."""
    if client is None:
        yield Runner()
        return
    from nearkin.scale.cluster import Cluster

    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        cluster.close()
