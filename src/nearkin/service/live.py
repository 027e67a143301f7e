"""A model that follows the log. One thread commits writes in groups; another updates the model."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import SimpleQueue
from typing import Any, TypeVar

from nearkin.core.errors import InputError, Option
from nearkin.core.terminal_text import printable
from nearkin.data.feedback import usual_top
from nearkin.service.http.replies import RefusedError
from nearkin.service.learner import Learner
from nearkin.service.log.edits import Change, Edits, Event, ItemChange, Removal
from nearkin.service.log.store import Contents, Store
from nearkin.service.served import Served
from nearkin.service.source import Loader, Source
from nearkin.service.view import View

T = TypeVar("T")

MOST_PENDING = 500_000
_REST_PER_SECOND_OF_WORK = 9  # so that updates take a tenth of the time, and readers get the rest
_SHORTEST_REST, _REST_AFTER_FAILURE, _LONGEST_REST = 0.05, 2.0, 30.0
# Format 1 had one name for stars and counts.
_KINDS_THAT_CARRY_OVER = {("clicks", "counts"), ("rating values", "stars"), ("rating values", "counts")}

logger = logging.getLogger("nearkin.service")


class Live:
    """Loads a source, and keeps `view` up to date with what is written."""

    view: View

    def __init__(self, loader: Loader, store: Store, rebase: bool = False) -> None:
        self.store, self.is_ready, self._is_stopped = store, False, False
        self.trouble: str | None = None
        self._writes: SimpleQueue[tuple[Sequence[Change], Future[int]]] = SimpleQueue()
        self._waiting: SimpleQueue[tuple[bool, Future[None]]] = SimpleQueue()
        self._has_work = threading.Event()
        # Taken in this order. A write holds `_committing` from the log to the view.
        self._reloading, self._learning, self._committing = (threading.Lock() for _ in range(3))

        fingerprint, contents = loader.fingerprint(), store.contents()
        is_same = store.fact("source") == fingerprint
        if not (is_same or rebase or contents.is_empty):  # before the fit, which may be long
            raise InputError(
                f"{str(loader.path)!r} has changed since the log in {str(store.folder)!r} began, "
                "or other columns of it are read. To apply the log to it as it is now, add ",
                *(Option("rebase", True), "."),
            )
        source, model = loader.load(fingerprint)
        self._check_kind(source, contents)
        if not is_same:
            self._check_scale(source, contents)
        held = contents.held if is_same else contents.held_by(source.events)
        self._learner = Learner(model).after(contents.edits_without(held))
        store.accept_source(fingerprint, source.intake.kind, contents, held)
        self.view = View(source, Served(self._learner.model))

    def start(self) -> None:
        """Whatever was acknowledged is on disk, so neither thread needs to finish at exit."""
        for work in (self._commit_for_ever, self._learn_for_ever):
            threading.Thread(target=work, name=work.__name__, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        self._has_work.set()
        self.store.close()

    def write(self, changes: Sequence[Change]) -> Future[int]:
        """Log some changes. Once they are on disk and in `view`, this tells how many were news."""
        if self.view.n_changes >= MOST_PENDING:
            raise RefusedError(503, f"{MOST_PENDING:,} changes are waiting for the model. Try again shortly.")
        self._writes.put((changes, done := _promise()))
        return done

    def settle(self, only_items: bool = False) -> Future[None]:
        """Done once the model has learned all earlier writes, and the forgotten have left the log."""
        self._waiting.put((only_items, done := _promise()))
        self._has_work.set()
        return done

    def reload(self) -> dict[str, int]:
        """Read the source again, and switch to it once it has learned the log. A failure changes nothing."""
        with self._reloading:
            loader = self.view.source.loader
            source, model = loader.load(loader.fingerprint())
            with self._learning:
                with self._committing:
                    contents, n_commits = self.store.contents(), len(self.view.commits)
                self._check_kind(source, contents)
                if source.fingerprint != self.view.source.fingerprint:
                    self._check_scale(source, contents)
                held = contents.held_by(source.events)
                learner = Learner(model).after(contents.edits_without(held))
                served = Served(learner.model).warmed(None)
                with self._committing:
                    # What came meanwhile was judged by the old source, and the new one may hold it.
                    late = self.store.contents(after=contents.logged[-1].number if contents.logged else 0)
                    held |= late.held_by(source.events)
                    contents = late._replace(logged=contents.logged + late.logged)
                    changes = _replayed(self.view.commits[n_commits:], late.edits_without(held).events)
                    self.store.accept_source(source.fingerprint, source.intake.kind, contents, held)
                    self._learner, self.view = learner, View(source, served).after(changes)
        self._has_work.set()
        return {"applied": len(contents.logged) - len(held), "held": len(held)}

    def _check_kind(self, source: Source, contents: Contents) -> None:
        """Refuse a source that would misread the logged events: a click is not one star."""
        old, new = self.store.fact("kind"), source.intake.kind
        if contents.logged and old != new and (old, new) not in _KINDS_THAT_CARRY_OVER:
            raise InputError(
                f"The log in {str(self.store.folder)!r} holds {old}, but the source now holds {new}. "
                "Name a new folder with ",
                *(Option("log"), "."),
            )

    def _check_scale(self, source: Source, contents: Contents) -> None:
        """Refuse a new source whose stars run on another scale than the logged ones."""
        kind, low, high = source.intake[:3]
        for _, event, *_ in contents.logged if kind == "stars" else ():
            if event.value is not None and not min(low, 0) <= event.value <= usual_top(high):
                raise InputError(
                    f"The log in {str(self.store.folder)!r} holds a rating of {event.value:g}, but the "
                    f"source now runs from {low:g} to {high:g}. Name a new folder with ",
                    *(Option("log"), "."),
                )

    def _commit_for_ever(self) -> None:
        while True:
            group = [self._writes.get(), *_drained(self._writes)]
            try:
                with self._committing:
                    fresh = self.store.append([changes for changes, _ in group], self.view.source.events)
                    self.view = self.view.after(list(chain.from_iterable(fresh)))
            except Exception as error:
                for _, done in group:
                    done.set_exception(error)
            else:
                self._has_work.set()
                for (_, done), changes in zip(group, fresh, strict=True):
                    done.set_result(len(changes))

    def _learn_for_ever(self) -> None:
        _leave_a_core()
        rested_at = 0.0
        while not self._is_stopped:
            self._has_work.clear()
            waiting, started = _drained(self._waiting), time.monotonic()
            is_due = started >= rested_at or not all(only_items for only_items, _ in waiting)
            failure = self._attempt(only_items=not is_due) if is_due or waiting else None
            if is_due:
                rest = _REST_PER_SECOND_OF_WORK * (time.monotonic() - started) * self.is_ready
                shortest = _REST_AFTER_FAILURE if self.trouble else _SHORTEST_REST
                rested_at, self.is_ready = time.monotonic() + min(max(rest, shortest), _LONGEST_REST), True
            for _, done in waiting:
                if failure is None:
                    done.set_result(None)
                else:
                    done.set_exception(failure)
            is_idle = is_due and self.trouble is None
            self._has_work.wait(None if is_idle else max(rested_at - time.monotonic(), 0))

    def _attempt(self, only_items: bool) -> Exception | None:
        """A full disk does not stop the model from learning, nor a failing model the log from forgetting."""
        failure = None
        for step in (partial(self._learn, only_items), self.store.tidy):
            try:
                step()
            except Exception as error:
                failure = error
        trouble = self._learner.trouble if failure is None else str(failure) or repr(failure)
        if trouble and trouble != self.trouble and not self._is_stopped:
            logger.error("error: %s", printable(trouble))
        self.trouble = trouble
        return failure

    def _learn(self, only_items: bool) -> None:
        """Update the model. A change of stock is cheap, so it need not wait for the events' turn."""
        with self._learning:
            seen, taken, left = self.view, list[Change](), list[Change]()
            for change in chain.from_iterable(seen.commits):
                (left if only_items and not isinstance(change, ItemChange) else taken).append(change)
            learner = self._learner.after(Edits.of(taken))
            is_same = self.is_ready and learner.model is seen.served.model
            served = seen.served if is_same else Served(learner.model).warmed(seen.served)
            view = View(seen.source, served).after(left)
            with self._committing:
                self._learner, self.view = learner, view.after(*self.view.commits[len(seen.commits) :])


def _replayed(commits: Sequence[Sequence[Change]], events: Sequence[Event]) -> list[Change]:
    """What some commits did apart from adding events, and then those `events` that are left to add."""
    changes: list[Change] = []
    for change in chain.from_iterable(commits):
        if not isinstance(change, Event):
            changes.append(change)
        elif change.replaces:
            changes.append(Removal(str(change.user), change.item))
    return [*changes, *(event._replace(is_dated=True) for event in events)]  # any may be older than its pair


def _leave_a_core() -> None:
    """On Linux this binds the calling thread alone, and the engine starts a thread for each core left."""
    if hasattr(os, "sched_setaffinity") and len(cores := sorted(os.sched_getaffinity(0))) > 1:
        with suppress(OSError):
            os.sched_setaffinity(0, cores[1:])


def _promise() -> Future[Any]:
    promise: Future[Any] = Future()
    promise.set_running_or_notify_cancel()  # a client that hangs up cannot cancel it
    return promise


def _drained(queue: SimpleQueue[T]) -> list[T]:
    return [queue.get() for _ in range(queue.qsize())]
