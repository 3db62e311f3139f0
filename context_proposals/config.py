"""The settings, each declared once with its type, range and help.

ROS parameters, YAML files, command-line overrides and the reference page all come from here.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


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
class Settings:
    """What a user may choose. The defaults suit any rectified street camera."""

    model: str = setting("", "Model folder. Empty means the shipped model.")
    device: str = setting("auto", "Where to compute.", choices=("auto", "cpu", "cuda"))
    threads: int = setting(0, "CPU threads for all stages; 0 chooses.", limits=(0, 64))
    min_depth: float = setting(
        0.0, "Nearest distance to measure, in metres; 0 derives it from the camera.", limits=(0, 50)
    )
    proposals: int = setting(100, "Proposals a frame.", limits=(1, 2000), live=True)
    missed_score: float = setting(
        0.5, "Least score of an object reported as missed.", limits=(0, 1), live=True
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
