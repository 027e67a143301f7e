"""The memory budget, and refusing work that cannot fit in it before it starts."""

import numbers
import re

from nearkin.core import cgroups
from nearkin.core.errors import InputError, NoRoomError, Option

Memory = int | float | str | None
"""Bytes, or text such as "2GB" or "512 MiB"."""

_ALWAYS_FITS = 2**28
_DEFAULT_SHARE = 0.75
_SIZE = re.compile(r"\s*(\d{1,15}\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def bytes_in(memory: Memory) -> int | None:
    """Turn a size such as "2GB" into bytes. None stays None."""
    if memory is None:
        return None
    count = 0.0
    if isinstance(memory, str) and (size := _SIZE.fullmatch(memory)):
        count = float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index((size[2] or " ").lower())
    elif isinstance(memory, numbers.Real):
        count = float(memory)
    if not 1000 <= count < 2**63:  # someone who writes 8 does not mean bytes
        raise InputError(f"memory is a size such as '2GB' or '500MB', not {memory!r}.")
    return int(count)


def budget_for(n_bytes: int, cap: int | None) -> int:
    """The budget of a job that would like `n_bytes`: the caller's `cap`, or else most of what is free.

    A small job does not ask what is free, which would take longer than the job.
    """
    if cap is not None:
        return cap
    return _ALWAYS_FITS if n_bytes <= _ALWAYS_FITS else max(_ALWAYS_FITS, int(_free() * _DEFAULT_SHARE))


def check_budget(n_bytes: int, budget: int, what: str, *advice: str | Option) -> None:
    """Refuse `what` if it needs more than `budget` bytes."""
    if n_bytes > budget:
        wanted, allowed = spelled(n_bytes), spelled(budget)
        raise NoRoomError(f"{what} would take about {wanted}, and the memory budget is {allowed}. ", *advice)


def check_room(n_bytes: int, what: str, *advice: str | Option, budget: int | None = None) -> None:
    """Refuse one allocation that needs more than is free, or than the caller's `budget`."""
    if budget is not None:
        check_budget(n_bytes, budget, what, *advice)
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := _free()):
        raise NoRoomError(
            f"{what} would take about {spelled(n_bytes)}, and {spelled(free)} is free. ", *advice
        )


def spelled(n_bytes: int) -> str:
    """A size as people write it, such as "1.5 GB"."""
    size, unit = (1e9, "GB") if n_bytes >= 1e9 else (1e6, "MB") if n_bytes >= 1e6 else (1e3, "kB")
    return f"{n_bytes / size:,.1f} {unit}"


def _free() -> int:
    """The bytes that the machine has left, or fewer under a container's limit, which psutil does not see."""
    import psutil

    free = int(psutil.virtual_memory().available)
    for name in ("memory.max", "memory.limit_in_bytes"):
        for (limit,) in cgroups.limits("memory", name):
            used = psutil.Process().memory_info()
            free = min(free, max(0, limit - used.rss + used.shared))  # mapped files can be paged out
    return free
