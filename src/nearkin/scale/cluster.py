"""Running tasks on Dask distributed, which does all the scheduling, retrying and transport."""

import io
import pickle
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import packages_distributions
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

from nearkin.core.compiling.fingerprint import is_library
from nearkin.core.errors import InputError, NearkinError, Option, import_extra
from nearkin.core.matrix import Matrix
from nearkin.core.progress import report
from nearkin.data.ratings import Ratings
from nearkin.scale.local import Runner

distributed = import_extra("distributed", "cluster")
_cloudpickle = import_extra("cloudpickle", "cluster")
_sizeof = import_extra("dask.sizeof", "cluster").sizeof
_funcname = import_extra("dask.utils", "cluster").funcname
# Dask spills to disk by these sizes.
_sizeof.register(Matrix, lambda matrix: _sizeof((matrix.indptr, matrix.indices, matrix.values)))
_sizeof.register(Ratings, lambda ratings: _sizeof((ratings.matrix, ratings.times)))

_WORKER_SHARE = 0.2  # Dask keeps data in memory up to 60% of a worker's limit, and pauses it at 80%
_CONNECT_SECONDS = 10
_packing = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}.") from error
    with client:
        yield client


class Cluster(Runner):
    """Runs each task on a Dask worker."""

    is_local = False

    def __init__(self, client: Any) -> None:
        if not isinstance(client, distributed.Client):
            raise InputError(f"client takes a dask.distributed.Client, not {client!r:.60}.")
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [one["memory_limit"] / one["nthreads"] for one in workers if one["memory_limit"]]
        self.client = client
        self.slots = max(2, sum(one["nthreads"] for one in workers))  # more may be on their way
        self.task_memory = int(min(limits) * _WORKER_SHARE) if limits else None
        self._published: list[str] = []
        self._futures: WeakSet[Any] = WeakSet()
        client.register_plugin(_Tidying())
        if not workers:
            report("Waiting for workers to join the scheduler")

    def run(self, task: Callable[..., Any], *handles: Any, urgent: bool = False) -> Any:
        key = f"{_funcname(task).strip('_')}-{uuid.uuid4().hex}"
        future = self.client.submit(_perform, _packed(task), *handles, key=key, priority=int(urgent))
        self._futures.add(future)
        return future

    def hold(self, value: Any) -> Any:
        """Store a value on the scheduler, for tasks to fetch.

        Scattered data is lost with the worker that had it, and a task's own argument cannot be spilled.
        """
        packed, name = _packed(value), f"{_prefix(self.client.id)}{uuid.uuid4().hex}"
        self.client.publish_dataset(packed, name=name)
        self._published.append(name)
        return self.run(partial(_fetch, name))

    def loader(self, load: Callable[[int], Any]) -> Callable[[int], Any]:
        return cache(load)

    def results(self, handles: Iterable[Any]) -> Iterator[Any]:
        waiting: deque[Any] = deque()
        for handle in handles:
            waiting.append(handle)
            if len(waiting) > 4 * self.slots:
                yield _result(waiting.popleft())
        while waiting:
            yield _result(waiting.popleft())

    def close(self) -> None:
        """Leave nothing running or stored, also after an error or where a stream was not read to its end."""
        for future in list(self._futures):
            future.release()  # `cancel` fails on the scheduler where a task in between has no future left
        if self.client.status == "running":
            for name in self._published:
                self.client.unpublish_dataset(name)


class _Tidying(distributed.SchedulerPlugin):  # type: ignore[misc,name-defined]
    """Deletes a client's datasets when it leaves. Those of one that was killed would stay for ever."""

    name, idempotent = "nearkin", True

    def remove_client(self, scheduler: Any, client: str) -> None:
        datasets = scheduler.extensions["publish"].datasets
        for name in [name for name in datasets if str(name).startswith(_prefix(client))]:
            del datasets[name]


def _prefix(client_id: str) -> str:
    return f"nearkin-{client_id}-"


def _result(future: Any) -> Any:
    """Wait for a task's value, and explain Dask's own failures."""
    try:
        return future.result()
    except distributed.KilledWorker as error:
        raise NearkinError(
            f"Workers died again and again in the task {error.task}. If they ran out of memory, "
            "give them more, or lower ",
            Option("memory"),
            ". Their logs have the cause.",
        ) from error
    except CancelledError as error:
        raise NearkinError(f"The cluster dropped the work: {error}") from error


def _perform(task: bytes, *values: Any) -> Any:
    return pickle.loads(task)(*values)


def _fetch(name: str) -> Any:
    return pickle.loads(distributed.get_client().get_dataset(name))


def _home_of(part: Any) -> str:
    if isinstance(part, ModuleType):
        return part.__name__
    return part.__module__ if isinstance(part, FunctionType | type) else ""


def _is_own(module: str) -> bool:
    """Whether a module is a user's own file, which cloudpickle would still send by name."""
    package = module.partition(".")[0]
    return not (
        package in ("nearkin", "__main__")
        or is_library(package)
        or package in _installed()
        or module in _cloudpickle.list_registry_pickle_by_value()
    )


@cache
def _installed() -> set[str]:
    return set(packages_distributions())


def _packed(value: Any) -> bytes:
    """Pickle a value. A user's own files are not on the workers, so the code from those travels with it."""
    own = []

    class Packer(_cloudpickle.Pickler):  # type: ignore[misc,name-defined]
        def reducer_override(self, part: Any) -> Any:
            name = _home_of(part)
            if name in sys.modules and _is_own(name):
                own.append(sys.modules[name])
                _cloudpickle.register_pickle_by_value(own[-1])
            return super().reducer_override(part)

    stream = io.BytesIO()
    with _packing:
        try:
            Packer(stream).dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"Your own code cannot be sent to the workers: {error}.") from error
        finally:
            for module in own:
                _cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()
