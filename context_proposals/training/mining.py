"""Running detectors on training frames, to learn from their false alarms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from context_proposals.detectors import DetectorSettings
from context_proposals.evaluation.detect import detect_all
from context_proposals.training.dataset import BoxedFrame, Dataset

# The frames of the network's that each detector is run on.
MINED_FRAMES = 1300


def detector_files(root: Path, names: Sequence[str]) -> list[Path]:
    """Those of the named ONNX files that are in the data's `detectors` folder."""
    return [file for name in names if (file := root / "detectors" / f"{name}.onnx").is_file()]


def with_detections(frames: Sequence[BoxedFrame], file: Path, work: Path) -> list[BoxedFrame]:
    """The frames with one more detector. Its results are kept in `work`."""
    choice = DetectorSettings(detector=str(file), classes="coco_yolo")
    images: dict[str, dict[str, Path]] = {}
    for frame in frames:
        if frame.complete and file.stem not in frame.detectors:
            images.setdefault(frame.source, {})[frame.name] = frame.folder.left_paths[frame.name]
    found = {
        name: detect_all(each, choice, work / file.stem / name) for name, each in images.items()
    }
    return [
        replace(frame, detectors={file.stem: found[frame.source], **frame.detectors})
        if frame.source in found
        else frame
        for frame in frames
    ]


def mine_hard_negatives(dataset: Dataset, files: Sequence[Path], work: Path, seed: int) -> None:
    """Give each detector its own sample of the network's frames."""
    frames = list(dataset.boxed)
    sample = dataset.some_boxed(MINED_FRAMES * len(files), np.random.default_rng((seed, 1)))
    for number, file in enumerate(files):
        rows = sample[number :: len(files)]
        mined = with_detections([frames[row] for row in rows], file, work)
        for row, frame in zip(rows, mined, strict=True):
            frames[row] = frame
    dataset.boxed = frames
