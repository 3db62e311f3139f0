"""COCO's JSON: a data set with its images and categories, or a bare list of results."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_text

MAX_JSON_BYTES = 600_000_000  # COCO's own training set has 470 MB.


@dataclass(frozen=True, eq=False)
class CocoFile:
    """What a file holds.

    Attributes:
        boxes: by the image's file name without its suffix, or by its id where no name is known.
            Their names are the category ids, and a crowd's is DontCare.
        images: the same names by image id.
    """

    boxes: dict[str, Boxes]
    images: dict[str, str]
    categories: ClassList


def read_coco(path: Path, labels: CocoFile | None = None) -> CocoFile:
    """A bare list takes its images and categories from the `labels` that it answers."""
    try:
        document = json.loads(read_text(path, MAX_JSON_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}): correct it.") from None
    try:
        return _parsed(document, labels or CocoFile({}, {}, ClassList()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        fault = f"no {error}" if isinstance(error, KeyError) else f"{error!s:.80}"
        raise InputError(
            f"{path} is not in COCO's format ({fault}): each annotation needs an image_id, a "
            "category_id and a bbox of left, top, width and height."
        ) from None


def _parsed(document: Any, labels: CocoFile) -> CocoFile:
    if isinstance(document, list):
        document = {"annotations": document}
    own = {_id(image["id"]): _stem(image["file_name"]) for image in document.get("images", [])}
    if len(set(own.values())) < len(own):
        raise InputError("Two images have one file name, apart from its folder: rename them.")
    images = own or labels.images
    names = {int(kind["id"]): str(kind["name"]) for kind in document.get("categories", [])}
    rows: dict[str, list[Any]] = defaultdict(list, {name: [] for name in own.values()})
    for entry in document["annotations"]:
        left, top, width, height = map(float, entry["bbox"])
        number = _id(entry["image_id"])
        image = _stem(entry["file_name"]) if "file_name" in entry else images.get(number, number)
        name = "DontCare" if entry.get("iscrowd") else _id(entry["category_id"])
        rows[image].append(((left, top, left + width, top + height), entry.get("score", 1), name))
    boxes = {
        image: Boxes(*zip(*found, strict=True)) if found else Boxes.empty()
        for image, found in rows.items()
    }
    return CocoFile(boxes, images, ClassList(names) if names else labels.categories)


def _id(value: object) -> str:
    """Ids that went through an array of floats come as 5.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _stem(file_name: str) -> str:
    return PureWindowsPath(file_name).stem  # It takes either kind of slash.
