"""`context-proposals calibrate`: the fusion's thresholds for your detector and camera."""

from __future__ import annotations

import argparse
from pathlib import Path

from context_proposals.cli import options
from context_proposals.core.class_list import ClassList
from context_proposals.io.kitti import ObjectFolder
from context_proposals.training.calibration import calibrate
from context_proposals.training.tolerance_bound import CONFIDENCE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="A KITTI object folder with label_2.")
    parser.add_argument(
        "--detections",
        type=Path,
        required=True,
        metavar="DIR",
        help="Your detector's KITTI result file for each frame.",
    )
    parser.add_argument(
        "--loss",
        type=float,
        default=1.2,
        metavar="PERCENT",
        help="The share of true people, and of true vehicles, that you can lose (default: 1.2).",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The new model.")
    options.add_classes(parser)
    options.add_settings(parser)


def main(args: argparse.Namespace) -> int:
    folder = ObjectFolder(args.folder, args.detections, classes=ClassList.load(args.classes))
    report = calibrate(folder, args.out, args.loss, options.settings_from(args))
    print(f"Cross-validated over drives, with {100 * CONFIDENCE:g} % confidence intervals:")
    for group, outcome in report.items():
        print(f"  {group}: {outcome}.")
    print(f"Wrote {args.out}: set `model` to it.")
    return 0
