"""Options that several commands share."""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path

from context_proposals.core.class_list import CLASSES_HELP
from context_proposals.core.detection_format import DetectionFormat
from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings, load_settings
from context_proposals.detectors import DetectorSettings


def add_settings(parser: argparse.ArgumentParser) -> None:
    """--config, --device and --set; `settings_from` reads them."""
    group = parser.add_argument_group("settings")
    group.add_argument(
        "--config", metavar="FILE", help="YAML of `name: value` lines, or a ROS parameter file."
    )
    group.add_argument("--device", metavar="NAME", help="auto, cpu or cuda.")
    group.add_argument(
        "--set",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help=f"Override a setting: {', '.join(declared.name for declared in fields(Settings))}.",
    )


def settings_from(args: argparse.Namespace) -> Settings:
    overrides = {}
    for assignment in args.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} has no value: write --set NAME=VALUE.")
        overrides[name.removesuffix(":").strip()] = value  # ROS users type NAME:=VALUE.
    if args.device:
        overrides["device"] = args.device
    return load_settings(args.config, overrides)


def add_recording(parser: argparse.ArgumentParser) -> None:
    """What completes or replaces a recording's own contents."""
    parser.add_argument(
        "--right", metavar="PATH", help="The right camera's video, picture or folder of pictures."
    )
    parser.add_argument(
        "--rate",
        metavar="HZ",
        type=float,
        default=0.0,
        help="Frames a second, for pictures without times (default: 10).",
    )
    parser.add_argument(
        "--detections",
        metavar="PATH",
        help="A folder of KITTI or YOLO files, or one COCO or KITTI tracking file.",
    )
    parser.add_argument(
        "--calibration",
        metavar="FILE",
        help="A KITTI file, an ost.txt, or a left.yaml beside its right.yaml.",
    )
    add_classes(parser)


def add_detection_format(parser: argparse.ArgumentParser) -> None:
    """`detection_format_from` reads it, with the --classes of `add_classes`."""
    group = parser.add_argument_group("detections in another image's pixels")
    for declared in fields(DetectionFormat):
        if declared.name != "classes":
            option, kind = declared.name.replace("_", "-"), declared.name.partition("_")[2]
            choices = ", ".join(filter(None, declared.metadata["choices"] or ()))
            text = declared.metadata["help"] + (f" One of {choices}." if choices else "")
            group.add_argument(f"--{option}", metavar=kind.upper(), default="", help=text)


def detection_format_from(args: argparse.Namespace) -> DetectionFormat:
    return DetectionFormat(**{f.name: getattr(args, f.name) for f in fields(DetectionFormat)})


def add_detector(parser: argparse.ArgumentParser) -> None:
    """A built-in detector; `detector_from` reads it, with the --classes of `add_classes`."""
    group = parser.add_argument_group("a built-in detector")
    helps = {declared.name: declared.metadata["help"] for declared in fields(DetectorSettings)}
    group.add_argument("--detector", metavar="NAME", help=helps["detector"])
    group.add_argument("--min-score", metavar="SCORE", help=helps["min_score"])
    group.add_argument("--nms-iou", metavar="IOU", help=helps["nms_iou"])


def detector_from(args: argparse.Namespace) -> DetectorSettings | None:
    given = {name: value for name in ("min_score", "nms_iou") if (value := getattr(args, name))}
    if given and not args.detector:
        raise InputError("--min-score and --nms-iou set up a built-in detector: add --detector.")
    return DetectorSettings(args.detector, args.classes, **given) if args.detector else None


def add_classes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--classes", metavar="LIST", default="", help=CLASSES_HELP)


def add_output(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help=what)
    parser.add_argument("--overwrite", action="store_true", help="Replace earlier outputs.")
    parser.add_argument(
        "--storage",
        choices=("mcap", "sqlite3"),
        default="mcap",
        help="The written bag's format (default: mcap, for which Humble needs a plugin).",
    )


def add_labelled_detections(parser: argparse.ArgumentParser) -> None:
    """The detector that `evaluate` and `calibrate` measure, and its user's threshold."""
    parser.add_argument(
        "--detections",
        type=Path,
        metavar="PATH",
        help="Your detector's KITTI, YOLO or COCO results.",
    )
    parser.add_argument(
        "--threshold",
        type=_score,
        metavar="SCORE",
        help="The score from which you keep its boxes (default: 0.5, or 0.25 if it is named YOLO).",
    )
    add_classes(parser)
    add_detector(parser)


def _score(text: str) -> float:
    if not 0 <= (score := float(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a score from 0 to 1")
    return score
