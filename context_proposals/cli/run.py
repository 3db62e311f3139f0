"""`context-proposals run`: recordings through the pipeline, into files."""

from __future__ import annotations

import argparse
import logging
from dataclasses import fields, replace
from pathlib import Path

from context_proposals.cli import options
from context_proposals.cli.job import Job
from context_proposals.cli.main import BAD_INPUT
from context_proposals.cli.outputs import BAG, FOLDERS, TRACKS, VIDEO
from context_proposals.cli.workers import on_cluster, on_cores
from context_proposals.core.errors import InputError
from context_proposals.io import STREET, Topics, recordings_in
from context_proposals.io.kitti import find_drives, find_sequences
from context_proposals.io.topics import NONE, option
from context_proposals.runtime.allocator import keep_freed_memory

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help=f"A bag, a video, a picture, a folder of pictures, a KITTI folder, or `{STREET}` for "
        "a synthetic scene. Several get a folder each under --out.",
    )
    options.add_output(parser, "Where the results go.")
    parser.add_argument("--bag", action="store_true", help=f"Also write everything to DIR/{BAG}.")
    parser.add_argument("--video", action="store_true", help=f"Also write DIR/{VIDEO}.")
    options.add_recording(parser)
    options.add_detection_format(parser)
    options.add_detector(parser)
    parser.add_argument(
        "--tracking",
        choices=("auto", "on", "off"),
        default="auto",
        help=f"Follow objects over time, and write DIR/{TRACKS} (default: auto, for sequences).",
    )
    parser.add_argument("--jobs", metavar="N", type=int, default=1, help="Recordings at once.")
    parser.add_argument("--dask", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    options.add_settings(parser)
    topics = parser.add_argument_group("a bag's topics", f"Found unasked; `{NONE}` leaves one out.")
    for role in fields(Topics):
        topics.add_argument(
            option(role.name), metavar="TOPIC", default="", help=role.metadata["help"]
        )


def main(args: argparse.Namespace) -> int:
    if args.jobs < 1:
        raise InputError(f"--jobs is {args.jobs}: give 1 or more.")
    jobs = _jobs(args)
    keep_freed_memory()
    if len(jobs) == 1 and not args.dask:
        print(jobs[0].run())
        return 0
    jobs = [_with_absolute_paths(job) for job in jobs]
    failed = False
    for outcome in on_cluster(jobs, args.dask) if args.dask else on_cores(jobs, args.jobs):
        for warning in outcome.warnings:
            _log.warning("%s: %s", outcome.input, warning)
        if outcome.failed:
            _log.error("%s: %s", outcome.input, outcome.text)
        else:
            print(outcome.text)
        failed |= outcome.failed
    return BAD_INPUT if failed else 0


def _jobs(args: argparse.Namespace) -> list[Job]:
    inputs = [each for given in args.inputs for each in _recordings_in(given)]
    # The tracking set's results have a folder or a file for each sequence.
    several = len(inputs) > 1 and not all(find_sequences(Path(each)) for each in inputs)
    if args.detections and (args.detector or several):
        raise InputError("--detections serves one recording, without --detector: leave one out.")
    if args.detections and len(inputs) > 1:
        _check_results_by_sequence(Path(args.detections), inputs)
    if args.right and len(inputs) > 1:
        raise InputError("--right serves one recording: run them apart.")
    detection_format = options.detection_format_from(args)
    if args.detector and detection_format.detector_size:
        raise InputError("--detector gives the image's own pixels: leave out its size and preset.")
    topics = Topics(**{role.name: getattr(args, f"{role.name}_topic") for role in fields(Topics)})
    template = Job(
        input=inputs[0],
        out=Path(args.out),
        settings=options.settings_from(args),
        right=args.right,
        rate=args.rate,
        detections=args.detections,
        detection_format=detection_format,
        calibration=args.calibration,
        topics=replace(topics, detections=NONE) if args.detector else topics,
        detector=options.detector_from(args),
        tracking=args.tracking,
        bag_storage=args.storage if args.bag else None,
        video=args.video,
        overwrite=args.overwrite,
    )
    jobs: dict[Path, Job] = {}
    for each in inputs:
        path = Path(each).resolve()
        out = (
            template.out / (path.name if path.is_dir() else path.stem)
            if inputs[1:]
            else template.out
        )
        if out in jobs:
            raise InputError(f"{jobs[out].input} and {each} would share {out}: run them apart.")
        jobs[out] = replace(template, input=each, out=out)
        _protect_inputs(jobs[out])
    return list(jobs.values())


def _recordings_in(path: str) -> list[str]:
    return [path] if path == STREET else [str(each) for each in recordings_in(Path(path))]


def _check_results_by_sequence(results: Path, sequences: list[str]) -> None:
    for name in (Path(sequence).name for sequence in sequences):
        if not ((results / name).exists() or (results / f"{name}.txt").exists()):
            raise InputError(f"{results} has no {name} or {name}.txt: run each sequence apart.")


def _protect_inputs(job: Job) -> None:
    """--overwrite is about earlier outputs, never what is being read."""
    source = Path(job.input)
    own = [drive / "detections" for drive in find_drives(source)]
    given = [Path(each) for each in (job.right, job.detections) if each]
    read = [source, source.parent, *given, *([] if job.detections else own)]
    if job.detections:
        read += [Path(job.detections).parent, Path(job.detections, "labels")]
    names = [*FOLDERS, TRACKS, *[BAG] * bool(job.bag_storage), *[VIDEO] * job.video]
    written = {(job.out / name).resolve() for name in names}
    for path in read:
        if path.exists() and path.resolve() in written:
            raise InputError(f"The results would replace the input {path}: choose another --out.")


def _with_absolute_paths(job: Job) -> Job:
    """A worker has a working directory of its own."""

    def absolute(name: str | None) -> str:
        return str(Path(name).absolute()) if name and Path(name).exists() else name or ""

    classes = absolute(job.detection_format.classes)
    detector = job.detector and replace(
        job.detector, detector=absolute(job.detector.detector), classes=classes
    )
    return replace(
        job,
        input=job.input if job.input == STREET else absolute(job.input),
        out=job.out.absolute(),
        settings=replace(job.settings, model=absolute(job.settings.model)),
        detections=absolute(job.detections),
        calibration=absolute(job.calibration),
        right=absolute(job.right),
        detection_format=replace(job.detection_format, classes=classes),
        detector=detector,
    )
