"""The whole messages of a bag file whose recorder was killed, or whose copy was cut off.

rosbags refuses such a file. Each class here has the part of its readers' interface that we use.
"""

from __future__ import annotations

import io
import sqlite3
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, read_magic

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECOMPRESSORS: dict[str, Any] = {"zstd": zstd.ZstdDecompressor, "lz4": LZ4FrameDecompressor}
_MAX_RECORD_BYTES = 1 << 30  # A longer one is damage.


class Channel(NamedTuple):
    id: int
    topic: str
    msgtype: str
    msgcount: int


class McapStream:
    """An MCAP file read from its start, which needs neither its index nor its end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.was_closed = False
        self.connections: list[Channel] = []

    def open(self) -> None:
        types: dict[int, str] = {}
        channels: dict[int, records.Channel] = {}
        counts: Counter[int] = Counter()
        for record in self._records():
            if isinstance(record, records.Schema):
                types[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = record
            elif isinstance(record, records.Message):
                counts[record.channel_id] += 1
            self.was_closed = isinstance(record, records.Footer)
        self.connections = [
            Channel(c.id, c.topic, types.get(c.schema_id, ""), counts[c.id])
            for c in channels.values()
        ]

    def messages(self, channels: Collection[Channel]) -> Iterator[tuple[Channel, int, bytes]]:
        wanted = {channel.id: channel for channel in channels}
        for record in self._records():
            if isinstance(record, records.Message) and record.channel_id in wanted:
                yield wanted[record.channel_id], record.log_time, record.data

    def close(self) -> None:
        """The file is open only while it is read."""

    def _records(self) -> Iterator[records.McapRecord]:
        with self._path.open("rb") as file:
            read_magic(ReadDataStream(file))
            end = file.tell()
            with suppress(Exception):  # At the cut, each decoder raises an error of its own.
                for record in _stream(file):
                    end = file.tell()
                    yield from _unpacked(record) if isinstance(record, records.Chunk) else [record]
                return
            # The reader drops a chunk that is cut, which holds a second of a compressed camera.
            file.seek(end)
            with suppress(Exception):
                stream = ReadDataStream(file)
                opcode, _length = stream.read1(), stream.read8()
                if opcode == Opcode.CHUNK:
                    yield from _unpacked(records.Chunk.read(stream))


class CutSqlite:
    """The rows up to the first missing page, with those still in a write-ahead log."""

    was_closed = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = sqlite3.connect(
            f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False
        )
        self._last_row = 0
        self.connections: list[Channel] = []

    def open(self) -> None:
        # With this, SQLite accepts a file that is shorter than its header says. It stays read-only.
        self._database.execute("PRAGMA writable_schema = ON")
        topics = self._database.execute("SELECT id, name, type FROM topics").fetchall()
        counts: Counter[int] = Counter()
        before_last_large, page = None, _page_bytes(self._path)
        with suppress(sqlite3.DatabaseError):
            for row, topic, _, data in self._rows(sys.maxsize):
                if len(data) > page // 2:
                    before_last_large = (row - 1, counts.copy()) if data.endswith(b"\0") else None
                self._last_row = row
                counts[topic] += 1
        # A large message has pages of its own, and SQLite fills a partial page up with zeros.
        if before_last_large and self._path.stat().st_size % page:
            self._last_row, counts = before_last_large
        self.connections = [Channel(row, name, kind, counts[row]) for row, name, kind in topics]

    def messages(self, channels: Collection[Channel]) -> Iterator[tuple[Channel, int, bytes]]:
        wanted = {channel.id: channel for channel in channels}
        for _, topic, time_ns, data in self._rows(self._last_row):
            if topic in wanted:
                yield wanted[topic], time_ns, data

    def close(self) -> None:
        self._database.close()

    def _rows(self, last: int) -> Iterator[tuple[int, int, int, bytes]]:
        """One query a row: a cursor reads ahead, and would lose the row before the cut."""
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        )
        done = 0
        while done < last and (row := self._database.execute(query, (done,)).fetchone()):
            if not done < row[0] <= last:
                return
            done = row[0]
            yield row


def is_unfinished_sqlite(path: Path) -> bool:
    """Whether it ends within a page or has a write-ahead log. rosbags would notice neither."""
    log = path.with_name(f"{path.name}-wal")
    return bool(path.stat().st_size % _page_bytes(path) or (log.exists() and log.stat().st_size))


def _page_bytes(path: Path) -> int:
    """From an SQLite file's header, where 1 stands for 65536."""
    with path.open("rb") as file:
        stated = int.from_bytes(file.read(18)[16:], "big")
    return stated if stated > 1 else 1 << 16


def _stream(file: BinaryIO) -> Iterator[records.McapRecord]:
    reader = StreamReader(
        file, skip_magic=True, emit_chunks=True, record_size_limit=_MAX_RECORD_BYTES
    )
    return reader.records


def _unpacked(chunk: records.Chunk) -> Iterator[records.McapRecord]:
    """A chunk's whole records."""
    data = chunk.data
    if chunk.compression:
        data = _DECOMPRESSORS[chunk.compression]().decompress(data, _MAX_RECORD_BYTES)
    with suppress(EndOfFile):
        yield from _stream(io.BytesIO(data))
