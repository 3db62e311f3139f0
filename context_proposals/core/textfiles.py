"""Users' text and YAML files, with each failure as one line."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml

from context_proposals.core.errors import InputError

# Half a million boxes. Anything larger is the wrong file.
MAX_TEXT_BYTES = 50_000_000
# A parameter or calibration file has a few kilobytes, and PyYAML parses about 200 a second.
MAX_YAML_BYTES = 200_000

Line = tuple[int, str]


def read_text(path: str | os.PathLike[str], limit: int = MAX_TEXT_BYTES) -> str:
    """UTF-8 text, with or without a byte-order mark, with any line ending."""
    try:
        if Path(path).stat().st_size > limit:
            raise InputError(f"{path} is past the limit of {limit:,} bytes: is it the right file?")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8.") from None


def read_lines(path: str | os.PathLike[str]) -> list[Line]:
    """(line number, stripped line) for each line that is neither blank nor a # comment."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(position, line) for position, line in lines if line and not line.startswith("#")]


def number(text: str) -> float:
    """As `float`, but Python's own 1_000 is a ValueError."""
    return float(text.replace("_", "?"))


def numbers(words: list[str], path: str | os.PathLike[str], position: int) -> list[float]:
    """The words of a file's line as numbers."""
    try:
        return [number(word) for word in words]
    except ValueError as error:
        raise InputError(
            f"{path}, line {position}: {error!s:.80}. Write numbers with a decimal point."
        ) from None


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A YAML mapping whose scalars stay text: the reader knows their types, YAML only guesses."""
    try:
        # OpenCV's first line, %YAML:1.0, is not valid YAML.
        text = read_text(path, MAX_YAML_BYTES).replace("%YAML:", "#", 1)
        document = yaml.load(text, _Loader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or "unreadable characters or nesting"
        raise InputError(f"{where} is not valid YAML ({problem}): correct it.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a YAML mapping: write one `name: value` a line.")
    return document


class _Loader(yaml.BaseLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return mapping
