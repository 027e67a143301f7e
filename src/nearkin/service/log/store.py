"""The durable log: the net effect of all that was written. It holds no model, so it fits any source."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from nearkin.service.log import tables
from nearkin.service.log.edits import Change, Edits, Event, Forgetting, ItemChange, Removal, digest
from nearkin.service.log.source_events import Mark, SourceEvents
from nearkin.service.log.tables import LOG, StorageError
from nearkin.storage.atomic import flush_folder

KEPT_SECONDS = 7 * 86_400
"""How long a key is known, and how long an event stays after a source was found to hold it."""

_LAST_LIKE = """SELECT value, time, since, amount, total FROM events
WHERE user IS :user AND item = :item {} AND kind IS :kind AND held IS NULL AND amount IS NOT NULL
ORDER BY number DESC LIMIT 100"""
_ALL_LIKE = "SELECT value FROM events WHERE user IS :user AND item = :item AND kind IS :kind AND {}"
_IS_SKIPPED = """SELECT 1 FROM removed WHERE user = ? AND item = ?
UNION ALL SELECT 1 FROM forgotten WHERE digest = ?"""
_INSERT = """INSERT INTO events (user, item, value, time, basket, kind, since, amount, total, held)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""


class Logged(NamedTuple):
    """An event in the log."""

    number: int
    event: Event
    mark: Mark | None
    """None where the source's events of this pair do not count, so that no source can hold it."""
    is_held: bool


class Contents(NamedTuple):
    """All that the log holds."""

    edits: Edits
    """Without events, since it depends on the source which of them apply."""
    logged: list[Logged]

    @property
    def is_empty(self) -> bool:
        return self.edits.is_empty and not self.logged

    @property
    def held(self) -> set[int]:
        """The numbers of the events that the last source holds."""
        return {one.number for one in self.logged if one.is_held and one.mark}

    def held_by(self, source: SourceEvents) -> set[int]:
        """The numbers of the events that another source holds."""
        return source.held_among({number: (event, mark) for number, event, mark, _ in self.logged if mark})

    def edits_without(self, held: set[int]) -> Edits:
        """What is left to apply."""
        return self.edits._replace(events=[one.event for one in self.logged if one.number not in held])


class Store:
    """An open log. Any thread may call it."""

    def __init__(self, folder: Path, tidy_every: int) -> None:
        self.folder, self._tidy_every = folder, tidy_every
        self._lock, self._untidy = threading.Lock(), tidy_every
        with self._guarded(), ExitStack() as on_failure:
            folder.mkdir(mode=0o700, exist_ok=True)
            flush_folder(folder.parent)
            self._log = sqlite3.connect(folder / LOG, timeout=0, check_same_thread=False)
            on_failure.callback(self._log.close)
            tables.prepare(self._log, folder)
            on_failure.pop_all()

    def fact(self, name: str) -> str | None:
        """What was noted about the last source: its checksum as "source", or its "kind"."""
        with self._guarded():
            return dict[str, str](self._log.execute("SELECT name, value FROM facts")).get(name)

    def contents(self, after: int = 0) -> Contents:
        """Read the log, without the events up to the number `after`."""
        with self._guarded():
            rows = self._log.execute("SELECT * FROM events WHERE number > ? ORDER BY 1", [after]).fetchall()
            forgotten, removed, items = (
                self._log.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall()
                for table in ("forgotten", "removed", "items")
            )
        digests, pairs = frozenset(row[0] for row in forgotten), set(removed)
        skipped = {user for user in {row[1] for row in rows} if digests and user and digest(user) in digests}
        logged = []
        for number, *fields, since, amount, total, held in rows:
            event = Event(*fields)
            may_be_held = amount is not None and event.user not in skipped and event[:2] not in pairs
            mark = Mark(since, amount, total) if may_be_held else None
            logged.append(Logged(number, event, mark, bool(held)))
        cells = {item: json.loads(cells) for item, cells in items}
        return Contents(Edits(digests, [Removal(*row) for row in removed], (), cells), logged)

    def accept_source(self, fingerprint: str, kind: str, contents: Contents, held: set[int]) -> None:
        """Note a source, and which events it holds. Only news is written, so a full disk is no obstacle."""
        facts = [one for one in (("source", fingerprint), ("kind", kind)) if self.fact(one[0]) != one[1]]
        changed = [one for one in contents.logged if one.is_held != (one.number in held)]
        with self._guarded(), self._log:
            self._log.executemany("REPLACE INTO facts VALUES (?, ?)", facts)
            self._log.executemany(
                "UPDATE events SET held = ? WHERE number = ?",
                [(None if one.is_held else time.time(), one.number) for one in changed],
            )

    def append(self, writes: Sequence[Sequence[Change]], source: SourceEvents) -> list[list[Change]]:
        """Commit some writes together. Gives the changes of each that are news."""
        with self._guarded(), self._log:
            fresh = [[change for change in write if self._applied(change, source)] for write in writes]
            self._untidy += sum(map(len, fresh))
        return fresh

    def mentions(self, user: str) -> bool:
        """Whether any byte of this user may be left."""
        query = """SELECT 1 FROM events WHERE user = ?1 UNION ALL SELECT 1 FROM removed WHERE user = ?1
        UNION ALL SELECT 1 FROM forgotten, facts WHERE digest = ?2 AND name = 'unscrubbed' LIMIT 1"""
        with self._guarded():
            return bool(self._log.execute(query, [user, digest(user)]).fetchall())

    def tidy(self) -> None:
        """Drop what has expired, if that is due. After a forgetting, rewrite the files without its traces."""
        if self._untidy >= self._tidy_every:
            with self._guarded(), self._log:
                self._log.execute("DELETE FROM keys WHERE time < ?", [time.time() - KEPT_SECONDS])
                self._log.execute("DELETE FROM events WHERE held < ?", [time.time() - KEPT_SECONDS])
                self._untidy = 0
        if self.fact("unscrubbed"):
            with self._guarded():
                self._log.executescript(
                    "VACUUM; PRAGMA wal_checkpoint(TRUNCATE); DELETE FROM facts WHERE name = 'unscrubbed';"
                )

    def close(self) -> None:
        with self._guarded():
            self._log.close()

    def _applied(self, change: Change, source: SourceEvents) -> bool:
        """Write one change, and tell whether it is news: no retry, and not in the source already."""
        if isinstance(change, Forgetting):
            tables.forget(self._log, change.user)
        elif isinstance(change, Removal):
            tables.remove(self._log, *change)
        elif isinstance(change, ItemChange):
            self._change_item(change)
        elif change.key is not None and not self._is_new(change.key):
            return False
        elif change.replaces:
            tables.remove(self._log, change.user, change.item)
            self._log.execute(_INSERT, [*change[:6], None, None, None, None])
        elif (mark := self._mark_if_exported(change, source)) is not None:
            self._log.execute(_INSERT, [*change[:6], *mark, time.time()])
            return False
        else:
            query = _LAST_LIKE.format("AND basket = :basket" * source.goes_by_basket(change))
            rows = self._log.execute(query, change._asdict())
            earlier = ((change._replace(value=row[0], time=row[1]), Mark(*row[2:])) for row in rows)
            mark = source.mark_for(change, earlier)
            rows.close()
            self._log.execute(_INSERT, [*change[:6], *mark, None])
        return True

    def _mark_if_exported(self, event: Event, source: SourceEvents) -> Mark | None:
        def logged() -> Iterator[Event]:  # lazy, since few events get that far
            query = _ALL_LIKE.format("basket = :basket" if source.goes_by_basket(event) else "time = :time")
            for (value,) in self._log.execute(query, event._asdict()).fetchall():
                yield event._replace(value=value)

        if (mark := source.mark_if_exported(event, logged())) is None:
            return None
        is_skipped = self._log.execute(
            _IS_SKIPPED, [*event[:2], event.user and digest(event.user)]
        ).fetchall()
        return None if is_skipped else mark

    def _is_new(self, key: str) -> bool:
        return bool(
            self._log.execute("INSERT OR IGNORE INTO keys VALUES (?, ?)", [key, time.time()]).rowcount
        )

    def _change_item(self, change: ItemChange) -> None:
        known = self._log.execute("SELECT cells FROM items WHERE item = ?", [change.item]).fetchone()
        cells = json.dumps({**(json.loads(known[0]) if known else {}), **change.cells})
        self._log.execute("REPLACE INTO items VALUES (?, ?)", [change.item, cells])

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
