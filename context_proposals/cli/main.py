"""Chooses the subcommand, and turns bad input into one line."""

from __future__ import annotations

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from context_proposals.core.errors import InputError

COMMANDS = {
    "run": "Process KITTI folders, raw drives or bags.",
    "evaluate": "Score the models on labelled data, and write a report.",
    "train": "Train the models from data folders.",
    "calibrate": "Fit the fusion to your own detector and camera.",
    "bench": "Time each stage beside OpenCV.",
    "to-bag": "Convert a KITTI raw drive to a ROS 2 bag.",
}
BAD_INPUT, INTERRUPTED = 2, 130  # argparse's own code, and the shell's for Ctrl-C.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class _LogAboveBars(logging.Handler):
    """Writes through tqdm, which redraws its progress bars below. Only faults go to stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        text = one_line(record.getMessage())
        if record.levelno < logging.WARNING:
            tqdm.write(text)
        else:
            tqdm.write(f"{record.levelname.lower()}: {text}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    log, handler = logging.getLogger("context_proposals"), _LogAboveBars()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    # Like Ctrl-C, a polite kill unwinds the stack, which removes unfinished outputs.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = _parser(argv[0] if argv else "").parse_args(argv or ["--help"])
        return args.main(args)
    except (InputError, OSError) as error:
        log.error(explained(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        log.info("Interrupted. Every file that was written is whole.")
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(handler)


def explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{place}: check the path, its permissions and the free space."
    return str(error)


def one_line(text: str) -> str:
    """Names from files and messages must not break the line or steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _parser(chosen: str) -> argparse.ArgumentParser:
    """Only the chosen command is imported, as some take seconds."""
    parser = _Parser(
        prog="context-proposals",
        description="Stereo depth, semantics, object proposals and a filter for any detector.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"context_proposals.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    return parser


if __name__ == "__main__":
    sys.exit(main())
