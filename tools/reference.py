"""The manual's page of topics and parameters, from their declarations."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from context_proposals.ros.settings import GROUPS
from context_proposals.ros.topics import TOPICS

COMMAND = "python tools/reference.py > docs/topics.md"

_OPENING = f"""\
# Topics and parameters

<!-- Generated: {COMMAND} -->

`pipeline_node` runs all four stages and has all their topics. `depth_node`, `semantics_node`,
`context_node` and `fusion_node` each run one stage, give the same results, and pass data among
themselves on `*/internal/*`. `detector_node` reads the left image and publishes `detections`.
`replay_node` publishes the inputs from a recording.

- Names are relative, so a namespace moves them all.
- An output made from an image has the left image's header, and its boxes are in that image's
  pixels. With `fixed_frame`, the tracks' metric topics are in that frame.
- Each array on `detections` is answered by one array on each of `detections_filtered`,
  `detections_rejected`, `detections_rescored` and `detections_verdicts`. These have the input's
  header, and their boxes are in the coordinates in which they came.
- An output is built only while it has a subscriber. Outputs are reliable and keep 5 messages, or
  100 for the answers to `detections`.
- An input is reliable whenever its publisher is. `qos_overrides.*` parameters override either side.
- An image input also finds `<topic>/compressed` if only that has a publisher.
- `detections_missed`, `detections_3d`, `markers`, `overlay` and the tracks' topics come once for
  each detection array that has a frame. With no detector they come each frame, and so they do once
  it has been quiet for three of its periods, but at least 1 s and at most 5 s.
- A topic in metres is not published for a frame without depth or calibration, because an empty
  message would say that nothing is there. A swapped or unrectified pair gives only `disparity`.
  While a warning says that the inputs do not fit each other, boxes and tracks get no metres, but
  the clouds and `obstacles` go on.
- `proposals` appears once the models are loaded. `replay_node`'s `lockstep` waits for that.
"""


def page(root: Path) -> str:
    """`root` holds the launch folder."""
    inputs, outputs = [], []
    for name, topic in TOPICS.items():
        kinds = " or ".join(topic.kinds)
        if topic.source == "in":
            inputs.append((f"`{name}`", kinds, topic.about))
        else:
            kinds += ", transient local" if topic.latched else ""
            source = "fusion" if topic.source == "relay" else topic.source
            outputs.append((f"`{name}`", kinds, source, topic.about))
    parts = [
        _OPENING,
        "## Inputs\n",
        _table(("topic", "type", "meaning"), inputs),
        "## Outputs\n",
        _table(("topic", "type", "from", "meaning"), outputs),
        "## Parameters\n",
        "A live one can be changed with `ros2 param set`. The others are read at the start.\n",
    ]
    by_nodes: dict[tuple[str, ...], list[Field[Any]]] = {}
    for group in dict.fromkeys(group for groups in GROUPS.values() for group in groups):
        nodes = tuple(f"`{name}`" for name, groups in GROUPS.items() if group in groups)
        by_nodes.setdefault(nodes, []).extend(fields(group))
    for nodes, declared in by_nodes.items():
        parts.append(f"### {'Every node' if len(nodes) == len(GROUPS) else ', '.join(nodes)}\n")
        rows = map(_parameter_row, declared)
        parts.append(_table(("parameter", "default", "range", "live", "meaning"), rows))
    parts.append("## Launch arguments\n")
    for name in ("live.launch.xml", "replay.launch.xml"):
        rows = map(_argument_row, ElementTree.parse(root / "launch" / name).findall("arg"))
        parts += [f"### `{name}`\n", _table(("argument", "default", "meaning"), rows)]
    return "\n".join(parts)


def _parameter_row(declared: Field[Any]) -> Sequence[str]:
    about = declared.metadata
    allowed = ", ".join(filter(None, about["choices"] or ())) or " to ".join(
        map(str, about["limits"] or ())
    )
    default = f"`{json.dumps(declared.default)}`"
    return f"`{declared.name}`", default, allowed, "yes" if about["live"] else "", about["help"]


def _argument_row(argument: ElementTree.Element) -> Sequence[str]:
    default = argument.attrib["default"].removeprefix("$(find-pkg-share context_proposals)/")
    shown = "the preset's" if default.startswith("$") else default and f"`{default}`"
    return f"`{argument.attrib['name']}`", shown, argument.attrib["description"]


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (titles, ["---"] * len(titles), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


if __name__ == "__main__":
    sys.stdout.write(page(Path.cwd()))
