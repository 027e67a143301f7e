"""Keeping BLAS to one thread while our own threads each call it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_changing, _limit = threading.Lock(), ExitStack()
_n_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS for the length of the block.

    The limit is the whole process's. So where searches overlap, the first sets it and the last lifts it.
    """
    from threadpoolctl import threadpool_limits

    global _n_users
    with _changing:
        if not _n_users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _changing:
            _n_users -= 1
            if not _n_users:
                _limit.close()
