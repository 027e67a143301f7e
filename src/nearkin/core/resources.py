"""`Resources`: the threads, memory and cluster that one call may use."""

from typing import TYPE_CHECKING, NamedTuple

from nearkin.core.errors import check_count
from nearkin.core.memory import Memory, bytes_in

if TYPE_CHECKING:
    from distributed import Client


class Resources(NamedTuple):
    """What one call may use. A public call makes this from its arguments, and passes it down."""

    threads: int | None = None
    """None stands for every core here, and for one in each task on a cluster."""
    memory: int | None = None
    """The budget in bytes. None stands for most of what is free."""
    client: "Client | None" = None
    """The Dask cluster that does the work. None stands for this process."""

    @classmethod
    def of(
        cls, threads: int | None = None, memory: Memory = None, client: "Client | None" = None
    ) -> "Resources":
        """Check a caller's arguments, and turn a size such as "2GB" into bytes."""
        return cls(None if threads is None else check_count("threads", threads), bytes_in(memory), client)
