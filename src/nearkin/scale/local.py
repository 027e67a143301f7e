"""`Runner`: what work is written against, so that it runs alike in this process and on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from nearkin.core.progress import listening

Handle = Any
"""What stands for a task's value: on Dask a future, and in this process the value itself."""


class Runner:
    """Runs each task at once, in this process."""

    slots = 1
    """How many tasks can run at once."""
    is_local = True
    task_memory: int | None = None
    """What one task may use, where the runner knows of a limit."""

    def run(self, task: Callable[..., Any], *handles: Handle, urgent: bool = False) -> Handle:
        """Start `task(*values)`. An `urgent` task frees memory, and goes before others."""
        with listening(None):
            return task(*handles)

    def hold(self, value: Any) -> Handle:
        """A handle to a value that tasks will need."""
        return value

    def loader(self, load: Callable[[int], Handle]) -> Callable[[int], Handle]:
        """Wrap `load`, which gives a block that many tasks need. Only a cluster has room to cache them."""
        return load

    def results(self, handles: Iterable[Handle]) -> Iterator[Any]:
        """The values, in order. Only a few handles are drawn ahead of the reader."""
        return iter(handles)
