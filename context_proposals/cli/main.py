"""Chooses the subcommand, and turns bad input into one line."""

from __future__ import annotations

import argparse
import logging
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import Any, NoReturn

from context_proposals.core.errors import InputError

COMMANDS = {
    "run": "Process bags, videos, pictures or KITTI folders.",
    "evaluate": "Score the models on labelled data, and write a report.",
    "train": "Train the models from data folders.",
    "calibrate": "Fit the fusion to your own detector and camera.",
    "bench": "Time each stage beside OpenCV.",
    "to-bag": "Convert a KITTI drive, a video or pictures to a ROS 2 bag.",
}
BAD_INPUT, INTERRUPTED = 2, 130  # argparse's own code, and the shell's for Ctrl-C.
OUT_OF_MEMORY = (
    "Out of memory: close other programs, scale the images down, or use a lower --jobs or "
    "network_pixels."
)
# How the system, OpenCV, ONNX Runtime, Python's threads and joblib's killed workers say so.
_NO_MEMORY = re.compile(
    "cannot allocate memory|insufficient memory|failed to allocate|bad_alloc|out of memory"
    r"|can't start new thread|SIGKILL\(-9\)",
    re.IGNORECASE,
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(parser.prog, metadata.version("context_proposals"))
        parser.exit()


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
    except Exception as error:
        log.error(explained(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        log.info("Interrupted. Every file that was written is whole.")
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(handler)


def explained(error: Exception) -> str:
    """One line for an error that the user can remedy. Any other is a bug, and is raised again."""
    is_named = isinstance(error, InputError)  # Its text may quote the user's.
    if isinstance(error, MemoryError) or (not is_named and _NO_MEMORY.search(str(error))):
        return OUT_OF_MEMORY
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{place}: check the path, its permissions and the free space."
    if isinstance(error, InputError | OSError):
        return str(error)
    raise error


def one_line(text: str) -> str:
    """Names from files and messages must not break the line or steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _parser(chosen: str) -> argparse.ArgumentParser:
    """Only the chosen command is imported, as some take seconds."""
    parser = _Parser(
        prog="context-proposals",
        description="Stereo depth, semantics, object proposals and a filter for any detector.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="Print the version.")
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
