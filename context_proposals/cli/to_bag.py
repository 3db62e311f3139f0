"""`context-proposals to-bag`: a recording in files as a bag on the nodes' input topics."""

from __future__ import annotations

import argparse
from pathlib import Path

from tqdm import tqdm

from context_proposals.cli import options
from context_proposals.cli.prefetch import read_ahead
from context_proposals.io import open_recording
from context_proposals.io.bag.writer import writing_bag
from context_proposals.io.kitti import CAMERA_HEIGHT, RawDrive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="A KITTI folder, a video or pictures.")
    options.add_output(parser, "The bag's folder.")
    options.add_recording(parser)


def main(args: argparse.Namespace) -> int:
    recording = open_recording(
        args.input, args.detections, args.calibration, None, args.classes, args.right, args.rate
    )
    height = CAMERA_HEIGHT if isinstance(recording, RawDrive) else 0.0
    count = 0
    with (
        writing_bag(Path(args.out), args.storage, args.overwrite) as bag,
        read_ahead(recording) as frames,
    ):
        for frame in tqdm(frames, total=len(recording), unit="frame", disable=None):
            bag.write_frame(frame, height)
            count += 1
    print(f"Wrote {count} frames to {args.out}.")
    return 0
