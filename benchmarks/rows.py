"""What a benchmark is made of: a row names some data, our side of the job and the peers' sides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Settings(NamedTuple):
    folder: Path | None = None
    """Where the real data sets are."""
    threads: int = 2
    runs: int = 3
    tiny: bool = False
    memory: bool = False


class MissingDataError(Exception):
    """A real data set that is not on this machine. Its rows are skipped."""


@dataclass(frozen=True)
class Source:
    """Data, loaded only when a row needs it."""

    name: str
    load: Callable[[Settings], Any]

    def then(self, change: Callable[[Any], Any], label: str = "") -> "Source":
        return Source(f"{self.name}{label}", lambda settings: change(self.load(settings)))


class Job(NamedTuple):
    run: Callable[[], Any]
    """The timed call."""
    answer: Callable[[Any], Any] | None = None
    """Turns what `run` gave into numbers that every side must share. None if the side does another job."""


PreparedRows = Callable[[Any, int], Job]
"""Takes the data and the number of threads, and does all the untimed preparation.

It is a module's function or a `partial` of one, so that a fresh process can be handed it.
"""


@dataclass(frozen=True)
class Row:
    task: str
    source: Source
    ours: PreparedRows
    peers: Mapping[str, PreparedRows] = field(default_factory=dict)
    goal: float | None = None
    """The least wanted ratio of the fastest peer's time to ours."""
    tolerance: float = 1e-4
    """How far answers may differ, both absolutely and relatively. Most peers sum in float32."""
    threads: int | None = None
    least_runs: int = 1
    work: Callable[[Any], float] | None = None
    """Counts the units of work in the data, for a time per unit."""

    @property
    def name(self) -> str:
        return f"{self.task}/{self.source.name}"
