"""Running blocks of work on several threads, with progress and Ctrl-C."""

import _thread
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from nearkin.core import cgroups
from nearkin.core.errors import check_count
from nearkin.core.progress import report

T = TypeVar("T")
R = TypeVar("R")


def thread_count(threads: int | None) -> int:
    """`threads`, or the number of cores that this process may use, within its container's quota."""
    if threads is not None:
        return check_count("threads", threads)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min((cores, *_quotas()))


@cache
def _quotas() -> tuple[int, ...]:
    """How many cores' worth of time each container around this process allows, rounded up."""
    files = ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")
    return tuple(-(-quota // period) for names in files for quota, period in cgroups.limits("cpu", *names))


def share_out(
    blocks: Sequence[T], work: Callable[[Iterator[T]], None], threads: int, task: str | None = None
) -> None:
    """Call `work` once on each thread, with an iterator of the blocks that no other thread has taken.

    The calling thread works too, so it meets Ctrl-C between two blocks. No thread outlives the
    call, which is what makes a later fork safe.
    """
    if len(blocks) <= 1:
        return work(iter(blocks))
    waiting = enumerate(blocks)
    failures: list[BaseException] = []

    def run(reports: bool) -> None:
        def next_blocks() -> Iterator[T]:
            for number, block in waiting:
                if failures:
                    return
                if reports and task:
                    report(task, number / len(blocks))
                yield block

        try:
            work(next_blocks())
        except BaseException as failure:
            failures.append(failure)

    def assist(done: _thread.LockType) -> None:
        run(False)
        done.release()

    others = [_thread.allocate_lock() for _ in range(min(threads, len(blocks)) - 1)]
    for done in others:
        done.acquire()
        _thread.start_new_thread(assist, (done,))  # `Thread.start` would wait for a sleeping core to wake
    run(True)
    for done in others:
        done.acquire()
    if failures:
        raise failures[0]
    if task:
        report(task, 1.0)
    return None


def map_in_threads(
    function: Callable[[T], R], blocks: Sequence[T], threads: int | None, task: str | None = None
) -> list[R]:
    """`function` of each block, in the order of the blocks."""
    results: dict[int, R] = {}

    def work(mine: Iterator[int]) -> None:
        for at in mine:
            results[at] = function(blocks[at])

    share_out(range(len(blocks)), work, thread_count(threads), task)
    return [results[at] for at in range(len(blocks))]
