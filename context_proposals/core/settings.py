"""The settings, each declared once with its type, range and help.

ROS parameters, YAML files, command-line overrides and the reference page all come from here.
"""

from __future__ import annotations

import difflib
import logging
import math
import numbers
import os
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import number, read_yaml

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: Any,
    help: str,  # noqa: A002
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
    live: bool = False,
) -> Any:
    """Declare a setting. Its type is that of the default. A live one may change between frames."""
    return field(
        default=default, metadata={"help": help, "limits": limits, "choices": choices, "live": live}
    )


@dataclass(frozen=True)
class ComputeSettings:
    """Where work is done. A detector needs these alone."""

    device: str = setting("auto", "Where to compute.", choices=("auto", "cpu", "cuda"))
    threads: int = setting(0, "CPU threads for all stages; 0 chooses.", limits=(0, 64))

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class Settings(ComputeSettings):
    """What a user may choose. The defaults suit any rectified street camera."""

    model: str = setting("", "Model folder. Empty means the shipped model.")
    min_depth: float = setting(
        0.0, "Nearest distance to measure, in metres; 0 derives it from the camera.", limits=(0, 50)
    )
    network_pixels: int = setting(
        480_000,
        "Pixels that the network sees. More finds smaller objects, in proportionally more time.",
        limits=(50_000, 4_000_000),
    )
    context_maps: str = setting(
        "semantic",
        "What context is read from: the 12 labels, or ground, vertical and sky.",
        choices=("semantic", "geometric"),
    )
    candidates: str = setting(
        "network", "Where proposals start from.", choices=("network", "edgeboxes")
    )
    filter_rule: str = setting(
        "evidence",
        "How detections are judged: by all the evidence, or by Perko and Leonardis's cascade.",
        choices=("evidence", "cascade"),
    )
    proposals: int = setting(100, "Proposals a frame.", limits=(1, 2000), live=True)
    missed_score: float = setting(
        0.42, "Least score of an object reported as missed.", limits=(0, 1), live=True
    )
    people_caution: float = setting(
        0.0,
        "Log-odds added to the evidence for each person: higher rejects fewer.",
        limits=(-10, 10),
        live=True,
    )
    vehicle_caution: float = setting(
        0.0,
        "Log-odds added to the evidence for each vehicle: higher rejects fewer.",
        limits=(-10, 10),
        live=True,
    )


def validate(settings: Any) -> None:
    """Convert and check each field of a dataclass declared with `setting`, in place."""
    for declared in fields(settings):
        value = checked(declared, getattr(settings, declared.name))
        object.__setattr__(settings, declared.name, value)


def checked(declared: Field[Any], value: Any) -> Any:
    """The value in the setting's own type. Text is parsed, and `1` and `1.0` are the same."""
    kind, limits, choices = (
        type(declared.default),
        *map(declared.metadata.get, ("limits", "choices")),
    )
    stated = f"The setting {declared.name} is {value!r:.60}"
    try:
        value = _converted(value, kind)
    except (ValueError, OverflowError):
        raise InputError(f"{stated}: give {_KINDS[kind]}, such as {declared.default!r}.") from None
    if limits and not limits[0] <= value <= limits[1]:
        raise InputError(f"{stated}: give a value from {limits[0]:g} to {limits[1]:g}.")
    if choices:
        spellings = {choice.lower(): choice for choice in choices}
        if value.strip().lower() not in spellings:
            raise InputError(f"{stated}: choose one of {', '.join(filter(None, choices))}.")
        return spellings[value.strip().lower()]
    return value


def load_settings(
    path: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """The defaults, then a YAML file (flat, or a ROS parameter file), then the overrides."""
    values = {**(_read_values(path) if path else {}), **(overrides or {})}
    for name in values:
        if name not in _names():
            close = _close_to(name)
            remedy = f"did you mean {close}?" if close else f"choose from {', '.join(_names())}."
            raise InputError(f"Unknown setting {name!r:.60}: {remedy}")
    return Settings(**values)


def _converted(value: Any, kind: type) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if kind is bool and str(value).lower() in _TRUTH:
        return _TRUTH[str(value).lower()]
    if kind is str and isinstance(value, str):
        return value
    if kind in (int, float) and isinstance(value, str | numbers.Real):
        amount = number(str(value))
        if math.isfinite(amount) and kind(amount) == amount:
            return kind(amount)
    raise ValueError(value)


def _names() -> list[str]:
    return [declared.name for declared in fields(Settings)]


def _close_to(name: str) -> str:
    return "".join(difflib.get_close_matches(name.lower(), _names(), n=1, cutoff=0.8))


def _read_values(path: str | os.PathLike[str]) -> dict[str, Any]:
    document = read_yaml(path)
    sections = list(parameter_sections(document))
    if not sections:
        return document
    # As in ROS, a named node's section overrides a wildcard's.
    sections.sort(key=lambda section: "*" not in section[0])
    values = {name: value for _, section in sections for name, value in section.items()}
    of_nodes = [name for name in values if name not in _names() and not _close_to(name)]
    if of_nodes:
        logging.getLogger(__name__).warning(
            "%s: ignoring what is not a setting of the pipeline: %s.", path, ", ".join(of_nodes)
        )
    return {name: value for name, value in values.items() if name not in of_nodes}


def parameter_sections(tree: dict[str, Any], node: str = "") -> Iterator[tuple[str, Any]]:
    """(node name, parameters) for each node of a ROS parameter file."""
    for key, branch in tree.items():
        if key == "ros__parameters" and isinstance(branch, dict):
            yield node, branch
        elif isinstance(branch, dict):
            yield from parameter_sections(branch, f"{node}/{str(key).strip('/')}")
