"""A bag's files as one stream of raw messages.

The files are read one by one, without metadata.yaml, which a killed recorder never writes.
"""

from __future__ import annotations

import logging
import re
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from natsort import natsorted
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_text
from context_proposals.io.bag.salvage import CutSqlite, McapStream, is_unfinished_sqlite, zstd

_READERS: dict[str, tuple[Any, Any]] = {
    ".mcap": (McapReader, McapStream),
    # rosbags puts the path into a URI as it is.
    ".db3": (lambda path: Sqlite3Reader(Path(quote(str(path.absolute())))), CutSqlite),
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # A serialised message starts with a zero instead.
_BLOCK_BYTES = 1 << 17  # zstd's own largest block, so a cut loses no more than it must.
_log = logging.getLogger(__name__)


class Storage:
    """Open bag files. They close, and unpacked copies go, when this object does.

    Attributes:
        types: the message type of each topic that has messages.
        counts: how many each has.
    """

    def __init__(self, path: Path, files: list[Path]) -> None:
        self.path = path
        self._exits = ExitStack()
        weakref.finalize(self, self._exits.close)
        files = natsorted(files, key=lambda file: file.name)
        self._readers = [reader for file in files if (reader := self._open(file, len(files) == 1))]
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for channel in (c for reader in self._readers for c in reader.connections if c.msgcount):
            self.types[channel.topic] = channel.msgtype
            self.counts[channel.topic] += channel.msgcount
        if (path / "metadata.yaml").is_file():
            listed = set(
                re.findall(r"([^\s/\"']+\.(?:mcap|db3))", read_text(path / "metadata.yaml"))
            )
            if len(listed) > len(files):
                _log.warning("%s lacks files that its metadata.yaml lists: reading the rest.", path)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """(topic, time of recording in nanoseconds, serialised message), in that time's order."""
        for reader in self._readers:
            channels = [channel for channel in reader.connections if channel.topic in topics]
            try:
                for channel, time_ns, data in reader.messages(channels) if channels else ():
                    packed = data.startswith(_ZSTD_MAGIC)
                    yield channel.topic, time_ns, zstd.decompress(data) if packed else data
            except Exception as error:  # rosbags lets each of its decoders' own errors through.
                _log.warning(
                    "%s is damaged (%s): skipping the rest of that file.", self.path, error
                )

    def _open(self, file: Path, alone: bool) -> Any:
        source = self._unpacked(file) if file.suffix == ".zstd" else file
        whole, cut = _READERS[source.suffix]
        if not (source.suffix == ".db3" and is_unfinished_sqlite(source)):
            with suppress(Exception):
                reader = whole(source)
                reader.open()
                self._exits.callback(reader.close)
                # rosbags finds nothing, or fails, in a file without message indexes.
                if whole is not McapReader or any(c.channel_count for c in reader.chunks):
                    return reader
        try:
            reader = cut(source)
            self._exits.callback(reader.close)
            reader.open()
        except Exception as error:
            if alone:
                raise InputError(
                    f"{file} cannot be read as a bag ({error}): copy or record it again."
                ) from None
            _log.warning("%s cannot be read (%s): skipping it.", file, error)
            return None
        if not reader.was_closed:
            _log.warning("%s is cut off or was not closed: reading its whole frames.", file)
        return reader

    def _unpacked(self, file: Path) -> Path:
        """A temporary copy of a file that was compressed whole, as readers must seek."""
        copy = Path(self._exits.enter_context(TemporaryDirectory()), file.stem)
        with (
            zstd.open(file) as packed,
            copy.open("wb") as plain,
            suppress(EOFError, zstd.ZstdError),
        ):
            while block := packed.read1(_BLOCK_BYTES):
                plain.write(block)
        return copy
