"""Running a built-in detector over labelled frames, once."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from context_proposals.core.atomic_write import atomic_write
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.io.kitti import DetectionFolder, read_image
from context_proposals.io.kitti_text import format_boxes


def detect_all(images: Mapping[str, Path], choice: DetectorSettings, out: Path) -> DetectionFolder:
    """Write a result file for each named image, unless `out` has it already."""
    if waiting := [name for name in images if not (out / f"{name}.txt").exists()]:
        detector = load_detector(choice)
        for name in tqdm(waiting, Path(choice.detector).stem, leave=False, disable=None):
            with atomic_write(out / f"{name}.txt") as result:
                result.write_text(format_boxes(detector.detect(read_image(images[name]))))
    return DetectionFolder(out)
