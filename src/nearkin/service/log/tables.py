"""The log's SQLite tables, and the way into them from format 1. See "Storage format" in docs/serving.md."""

import sqlite3
from pathlib import Path

from nearkin.core.errors import NearkinError
from nearkin.service.log.edits import digest
from nearkin.storage.model_file import read_model

LOG = "log.sqlite"
VERSION = 2
"""Of the folder's format. The log keeps it as its `user_version`."""

_SNAPSHOT = "snapshot"  # of format 1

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
# AUTOINCREMENT never gives a number twice, so a reload cannot mark an event that it has not seen.
_TABLES = """
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, item TEXT NOT NULL, value REAL, time REAL NOT NULL,
    basket TEXT, kind TEXT, since REAL, amount REAL, total REAL, held REAL
);
CREATE INDEX by_pair ON events (user, item);
CREATE INDEX by_basket ON events (user, item, basket) WHERE basket IS NOT NULL;
CREATE TABLE removed (user TEXT, item TEXT, PRIMARY KEY (user, item)) WITHOUT ROWID;
CREATE TABLE forgotten (digest TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE items (item TEXT PRIMARY KEY, cells TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE keys (digest TEXT PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)
"""


class StorageError(NearkinError):
    """The log cannot be used."""


def prepare(log: sqlite3.Connection, folder: Path) -> None:
    """Lock a log, and bring it to this format in one transaction."""
    log.executescript(_OPENING)
    [(version,)] = log.execute("PRAGMA user_version")
    if version > VERSION:
        raise StorageError(
            f"The log in {str(folder)!r} has format {version}, newer than {VERSION}: upgrade nearkin."
        )
    if version < VERSION:
        with log:
            log.execute("BEGIN")
            if version == 1:
                log.execute("ALTER TABLE events RENAME TO old_events")
            for statement in _TABLES.split(";"):
                log.execute(statement)
            if version == 1:
                _migrate(log, folder / _SNAPSHOT)
            log.execute(f"PRAGMA user_version = {VERSION}")
    for leftover in (*folder.glob(_SNAPSHOT), *folder.glob(f".{'[0-9a-f]' * 12}.{_SNAPSHOT}")):
        leftover.unlink()


def forget(log: sqlite3.Connection, user: str) -> None:
    """Delete a user's rows, and note the digest by which the source's rows are skipped."""
    log.execute("DELETE FROM events WHERE user = ?", [user])
    log.execute("DELETE FROM removed WHERE user = ?", [user])
    log.execute("REPLACE INTO forgotten VALUES (?)", [digest(user)])
    log.execute("REPLACE INTO facts VALUES ('unscrubbed', 'yes')")


def remove(log: sqlite3.Connection, user: str | None, item: str) -> None:
    """Delete a pair's events, and note that those of the source are skipped."""
    log.execute("DELETE FROM events WHERE user = ? AND item = ?", [user, item])
    log.execute("REPLACE INTO removed VALUES (?, ?)", [user, item])


def _migrate(log: sqlite3.Connection, snapshot: Path) -> None:
    """Move format 1's snapshot and events into the new tables.

    There a rating replaced its pair's value, whatever the kind of data. Here that is a removal and an event.
    """
    logged = log.execute("SELECT user, item, rating, time FROM old_events ORDER BY number").fetchall()
    just_forgotten = {user for user, item, *_ in logged if item is None}
    forgotten, rows = set(just_forgotten), []
    if snapshot.exists() or log.execute("SELECT 1 FROM facts WHERE name = 'folded'").fetchall():
        tree = read_model(snapshot)
        forgotten |= set(tree["forgotten"])
        for name in ("removed", "added"):
            for row in tree[name].to_arrow().to_pylist():
                if digest(user := str(row["user"])) not in just_forgotten:
                    rating = row.get("rating") if name == "added" else None
                    rows.append((user, str(row["item"]), rating, row.get("time")))
    log.executemany("INSERT INTO forgotten VALUES (?)", zip(forgotten))
    for user, item, rating, time in (*rows, *logged):
        if item is not None:
            remove(log, user, item)
        if rating is not None:
            insert = "INSERT INTO events (user, item, value, time) VALUES (?, ?, ?, coalesce(?, 0))"
            log.execute(insert, [user, item, rating, time])
    log.execute("DROP TABLE old_events")
    log.execute("DELETE FROM facts WHERE name = 'folded'")
    log.execute("REPLACE INTO facts VALUES ('unscrubbed', 'yes')")
