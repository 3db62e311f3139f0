"""The whole messages of a bag file whose recorder was killed, or whose copy was cut off.

rosbags refuses such a file. Each class here has the part of its readers' interface that we use.
"""

from __future__ import annotations

import io
import sqlite3
import struct
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor
from rosbags.rosbag2.storage_mcap import McapReader

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# From the MCAP specification.
_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # opcode, length
_CHUNK = struct.Struct("<QQQII")  # start, end, size, checksum, length of the compression's name
_CHUNK_OPCODE, _DATA_END_OPCODE = 0x06, 0x0F
_DECOMPRESSORS: dict[bytes, Any] = {b"zstd": zstd.ZstdDecompressor, b"lz4": LZ4FrameDecompressor}


class Channel(NamedTuple):
    id: int
    topic: str
    msgtype: str
    msgcount: int


class CutMcap:
    """The file's whole records, then those of its last, partial chunk."""

    was_closed = False

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._scanner = McapReader(path)
        self._spans: list[tuple[BinaryIO, int, int]] = []
        self.connections: list[Channel] = []

    def open(self) -> None:
        if self._file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError("not an MCAP file")
        self._file.seek(-len(_MAGIC), io.SEEK_END)
        self.was_closed = self._file.read() == _MAGIC  # Then rosbags refused it for its profile.
        end = _end_of_whole_records(self._file, len(_MAGIC))
        tail = io.BytesIO(_partial_chunk(self._file, end))
        self._spans = [(self._file, len(_MAGIC), end), (tail, 0, _end_of_whole_records(tail, 0))]
        counts: Counter[int] = Counter()
        for scanner in self._scanners():
            scanner.meta_scan()
            counts.update(scanner.statistics.channel_message_counts)
        self.connections = [
            Channel(c.id, c.topic, c.msgtype, counts[c.id]) for c in self._scanner.connections
        ]

    def messages(self, channels: Collection[Channel]) -> Iterator[tuple[Channel, int, bytes]]:
        for scanner in self._scanners():
            yield from scanner.messages_scan(channels)

    def close(self) -> None:
        self._file.close()

    def _scanners(self) -> Iterator[Any]:
        for span in self._spans:
            self._scanner.bio, self._scanner.data_start, self._scanner.data_end = span
            yield self._scanner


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


def _end_of_whole_records(file: BinaryIO, position: int) -> int:
    size = file.seek(0, io.SEEK_END)
    while position + _RECORD.size <= size:
        file.seek(position)
        opcode, length = _RECORD.unpack(file.read(_RECORD.size))
        # After a power cut, a file may end in zeros.
        if opcode in (0, _DATA_END_OPCODE) or position + _RECORD.size + length > size:
            break
        position += _RECORD.size + length
    return position


def _partial_chunk(file: BinaryIO, position: int) -> bytes:
    """As much as remains of the records in the chunk at `position`; nothing if it is no chunk."""
    file.seek(position)
    head = file.read(_RECORD.size + _CHUNK.size)
    if len(head) < _RECORD.size + _CHUNK.size or head[0] != _CHUNK_OPCODE:
        return b""
    _, _, size, _, name_length = _CHUNK.unpack_from(head, _RECORD.size)
    compression = file.read(name_length)
    file.seek(8, io.SEEK_CUR)  # The records' length.
    data = file.read()
    if compression in _DECOMPRESSORS:
        return _DECOMPRESSORS[compression]().decompress(data)[:size]
    return b"" if compression else data
