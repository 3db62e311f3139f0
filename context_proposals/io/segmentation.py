"""Folders of images with pixel labels, in KITTI's or CamVid's layout."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from context_proposals.core.classes import LABELS
from context_proposals.core.errors import InputError

IGNORED = 255

_CITYSCAPES_IDS = {
    "road": (7,),
    "pavement": (8,),
    "building": (11,),
    "fence": (12, 13),
    "pole": (17,),
    "sign": (19, 20),
    "vegetation": (21, 22),
    "sky": (23,),
    "pedestrian": (24,),
    "cyclist": (25, 33),
    "car": (26, 27, 28),
}
_SEGNET_ORDER = "sky building pole road pavement vegetation sign fence car pedestrian cyclist"
_SEGNET_IDS: dict[str, tuple[int, ...]] = {
    name: (index,) for index, name in enumerate(_SEGNET_ORDER.split())
}
# CamVid's LaneMkgsDriv and LaneMkgsNonDriv, as BGR.
_MARKING_COLOURS = ((192, 0, 128), (64, 0, 192))
_UNREADABLE = "is missing or is not an image: restore it or remove its frame."


def _read(path: Path) -> np.ndarray:
    image = cv2.imread(str(path)) if path.is_file() else None
    if image is None:
        raise InputError(f"{path} {_UNREADABLE}")
    return image


def _read_ids(path: Path) -> np.ndarray:
    """(H, W) from a grey, palette or 16-bit PNG. OpenCV would give a palette's colours."""
    try:
        with Image.open(path) as image:
            ids = np.atleast_3d(np.asarray(image, np.int32))
    except OSError:
        raise InputError(f"{path} {_UNREADABLE}") from None
    ids = ids[..., : 3 if ids.shape[2] > 2 else 1]  # Without alpha.
    if ids.max() > IGNORED or (ids != ids[..., :1]).any():
        raise InputError(f"{path} holds colours, or ids above 255: save one class id a pixel.")
    return ids[..., 0]


def has_pixel_labels(path: Path) -> bool:
    return (path / "semantic").is_dir() or (path / "labels").is_dir()


class SegmentationFolder:
    """A sequence of (name, BGR image, uint8 label ids with `IGNORED` where there is none).

    KITTI's layout is `image_2` and `semantic`, with Cityscapes ids. CamVid's is `images` and
    `labels`, with SegNet's ids, and optionally `labels_32`, which alone shows road markings.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if (self.path / "semantic").is_dir():
            images, self._labels, ids = "image_2", "semantic", _CITYSCAPES_IDS
        elif (self.path / "labels").is_dir():
            images, self._labels, ids = "images", "labels", _SEGNET_IDS
        else:
            raise InputError(f"{path} has no pixel labels: add a semantic or a labels folder.")
        self._images = sorted(
            file
            for file in (self.path / images).glob("[!.]*")
            if file.suffix.lower() in (".png", ".jpg", ".jpeg")
        )
        self.names = [file.stem for file in self._images]
        self._table = np.full(256, IGNORED, np.uint8)
        for name, theirs in ids.items():
            self._table[list(theirs)] = LABELS.index(name)

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> tuple[str, np.ndarray, np.ndarray]:
        name = self.names[index]
        image = _read(self._images[index])
        file = self.path / self._labels / f"{name}.png"
        labels = self._table[_read_ids(file)]
        if labels.shape != image.shape[:2]:
            raise InputError(f"{file} differs in size from its image: resize one of them.")
        if self.shows_markings(index):
            colours = cv2.resize(
                _read(self._markings(index)),
                labels.shape[::-1],
                interpolation=cv2.INTER_NEAREST,
            )
            for colour in _MARKING_COLOURS:
                labels[(colours == colour).all(axis=2)] = LABELS.index("road_marking")
        return name, image, labels

    def shows_markings(self, index: int) -> bool:
        """Whether this frame's labels tell road markings from road."""
        return self._markings(index).is_file()

    def _markings(self, index: int) -> Path:
        return self.path / "labels_32" / f"{self.names[index]}_L.png"
