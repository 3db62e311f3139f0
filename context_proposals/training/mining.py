"""Running detectors on training frames, to learn from their false alarms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from context_proposals.core.atomic_write import atomic_write
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.io.kitti import DetectionFolder
from context_proposals.io.kitti_text import format_boxes
from context_proposals.training.dataset import BoxedFrame, Dataset

# The frames of the network's that each detector is run on.
MINED_FRAMES = 1300


def detector_files(root: Path, names: Sequence[str]) -> list[Path]:
    """Those of the named ONNX files that are in the data's `detectors` folder."""
    return [file for name in names if (file := root / "detectors" / f"{name}.onnx").is_file()]


def with_detections(frames: Sequence[BoxedFrame], file: Path, work: Path) -> list[BoxedFrame]:
    """The frames with one more detector. Its results are kept in `work`."""
    frames = list(frames)
    results = {
        row: work / file.stem / frame.source / f"{frame.name}.txt"
        for row, frame in enumerate(frames)
        if frame.complete and file.stem not in frame.detectors
    }
    if waiting := [row for row, result in results.items() if not result.exists()]:
        detector = load_detector(DetectorSettings(detector=str(file), classes="coco_yolo"))
        for row in tqdm(waiting, file.stem, disable=None):
            with atomic_write(results[row]) as result:
                result.write_text(format_boxes(detector.detect(frames[row].image())))
    folders = {path: DetectionFolder(path) for path in {r.parent for r in results.values()}}
    for row, result in results.items():
        detectors = {**frames[row].detectors, file.stem: folders[result.parent]}
        frames[row] = replace(frames[row], detectors=detectors)
    return frames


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
