"""`context-proposals bench`: times each stage and the whole frame, beside OpenCV."""

from __future__ import annotations

import argparse
import logging
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from context_proposals.cli import options, reporting
from context_proposals.core.atomic_write import atomic_write, refuse_to_replace
from context_proposals.core.errors import InputError
from context_proposals.evaluation.report import Finding, Report
from context_proposals.evaluation.speed import SECTIONS
from context_proposals.evaluation.speed.workload import Workload
from context_proposals.io import STREET, open_recording
from context_proposals.runtime.device import resolve_device

FRAMES = 10  # held in memory, and taken in turn

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="INPUT",
        nargs="?",
        default=STREET,
        help="A stereo recording (default: the synthetic street).",
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="Also write the figures here.")
    parser.add_argument(
        "--calls",
        metavar="N",
        type=reporting.count,
        default=100,
        help="Timed calls behind each figure (default: 100).",
    )
    parser.add_argument(
        "--detectors", metavar="FILE", nargs="+", default=[], help="ONNX detectors to time beside."
    )
    reporting.add_sections(
        parser, SECTIONS, "all but endurance; topics with ROS 2, devices with a GPU"
    )
    options.add_settings(parser)


def main(args: argparse.Namespace) -> int:
    settings = options.settings_from(args)
    device = resolve_device(settings.device)
    wanted = {"endurance": False, "topics": bool(find_spec("rclpy")), "devices": device != "cpu"}
    wanted["detectors"] = bool(args.detectors)
    sections = args.sections or [name for name in SECTIONS if wanted.get(name, True)]
    if "topics" in sections and not wanted["topics"]:
        raise InputError("The section topics needs ROS 2: source its setup.bash, or omit it.")
    if args.json and not args.overwrite:
        refuse_to_replace(args.json)
    stereo = (f for f in open_recording(args.input) if f.right is not None and f.camera)
    frames = list(islice(stereo, FRAMES))
    if not frames:
        raise InputError(f"{args.input} has no calibrated stereo frame: give another recording.")
    height, width = frames[0].left.shape[:2]
    source = "the synthetic street" if args.input == STREET else Path(args.input).resolve().name
    about = {"input": f"{source}, {width}x{height}", "device": device, "calls": args.calls}
    about |= reporting.about(settings)
    _log.info("Timing %s on %s: %s.", about["input"], device, about["machine"])

    work = Workload(frames, settings, args.calls, args.detectors)
    findings: dict[str, Finding] = {}
    for name in sections:
        findings |= SECTIONS[name](work)
    report = Report(about, findings)
    print(report.as_text())
    if args.json:
        with atomic_write(args.json, args.overwrite) as draft:
            draft.write_text(report.as_json(), encoding="utf-8")
    return 0
