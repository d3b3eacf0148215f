"""A rosbag2 SQLite file, with its write-ahead log if it has one."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from surprise_monitor.recordings.bags.db3_salvage import salvage
from surprise_monitor.recordings.bags.storage import Message, Storage, TopicInfo

BATCH = 256  # rows; few enough that camera images fit in memory
_SOUND = "typeof(timestamp) = 'integer' AND typeof(data) = 'blob'"


class Db3File(Storage):
    def __init__(self, path: Path, readable: Callable[[], Path]) -> None:
        super().__init__(path, readable)
        self._salvaged: TemporaryDirectory[str] | None = None
        self._names: dict[int, str] = {}
        with closing(self._connect()) as database:
            database.execute("PRAGMA writable_schema = ON")  # opens a file that is cut short
            for number, name, type_name in database.execute("SELECT id, name, type FROM topics"):
                self._names[number], self.topics[str(name)] = str(name), TopicInfo(str(type_name))
            with suppress(sqlite3.DatabaseError):  # Humble stores no definitions
                self._read_definitions(database)
        try:
            self._count()
        except sqlite3.DatabaseError:
            self._salvaged = TemporaryDirectory(prefix="surprise_monitor-")
            salvage(readable(), Path(self._salvaged.name) / "rows.db3")
            self.damage["is cut short or damaged"] = None
            self._count()

    def _connect(self) -> sqlite3.Connection:
        path = Path(self._salvaged.name) / "rows.db3" if self._salvaged else self._readable()
        # Only a copy may be opened for writing, which is how SQLite takes in a log.
        options = "?immutable=1" if path == self.path else ""
        return sqlite3.connect(path.absolute().as_uri() + options, uri=True)

    def _read_definitions(self, database: sqlite3.Connection) -> None:
        query = "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
        for type_name, encoding, definition in database.execute(query):
            for info in self.topics.values():
                if info.type_name == type_name:
                    info.encoding, info.definition = str(encoding), str(definition)

    def _count(self) -> None:
        with closing(self._connect()) as database:
            database.execute("SELECT count(*) FROM messages").fetchall()  # walks the index
            query = (
                "SELECT topic_id, count(*), min(timestamp), max(timestamp) "
                f"FROM messages WHERE {_SOUND} GROUP BY 1"
            )
            for number, count, first, last in database.execute(query).fetchall():
                if number in self._names:
                    self.topics[self._names[number]].count += count
                    self.start, self.end = min(self.start, first), max(self.end, last)

    def batches(self, topics: Collection[str]) -> Iterator[list[Message]]:
        names = self._names
        wanted = [number for number, name in names.items() if name in topics]
        with closing(self._connect()) as database:
            rows = database.execute(
                "SELECT timestamp, topic_id, data FROM messages "
                f"WHERE {_SOUND} "
                f"AND topic_id IN ({','.join('?' * len(wanted))}) ORDER BY timestamp",
                wanted,
            )
            while batch := rows.fetchmany(BATCH):
                yield [(time, names[number], data) for time, number, data in batch]
