"""`context-proposals evaluate`: scores the models, and writes the report."""

from __future__ import annotations

import argparse
import logging
from importlib.util import find_spec
from pathlib import Path

from context_proposals.cli import options, reporting
from context_proposals.core.atomic_write import atomic_write, refuse_to_replace
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.evaluation import sections
from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.report import Finding, Report
from context_proposals.io.kitti import is_labelled
from context_proposals.pipeline import Pipeline
from context_proposals.training import ablation_sections

SECTIONS = sections.SECTIONS | ablation_sections.SECTIONS

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        help=f"A folder with any of {', '.join(_folders())}; or one folder of images with "
        "KITTI, YOLO or COCO labels, and detectors' results in detections/NAME.",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="For report.html and report.json."
    )
    parser.add_argument(
        "--frames", metavar="N", type=reporting.count, help="Use N of each folder, evenly spread."
    )
    reporting.add_sections(parser, SECTIONS, "all that DATA allows")
    options.add_labelled_detections(parser)
    options.add_settings(parser)


def main(args: argparse.Namespace) -> int:
    settings = options.settings_from(args)
    if not find_spec("matplotlib"):
        raise InputError("The report's charts need Matplotlib: pip install matplotlib.")
    from context_proposals.evaluation.page import as_html

    folders, detector = _section_folders(args.data, args.sections), options.detector_from(args)
    if args.detections and (detector or not is_labelled(args.data)):
        raise InputError("--detections is for one labelled folder, without --detector: omit one.")
    files = {args.out / "report.json": Report.as_json, args.out / "report.html": as_html}
    if not args.overwrite:
        for path in files:
            refuse_to_replace(path)
    args.out.mkdir(parents=True, exist_ok=True)  # Fails now rather than after the work.
    pipeline = Pipeline(settings)
    given = args.detections, detector, ClassList.load(args.classes), args.threshold
    samples = {path: Sample(path, pipeline, args.frames or 0, *given) for path in folders.values()}
    findings: dict[str, Finding] = {}
    for name, path in folders.items():
        findings |= SECTIONS[name].measure(samples[path])
    about = {"data": args.data.resolve().name, "frames": args.frames or "all"}
    report = Report({**about, **reporting.about(settings)}, findings)
    for path, written in files.items():
        with atomic_write(path, args.overwrite) as draft:
            draft.write_text(written(report), encoding="utf-8", errors="replace")
    print(report.as_text())
    _log.info("Wrote %s and %s.", *files)
    return 0


def _section_folders(data: Path, asked: list[str] | None) -> dict[str, Path]:
    if is_labelled(data):
        possible = dict.fromkeys(sections.FOR_ANY_FOLDER, data)
    else:
        possible = {
            name: data / section.folder
            for name, section in SECTIONS.items()
            if all((data / folder).is_dir() for folder in (section.folder, *section.also))
        }
    if not possible:
        raise InputError(
            f"{data} is not labelled data: give images with KITTI, YOLO or COCO labels, or "
            f"a folder with any of {', '.join(_folders())}."
        )
    absent = [name for name in asked or SECTIONS if name not in possible]
    if absent and asked:
        needed = " and ".join((SECTIONS[absent[0]].folder, *SECTIONS[absent[0]].also))
        raise InputError(f"The section {absent[0]} needs {needed} in {data}: add it, or omit it.")
    if absent:
        _log.info("%s has no data for: %s.", data, ", ".join(absent))
    return {name: path for name, path in possible.items() if not asked or name in asked}


def _folders() -> list[str]:
    return list(dict.fromkeys(section.folder for section in SECTIONS.values()))
