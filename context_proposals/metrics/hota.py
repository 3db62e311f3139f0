"""HOTA and identity switches by KITTI's protocol, from the optional package TrackEval."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.core.textfiles import read_lines
from context_proposals.io.kitti_text import format_tracks

ALL = "all"
# KITTI scores no cyclists. COCO's detectors call them persons, which counts against every tracker.
_CLASS_OF = {
    **dict.fromkeys(PEOPLE - {"cyclist", "rider"}, "pedestrian"),
    **dict.fromkeys(VEHICLES, "car"),
}


def hota(labels: Path, tracks: Mapping[str, Mapping[int, Boxes]]) -> dict[str, dict[str, Any]]:
    """The figures of each sequence, and of `ALL` together, with cars and pedestrians pooled.

    Args:
        labels: the folder `label_02`.
        tracks: each sequence's boxes by frame number. Only these frames are scored.
    """
    import trackeval

    quiet = {"PRINT_CONFIG": False}
    metrics = (
        trackeval.metrics.HOTA(),
        trackeval.metrics.CLEAR(quiet),
        trackeval.metrics.Identity(quiet),
    )
    with TemporaryDirectory() as folder:
        _write(Path(folder), labels, tracks)
        places = {"GT_FOLDER": folder, "TRACKERS_FOLDER": folder, "TRACKERS_TO_EVAL": ["tracks"]}
        dataset = trackeval.datasets.Kitti2DBox(quiet | places)
        scores = {}
        for index, name in enumerate(tracks):
            raw = dataset.get_raw_seq_data("tracks", f"{index:04d}")
            for kind in dataset.class_list:
                data = dataset.get_preprocessed_seq_data(raw, kind)
                scores[name, kind] = [metric.eval_sequence(data) for metric in metrics]
    figures = {}
    for name in (*tracks, ALL):
        chosen = {key: value for key, value in scores.items() if name in (key[0], ALL)}
        pooled: dict[str, Any] = {}
        for index, metric in enumerate(metrics):
            pooled |= metric.combine_sequences({key: each[index] for key, each in chosen.items()})
        figures[name] = {
            key: 100 * np.mean(pooled[key]) for key in ("HOTA", "DetA", "AssA", "IDF1")
        }
        figures[name]["switches"] = int(pooled["IDSW"])
    return figures


def _write(folder: Path, labels: Path, tracks: Mapping[str, Mapping[int, Boxes]]) -> None:
    """TrackEval's layout. Sequences are numbered, as it cannot read a name with a space."""
    for part in ("label_02", "tracks/data"):
        (folder / part).mkdir(parents=True)
    listing = ""
    for index, (name, frames) in enumerate(tracks.items()):
        rows = (line.split() for _, line in read_lines(labels / f"{name}.txt"))
        truth = "".join(" ".join(row) + "\n" for row in rows if int(row[0]) in frames)
        found = "".join(format_tracks(frame, _scored(boxes)) for frame, boxes in frames.items())
        (folder / f"label_02/{index:04d}.txt").write_text(truth)
        (folder / f"tracks/data/{index:04d}.txt").write_text(found)
        listing += f"{index:04d} empty 000000 {max(frames) + 1:06d}\n"
    (folder / "evaluate_tracking.seqmap.training").write_text(listing)


def _scored(boxes: Boxes) -> Boxes:
    names = np.array([_CLASS_OF.get(str(name).lower(), "") for name in boxes.names], object)
    return replace(boxes, names=names)[names != ""]
