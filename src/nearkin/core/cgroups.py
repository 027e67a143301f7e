"""Linux control groups, through which a container limits the CPU time and the memory of a process."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

OWN_GROUPS, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def folders(controller: str) -> Iterator[Path]:
    """The folders that may limit this process: those of its group and of each one above, in both versions."""
    lines = []
    with suppress(OSError):  # only Linux has control groups
        lines = OWN_GROUPS.read_text(errors="surrogateescape").splitlines()
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, nested = ROOT / controller if controllers else ROOT, PurePosixPath(group.lstrip("/"))
            yield from (top / folder for folder in (nested, *nested.parents))


def limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the files of these names, for each group that has them all and sets a limit."""
    for folder in folders(controller):
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if min(numbers) > 0:  # version 1 says -1 for no limit
                yield numbers
