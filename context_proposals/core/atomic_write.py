"""Outputs that appear whole or not at all, and replace nothing unasked."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from context_proposals.core.errors import InputError

SCRATCH_PREFIX = ".partial-"


def refuse_to_replace(path: Path) -> None:
    """An empty folder holds nothing to lose."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists: choose another place, or pass --overwrite.")


@contextmanager
def exclusive_folder(path: Path) -> Iterator[None]:
    """Make the folder, and refuse it to other runs. A killed run leaves no lock behind."""
    path.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {path}: choose another --out.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder on the outputs' own file system, from which a rename is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as folder:
        yield Path(folder)


@contextmanager
def atomic_write(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Where to write a file or a folder that becomes `path` if the block ends without error."""
    if not overwrite:
        refuse_to_replace(path)
    path = path.resolve()
    with scratch_folder(path.parent) as scratch:
        yield scratch / path.name
        if not overwrite:
            refuse_to_replace(path)
        if path.is_dir() and (scratch / path.name).is_dir():
            path.rename(scratch / f"{path.name}.old")  # It goes with the scratch folder.
        (scratch / path.name).replace(path)
