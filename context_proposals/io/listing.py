"""A folder's files, by the frames that they are named after."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from natsort import natsorted, ns

from context_proposals.core.errors import InputError


def visible_files(folder: Path) -> list[Path]:
    """In natural order, without hidden files such as macOS's ._ copies. None without the folder."""
    files = [path for path in folder.glob("[!.]*") if not path.is_dir()]
    return natsorted(sorted(files), key=lambda path: path.stem, alg=ns.IGNORECASE)


def files_by_stem(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in visible_files(folder):
        if path.suffix.lower() in suffixes:
            if path.stem in files:
                raise InputError(f"{path} and {files[path.stem].name} name one frame: remove one.")
            files[path.stem] = path
    return files


def a_few(names: Sequence[str], most: int = 3) -> str:
    """For a message: "a, b, c and 7 more"."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
