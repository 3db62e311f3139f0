"""`context-proposals calibrate`: the fusion's thresholds for your detector and camera."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from context_proposals.cli import options
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.evaluation.detect import detect_all
from context_proposals.io.kitti import ObjectFolder
from context_proposals.metrics.filtering import usual_threshold
from context_proposals.metrics.intervals import CONFIDENCE
from context_proposals.training.calibration import calibrate, check_request
from context_proposals.training.dataset import frames_of
from context_proposals.training.views import thinned


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="Images with KITTI, YOLO or COCO labels.")
    parser.add_argument(
        "--loss",
        type=float,
        default=1.2,
        metavar="PERCENT",
        help="The share of true people, and of true vehicles, that you can lose (default: 1.2).",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The new model.")
    options.add_labelled_detections(parser)
    options.add_settings(parser)


def main(args: argparse.Namespace) -> int:
    settings, detector = options.settings_from(args), options.detector_from(args)
    if bool(detector) == bool(args.detections):
        raise InputError("Name one detector: give either --detections or --detector.")
    check_request(args.out, args.loss, settings)
    name = Path(args.detections or args.detector).resolve().stem
    threshold = usual_threshold(name) if args.threshold is None else args.threshold
    classes = ClassList.load(args.classes)
    folder = ObjectFolder(args.folder, classes=classes)
    frames = thinned(frames_of(folder))
    with TemporaryDirectory() as scratch:
        if detector:
            images = {frame.name: folder.left_paths[frame.name] for frame in frames}
            found = detect_all(images, detector, Path(scratch))
        else:
            found = folder.results(args.detections, classes)
        frames = [replace(frame, detectors={name: found}) for frame in frames]
        report = calibrate(frames, args.out, args.loss, threshold, settings)
    print(
        f"From a score of {threshold:g}, cross-validated over drives, with "
        f"{100 * CONFIDENCE:g} % confidence intervals:"
    )
    for group, outcome in report.items():
        print(f"  {group}: {outcome}.")
    print(f"Wrote {args.out}: set `model` to it.")
    return 0
