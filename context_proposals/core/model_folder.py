"""A trained model on disk: ONNX and NumPy files, and a manifest with their checksums."""

from __future__ import annotations

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_text

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "models"
MANIFEST = "manifest.json"
_REMEDY = "copy the model folder again, or leave the model setting empty for the shipped one"


class ModelFolder:
    """A model's files, each checked against the manifest as it is read.

    Attributes:
        names: the files. card: the model's data, terms and scores.
    """

    def __init__(self, path: str | os.PathLike[str] = "") -> None:
        self.path = Path(path).expanduser() if path else SHIPPED
        file = self.path / MANIFEST
        if not file.is_file():
            raise InputError(f"{self.path} is not a model, as it has no {MANIFEST}: {_REMEDY}.")
        text = read_text(file)
        try:
            manifest = json.loads(text)
            newer = manifest["format"] > FORMAT
            if not newer:
                self._checksums, self.card = dict(manifest["files"]), dict(manifest["card"])
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{file} is damaged: {_REMEDY}.") from None
        if newer:
            raise InputError(
                f"{self.path} has model format {manifest['format']}, and this release reads up to "
                f"{FORMAT}: upgrade context_proposals."
            )
        self.names = list(self._checksums)

    def read(self, name: str) -> bytes:
        file = self.path / name
        if name not in self._checksums:
            raise InputError(f"{self.path} was trained without {name}: train it, or change model.")
        try:
            data = file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {file} ({error.strerror}): {_REMEDY}.") from None
        if hashlib.sha256(data).hexdigest() != self._checksums[name]:
            raise InputError(f"{file} is damaged (its checksum differs): {_REMEDY}.")
        return data

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return unpacked(self.read(name))


def packed(arrays: Mapping[str, Any]) -> bytes:
    """The arrays as an .npz file."""
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def unpacked(data: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists: name a new folder for the model.")


def write_model(path: Path, files: Mapping[str, bytes], card: Mapping[str, Any]) -> None:
    """Write a new model folder, whole or not at all."""
    refuse_existing(path)
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}
    manifest = json.dumps({"format": FORMAT, "card": card, "files": checksums}, indent=2) + "\n"
    with atomic_write(path) as folder:
        folder.mkdir()
        for name, data in {**files, MANIFEST: manifest.encode()}.items():
            (folder / name).write_bytes(data)
