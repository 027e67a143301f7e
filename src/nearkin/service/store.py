"""The folder that makes writes durable: a SQLite log of recent events, and a snapshot of older ones.

The snapshot holds the net edits and no model, so it fits any recommender and any later source.
Replaying events that it already holds changes nothing, which makes a crash at any step harmless.
"""

import copy
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path

import xxhash

from nearkin.core.errors import InputError, NearkinError
from nearkin.service.edits import Edits, Event, digest
from nearkin.storage.atomic import flush_folder
from nearkin.storage.model_file import read_model, write_model

LOG, SNAPSHOT = "log.sqlite", "snapshot"
VERSION = 1
"""Of the folder's format. The log keeps it as its `user_version`."""

# The exclusive lock keeps a second server out, and ends with the process however that dies.
# It is set before the first access, so WAL needs no shared memory. VACUUM's copy stays off the disk.
_OPENING = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
BEGIN EXCLUSIVE;
COMMIT;
"""
# AUTOINCREMENT never reuses a number, so a fold cannot trim an event that it has not read.
_TABLES = f"""
BEGIN;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, item TEXT, rating REAL, time REAL
);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_INSERT = "INSERT INTO events (user, item, rating, time) VALUES (?, ?, ?, ?)"
_ERASE = "DELETE FROM events WHERE user = ? AND item IS NOT NULL"  # an id may spell another's digest


class StorageError(NearkinError):
    """The log or the snapshot cannot be used."""


class Store:
    def __init__(self, folder: Path, fold_every: int) -> None:
        self.folder, self._fold_every = folder, fold_every
        self._lock, self._unfolded = threading.Lock(), 0
        self._must_scrub = True  # the last run may have died while it was forgetting someone
        with self._guarded(), ExitStack() as on_failure:
            folder.mkdir(mode=0o700, exist_ok=True)
            flush_folder(folder.parent)
            self._log = sqlite3.connect(folder / LOG, timeout=0, check_same_thread=False)
            on_failure.callback(self._log.close)
            self._facts = _opened(self._log, folder)
            for unfinished in folder.glob(f".{'[0-9a-f]' * 12}.{SNAPSHOT}"):
                unfinished.unlink()
            has_snapshot = (folder / SNAPSHOT).exists() or "folded" in self._facts
            self._saved = _read(folder / SNAPSHOT) if has_snapshot else Edits.of([])
            on_failure.pop_all()

    def check_source(self, source: Path, fingerprint: str, rebase: bool) -> None:
        if not rebase and self._facts.get("source") != fingerprint and not self.edits().is_empty:
            raise InputError(
                f"{str(source)!r} has changed since the log in {str(self.folder)!r} began, "
                "or other columns of it are read. "
                "Add --rebase to apply the logged ratings and removals to it as it is now."
            )

    def check_kind(self, kind: str) -> None:
        """A logged click is a 1, which must never be read as one star."""
        if (logged := self._facts.get("kind", kind)) != kind and self.edits().added.n_ratings:
            raise InputError(
                f"The log in {str(self.folder)!r} holds {logged}, but the source now holds {kind}. "
                "Name a new folder with --log."
            )

    def accept_source(self, fingerprint: str, kind: str) -> None:
        """Only news is written, so that a server can start on a full disk."""
        news = {"source": fingerprint, "kind": kind}.items() - self._facts.items()
        with self._guarded(), self._log:
            self._log.executemany("REPLACE INTO facts VALUES (?, ?)", news)

    def edits(self) -> Edits:
        """All that was ever written."""
        return self._saved.then(self._logged()[0])

    def mentions(self, user: str) -> bool:
        """Whether any byte of this user may be left."""
        with self._guarded():
            found = self._log.execute("SELECT 1 FROM events WHERE user IN (?, ?)", [user, digest(user)])
            forgotten, removed, added = self._saved
            is_half_gone = self._must_scrub and digest(user) in forgotten
            return bool(found.fetchall()) or is_half_gone or user in added or user in removed

    def append(self, events: Sequence[Event]) -> None:
        """All of them are on disk when this returns."""
        with self._guarded(), self._log:
            for forgets, run in groupby(events, lambda event: event.item is None):
                rows = list(run)
                if forgets:
                    self._log.executemany(_ERASE, [row[:1] for row in rows])
                    rows, self._must_scrub = [Event(digest(row.user)) for row in rows], True
                self._log.executemany(_INSERT, rows)
            self._unfolded += len(events)

    @property
    def is_due(self) -> bool:
        return self._must_scrub or self._unfolded >= self._fold_every

    def fold(self) -> None:
        """Move the log into the snapshot, and leave no byte of it behind. One thread at a time calls this."""
        logged, last = self._logged()
        if last:
            edits = self._saved.then(logged)
            _write(self.folder / SNAPSHOT, edits)
            self._saved = edits
        with self._guarded():
            if last:
                with self._log:
                    self._log.execute("DELETE FROM events WHERE number <= ?", [last])
                    self._log.execute("REPLACE INTO facts VALUES ('folded', 'yes')")
            self._log.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
            [(self._unfolded, with_items)] = self._log.execute("SELECT count(*), count(item) FROM events")
            self._must_scrub = with_items < self._unfolded

    def close(self) -> None:
        with self._guarded():
            self._log.close()

    def _logged(self) -> tuple[Edits, int]:
        """A forgotten user's earlier events are deleted at once, so all that remain follow the forgetting."""
        with self._guarded():
            rows = self._log.execute("SELECT * FROM events ORDER BY number").fetchall()
        events = (Event(*row[1:]) for row in rows if row[2] is not None)
        return Edits.of(events, (row[1] for row in rows if row[2] is None)), rows[-1][0] if rows else 0

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            place = repr(str(self.folder))
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise StorageError(f"Another server is using the log in {place}. Stop it first.") from error
            cause = getattr(error, "strerror", None) or error
            raise StorageError(f"Cannot use the log in {place}: {cause}.") from error


def _opened(log: sqlite3.Connection, folder: Path) -> dict[str, str]:
    """Take the lock, make the tables of a new log, and give its facts."""
    log.executescript(_OPENING)
    [(version,)] = log.execute("PRAGMA user_version")
    if version > VERSION:
        raise StorageError(
            f"The log in {str(folder)!r} has format {version}, newer than {VERSION}: upgrade nearkin."
        )
    if version == 0:
        log.executescript(_TABLES)
    return dict(log.execute("SELECT name, value FROM facts"))


def _read(path: Path) -> Edits:
    """As a copy: a mapping would keep the file, and forgotten users in it, on disk after it is replaced."""
    tree = copy.deepcopy(read_model(path))
    return Edits(frozenset(tree["forgotten"]), tree["removed"], tree["added"])


def _write(path: Path, edits: Edits) -> None:
    try:
        write_model(path, {**edits._asdict(), "forgotten": sorted(edits.forgotten)})
    except InputError as error:
        raise StorageError(str(error)) from error


def folder_beside(source: Path) -> Path:
    """Links are followed, so that one file has one log by whatever name it is served."""
    return Path(os.path.realpath(source) + ".live")


def fingerprint_of(source: Path, reading: str) -> str:
    """Of a file, or of a folder's parts. `reading` spells the options that say who is who in it."""
    parts = sorted(source.rglob("[!._]*")) if source.is_dir() else [source]
    if not (parts := [part for part in parts if part.is_file()]):
        raise InputError(f"Cannot serve {str(source)!r}: it is not a file.")
    checksum = xxhash.xxh3_128(reading.encode(errors="replace"))
    for part in parts:
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                checksum.update(block)
    return checksum.hexdigest()
