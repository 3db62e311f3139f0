"""Writes bags that `ros2 bag play` and Foxglove open."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame
from context_proposals.io.bag.definitions import BUILDER, typestore

_VERSION: Final = 8  # Version 9 writes QoS in a form that Humble cannot read.
_HISTORY = 10
_BAG_SUFFIXES = {".mcap", ".db3", ".db3-wal", ".db3-shm", ".zstd"}


class BagWriter:
    """Adds each topic at its first message."""

    builder = BUILDER

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, stamp_ns: int, message: Any, latched: bool = False) -> None:
        """A latched topic reaches late subscribers, and only its first message is written."""
        if latched and topic in self._connections:
            return
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=[_qos(latched)]
            )
        data = typestore().serialize_cdr(message, kind)
        self._writer.write(self._connections[topic], max(stamp_ns, 0), data)

    def write_all(self, stamp_ns: int, messages: Mapping[str, Callable[[], Any]]) -> None:
        """`messages` builds each, by its topic's relative name."""
        for topic, build in messages.items():
            self.write(f"/{topic}", stamp_ns, build())

    def write_frame(self, frame: Frame, camera_height: float = 0.0) -> None:
        """The frame on the nodes' input topics, with the camera's place above base_link."""
        header = BUILDER.header(frame.stamp_ns, frame.frame_id)
        self.write("/tf_static", frame.stamp_ns, BUILDER.transforms(header, camera_height), True)
        for topic, message in BUILDER.frame(header, frame).items():
            self.write(f"/{topic}", frame.stamp_ns, message)


@contextmanager
def writing_bag(path: Path, storage: str = "mcap", overwrite: bool = False) -> Iterator[BagWriter]:
    """A bag folder in "mcap" or "sqlite3" storage, which appears when the block ends."""
    if path.is_file() or (path.is_dir() and not all(map(_is_of_a_bag, path.iterdir()))):
        raise InputError(f"{path} exists and is not a bag's folder: name a new folder.")
    if storage == "sqlite3" and set(str(path.resolve())) & set("?#%"):
        # rosbags puts the path into a URI as it is, and would write to another file.
        raise InputError(f"An SQLite bag's path cannot hold ?, # or %: rename {path}, or use mcap.")
    with atomic_write(path, overwrite) as draft:
        writer = Writer(draft, version=_VERSION, storage_plugin=StoragePlugin[storage.upper()])
        if storage == "mcap":
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            yield BagWriter(writer)


def _is_of_a_bag(path: Path) -> bool:
    return path.name == "metadata.yaml" or path.suffix in _BAG_SUFFIXES


def _qos(latched: bool) -> Qos:
    unset = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=1 if latched else _HISTORY,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE,
        deadline=unset,
        lifespan=unset,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )
