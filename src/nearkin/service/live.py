"""A model that follows a store. One thread commits writes in groups; another catches the model up."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain
from queue import SimpleQueue
from typing import TypeVar

from nearkin.core.errors import InputError, NearkinError
from nearkin.core.terminal_text import printable
from nearkin.recommenders import Popular, Recommender
from nearkin.service.edits import Edits, Event
from nearkin.service.store import StorageError, Store
from nearkin.service.view import View

T = TypeVar("T")

MOST_PENDING = 500_000
_REST_PER_SECOND_OF_WORK = 9  # so that updates take a tenth of the time, and readers get the rest
_SHORTEST_REST, _REST_AFTER_FAILURE, _LONGEST_REST = 0.05, 2.0, 30.0

logger = logging.getLogger("nearkin.service")


class BusyError(NearkinError):
    """Writes arrive faster than the model can learn them."""


class Live:
    """`warm` readies each new model before readers get it, and is told whether it is the first."""

    def __init__(self, model: Recommender, store: Store, warm: Callable[[Recommender, bool], None]) -> None:
        self.store, self._recipe, self._warm = store, model.unfitted(), warm
        self._misfit: str | None = None
        self.view = View(self._edited(model, store.edits()))
        self.is_ready, self._is_stopped = False, False
        self.trouble: str | None = None
        self._writes: SimpleQueue[tuple[Sequence[Event], Future[None]]] = SimpleQueue()
        self._waiting: SimpleQueue[Future[None]] = SimpleQueue()
        self._publishing, self._folding = threading.Lock(), threading.Lock()
        self._has_work, self._is_urgent = threading.Event(), threading.Event()

    def start(self) -> None:
        """Whatever was acknowledged is on disk, so neither thread needs to finish at exit."""
        for work in (self._commit_for_ever, self._catch_up_for_ever):
            threading.Thread(target=work, name=work.__name__, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        self._folding.acquire()  # for good: no fold may start on a closed store
        with suppress(StorageError):  # the log still has it all
            self.store.fold()
        self.store.close()

    def write(self, events: Sequence[Event]) -> Future[None]:
        """Done once the events are on disk and in `view`."""
        if self.view.n_events >= MOST_PENDING:
            raise BusyError(f"{MOST_PENDING:,} changes are waiting for the model. Try again shortly.")
        done = _promise()
        self._writes.put((events, done))
        return done

    def settle(self) -> Future[None]:
        """Done once the model has learned all earlier writes, and the forgotten have left the store."""
        self._waiting.put(done := _promise())
        self._has_work.set()
        self._is_urgent.set()
        return done

    def _commit_for_ever(self) -> None:
        while True:
            group = [self._writes.get(), *_drained(self._writes)]
            events, failure = [event for some, _ in group for event in some], None
            try:
                self.store.append(events)
                with self._publishing:
                    self.view = self.view.after(events)
                self._has_work.set()
            except Exception as error:
                failure = error
            _tell([done for _, done in group], failure)

    def _catch_up_for_ever(self) -> None:
        _leave_a_core()
        while not self._is_stopped:
            self._has_work.clear()
            self._is_urgent.clear()
            waiting, started = _drained(self._waiting), time.monotonic()
            failure = self._attempt()
            rest = _REST_PER_SECOND_OF_WORK * (time.monotonic() - started) * self.is_ready
            self.is_ready = True
            _tell(waiting, failure)
            shortest = _REST_AFTER_FAILURE if self.trouble else _SHORTEST_REST
            self._is_urgent.wait(min(max(rest, shortest), _LONGEST_REST))
            if self.trouble is None:
                self._has_work.wait()

    def _attempt(self) -> Exception | None:
        """A full disk does not stop the model from learning, nor a failing model the log from folding."""
        failure = None
        for step in (self._catch_up, self._fold):
            try:
                step()
            except Exception as error:
                failure = error
        trouble = self._misfit if failure is None else str(failure) or repr(failure)
        if trouble and trouble != self.trouble:
            logger.error("error: %s", printable(trouble))
        self.trouble = trouble
        return failure

    def _catch_up(self) -> None:
        seen = self.view
        model = self._edited(seen.model, Edits.of(chain.from_iterable(seen.commits)))
        self._warm(model, not self.is_ready)
        with self._publishing:
            self.view = View(model).after(*self.view.commits[len(seen.commits) :])

    def _fold(self) -> None:
        with self._folding:
            if self.store.is_due:
                self.store.fold()

    def _edited(self, model: Recommender, edits: Edits) -> Recommender:
        if edits.is_empty and self._misfit is None:
            return model
        data = edits.applied_to(model.data)
        try:
            if self._misfit is None:
                return model._changed(data)
            model, self._misfit = self._recipe.unfitted().fit(*data[:3], feedback=data.kind), None
        except InputError as error:
            # Such as a predictor whose last rating is gone. The edits must hold all the same.
            self._misfit = f"{error} Until the model can be fitted again, lists are of popular items."
            return Popular().fit(*data[:3], feedback=data.kind)
        return model


def _leave_a_core() -> None:
    """On Linux this binds the calling thread alone, and the engine starts a thread for each core left."""
    if hasattr(os, "sched_setaffinity") and len(cores := sorted(os.sched_getaffinity(0))) > 1:
        with suppress(OSError):
            os.sched_setaffinity(0, cores[1:])


def _promise() -> Future[None]:
    promise: Future[None] = Future()
    promise.set_running_or_notify_cancel()  # a client that hangs up cannot cancel it
    return promise


def _tell(promises: list[Future[None]], failure: Exception | None) -> None:
    for promise in promises:
        if failure is None:
            promise.set_result(None)
        else:
            promise.set_exception(failure)


def _drained(queue: SimpleQueue[T]) -> list[T]:
    return [queue.get() for _ in range(queue.qsize())]
