"""Which frames belong together. Frames of one drive are too alike to test each other."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_lines

# Without a frames.tsv, a folder's frames count as this many consecutive drives.
ASSUMED_DRIVES = 12
# Random choices of drives to compare: fewer where there are thousands of drives.
MOST_TRIES, MOST_DRAWS = 20_000, 4_000_000


def _key(name: str) -> str:
    """People list a frame by its file's name, and a spreadsheet drops leading zeros."""
    return re.sub(r"^0+|\.(png|jpe?g|txt)$", "", name.strip().lower())


def _listed(table: Path, names: list[str]) -> dict[str, str]:
    rows = csv.DictReader((line for _, line in read_lines(table)), delimiter="\t", restval="")
    rows.fieldnames = [title.strip().lower() for title in rows.fieldnames or ()]
    if not {"name", "drive"} <= set(rows.fieldnames):
        raise InputError(f"{table} lacks a column: start it with name and drive, between tabs.")
    listed = {_key(row["name"]): row["drive"].strip() for row in rows}
    if names and listed.keys().isdisjoint(map(_key, names)) and len(listed) >= len(names):
        raise InputError(f"{table} does not list {names[0]} or its like: name frames as images.")
    return listed


def drives_of(folder: Path, names: list[str]) -> list[str]:
    """Each frame's drive, from the `name` and `drive` columns of frames.tsv above the folder."""
    table = folder.parent / "frames.tsv"
    listed = _listed(table, names) if table.exists() else {}
    owner = folder.resolve().parent.name
    return [
        listed.get(_key(name)) or f"{owner} {i * ASSUMED_DRIVES // len(names)}"
        for i, name in enumerate(names)
    ]


def drives_with_share(counts: Mapping[str, np.ndarray], share: float) -> set[str]:
    """Some of two or more drives, but not all, that hold about this share of each thing counted."""
    drives = sorted(counts)
    table = np.array([counts[drive] for drive in drives])
    shares = (table / np.maximum(table.sum(axis=0), 1))[:, table.any(axis=0)]
    count = min(MOST_TRIES, MOST_DRAWS // len(drives))
    tries = np.random.default_rng(0).random((count, len(drives))) < share
    tries = tries[tries.any(axis=1) & ~tries.all(axis=1)]
    best = tries[np.abs(tries @ shares - share).max(axis=1).argmin()]
    return {drive for drive, chosen in zip(drives, best, strict=True) if chosen}
