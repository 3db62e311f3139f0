"""The forms that results take, from which the text, the JSON and the page are all made."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate


@dataclass(frozen=True)
class Table:
    """Cells by row and column name."""

    title: str
    rows: Mapping[str, Mapping[str, Any]]
    note: str = ""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))

    def cells(self) -> list[list[str]]:
        """Each row's name and its values, as text."""
        return [
            [name, *(_written(row.get(column, math.nan)) for column in self.columns)]
            for name, row in self.rows.items()
        ]

    def figures(self) -> Any:
        return self.rows


@dataclass(frozen=True)
class Chart:
    """Named series of (x, y) values. Those named in `dotted` are points, the rest lines."""

    title: str
    axes: tuple[str, str]
    series: Mapping[str, tuple[Any, Any]]
    dotted: Sequence[str] = ()
    x_scale: str = "linear"
    x_limits: tuple[float, float] | None = None
    note: str = ""

    def figures(self) -> Any:
        return {
            name: dict(zip(self.axes, values, strict=True)) for name, values in self.series.items()
        }


@dataclass(frozen=True)
class Exhibit:
    """One box in an image file."""

    image: Path
    xyxy: np.ndarray
    caption: str


@dataclass(frozen=True)
class Gallery:
    title: str
    exhibits: Sequence[Exhibit]
    note: str = ""

    def figures(self) -> Any:
        return [{"frame": e.image.stem, "box": e.xyxy, "caption": e.caption} for e in self.exhibits]


Finding = Table | Chart | Gallery


@dataclass(frozen=True)
class Report:
    """`about` says what was measured. Each finding's key names it in the JSON."""

    about: dict[str, Any]
    findings: dict[str, Finding] = field(default_factory=dict)

    def as_json(self) -> str:
        figures = {key: finding.figures() for key, finding in self.findings.items()}
        return json.dumps(_plain({"about": self.about, **figures}), indent=1) + "\n"

    def as_text(self) -> str:
        """The tables, in Markdown."""
        parts = []
        for table in self.findings.values():
            if isinstance(table, Table) and table.rows:
                rows = [list(map(_inert, row)) for row in (["", *table.columns], *table.cells())]
                grid = tabulate(rows, "firstrow", "github", disable_numparse=True)
                parts += [table.title, grid, table.note]
        return "\n\n".join(filter(None, parts))


def _inert(text: str) -> str:
    """A user's folder name must not end a cell, or steer the terminal."""
    return "".join(c if c.isprintable() and c != "|" else " " for c in text)


def _written(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    return "-" if math.isnan(value) else f"{value:.{2 if math.fabs(value) < 10 else 1}f}"


def _plain(value: Any) -> Any:
    """In JSON's types, which lack NaN and infinity."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return round(float(value), 4) if math.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
