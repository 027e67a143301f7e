"""Where tasks run. Tiling is written once against `Runner`, which does each task at once in this process.

`cluster.Cluster` hands the same tasks to Dask. There a task's handle is a future; here it is the value.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from nearkin.core.progress import listening


class Runner:
    slots = 1
    """How many tasks can run at once."""
    is_local = True
    task_memory: int | None = None
    """What one task may use, where the runner knows of a limit."""

    def run(self, task: Callable[..., Any], *handles: Any, urgent: bool = False) -> Any:
        """A handle to `task(*values)`. An `urgent` task frees memory, and goes before others."""
        with listening(None):
            return task(*handles)

    def hold(self, value: Any) -> Any:
        """A handle to a value that tasks will need."""
        return value

    def loader(self, load: Callable[[int], Any]) -> Callable[[int], Any]:
        """`load`, for a block that many tasks need. One machine has no room to keep them all."""
        return load

    def results(self, handles: Iterable[Any]) -> Iterator[Any]:
        """The values, in order. Only a few handles are drawn ahead of the reader."""
        return iter(handles)


@contextmanager
def runner_for(client: Any) -> Iterator[Runner]:
    if client is None:
        yield Runner()
        return
    from nearkin.scale.cluster import Cluster

    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        cluster.close()
