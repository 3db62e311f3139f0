"""The names behind a detector's numeric class ids."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_lines, read_yaml

# In the order of the development kit's readme.
KITTI = (
    "Car",
    "Van",
    "Truck",
    "Pedestrian",
    "Person_sitting",
    "Cyclist",
    "Tram",
    "Misc",
    "DontCare",
)
# COCO's category ids, which DETR and torchvision output. A dash is an id without annotations;
# YOLO numbers the 80 others from 0.
_COCO = """
    - person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant -
    stop_sign parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe -
    backpack umbrella - - handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat
    baseball_glove skateboard surfboard tennis_racket bottle - wine_glass cup fork knife spoon bowl
    banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant
    bed - dining_table - - toilet - tv laptop mouse remote keyboard cell_phone microwave oven
    toaster sink refrigerator - book clock vase scissors teddy_bear hair_drier toothbrush
""".split()  # noqa: SIM905
# As MobileNet-SSD and torchvision number PASCAL VOC's classes.
_VOC = """
    background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse
    motorbike person pottedplant sheep sofa train tvmonitor
""".split()  # noqa: SIM905
BUILT_IN = {
    "coco_yolo": dict(enumerate(name for name in _COCO if name != "-")),
    "coco_detr": {number: name for number, name in enumerate(_COCO) if name != "-"},
    "voc": dict(enumerate(_VOC)),
    "kitti": dict(enumerate(KITTI[:-1])),
}
CLASSES_HELP = f"Names for class ids: {', '.join(BUILT_IN)}, names between commas, or a file."
_MAX_DIGITS = 9
# In a TensorFlow label map: a brace, a comment, or `field: value`.
_LABEL_MAP_TOKEN = re.compile(r"""([{}])|#.*|(\w+)\s*:\s*("[^"]*"|'[^']*'|[\w.-]+)""")


@dataclass(frozen=True)
class ClassList:
    """Class names by id. The empty list leaves every id as it is: digits are never guessed."""

    names: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def load(cls, source: str) -> ClassList:
        """From "", a built-in list's name, names between commas, or a file.

        A text file has a name a line, from id 0, or `id name` on every line. A YAML or JSON file
        has Ultralytics' `names` or Hugging Face's `id2label`. A TensorFlow label map has `item`s.
        """
        if not source:
            return cls()
        if source.lower() in BUILT_IN:
            return cls(BUILT_IN[source.lower()])
        path = Path(source)
        if "," in source and not path.suffix:
            return cls(dict(enumerate(name.strip() for name in source.split(","))))
        if not path.is_file():
            raise InputError(
                f"The class list {source!r} is not a file: give coco_yolo (0 is a person), "
                "coco_detr (1 is a person), voc, kitti, names between commas, or a file of names."
            )
        structured = path.suffix.lower() in (".yaml", ".yml", ".json")
        names = _structured_names(path) if structured else _listed_names(path)
        if not names:
            raise InputError(f"{path} names no class: write one name a line, starting with id 0.")
        return cls(names)

    @classmethod
    def from_label_info(cls, message: Any) -> ClassList:
        return cls({entry.class_id: entry.class_name for entry in message.class_map})

    def name(self, class_id: str) -> str:
        """The name of a numeric id in the list; anything else unchanged."""
        number = numeric_id(class_id)
        return class_id.strip() if number is None else self.names.get(number, class_id)


def numeric_id(class_id: str) -> int | None:
    """2 for "2", and for the "2.0" that comes of printing a network's float output."""
    digits = class_id.strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) <= _MAX_DIGITS else None


def _listed_names(path: Path) -> dict[int, str]:
    lines = [line for _, line in read_lines(path)]
    if any(
        re.match(r"item\s*:?\s*\{", f"{line} {after}") for line, after in pairwise([*lines, ""])
    ):
        return _numbered(_label_map_items("\n".join(lines)), path)
    pairs = [line.replace(":", " ").replace(",", " ").split(maxsplit=1) for line in lines]
    if any(len(pair) == 2 and numeric_id(pair[0]) is not None for pair in pairs):
        return _numbered(pairs, path)
    if any(mark in line for line in lines for mark in ",;\t"):
        raise InputError(f"{path} has several columns: write a name, or `id name`, on each line.")
    return dict(enumerate(line.strip("\"'") for line in lines))


def _label_map_items(text: str) -> Iterator[tuple[str, str | None]]:
    """(id, name) of each item. COCO's map has codes as its names, and `display_name`s."""
    item: dict[str, str] = {}
    depth = 0
    for brace, key, value in _LABEL_MAP_TOKEN.findall(text):
        depth += (brace == "{") - (brace == "}")
        if key and depth == 1:  # Deeper ones are an item's keypoints.
            item[key] = value
        elif brace == "}" and depth == 0:
            yield item.get("id", ""), item.get("display_name", item.get("name"))
            item = {}
    if depth:
        yield item.get("id", ""), None  # The file is cut off.


def _structured_names(path: Path) -> dict[int, str]:
    document = read_yaml(path)
    names = document.get("names", document.get("id2label", document))
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    return _numbered(names.items(), path) if isinstance(names, dict) else {}


def _numbered(pairs: Iterable[Any], path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for pair in pairs:
        number = numeric_id(pair[0]) if len(pair) == 2 and isinstance(pair[1], str) else None
        if number is None or number in names:
            raise InputError(f"{path} has the entry {pair!r:.60}: give each name an id of its own.")
        names[number] = pair[1].strip("\"'")
    return names
