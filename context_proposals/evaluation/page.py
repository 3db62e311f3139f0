"""A report as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
from functools import lru_cache
from importlib import resources

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from context_proposals.evaluation.report import Chart, Exhibit, Gallery, Report, Table
from context_proposals.io.pictures import read_image
from context_proposals.messages.overlay import REJECTED

THUMBNAIL, SURROUND = 150, 1.8  # pixels; how many times its box a thumbnail spans
MAX_EXHIBITS = 1000  # about 7 MB
# Okabe and Ito's palette for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

_image = lru_cache(maxsize=1)(read_image)


def as_html(report: Report) -> str:
    source = (
        resources.files("context_proposals.evaluation").joinpath("page.html").read_text("utf-8")
    )
    return jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        report=report,
        kind=lambda finding: {Table: "table", Chart: "chart", Gallery: "gallery"}[type(finding)],
        drawn=_drawn,
        thumbnail=_thumbnail,
        max_exhibits=MAX_EXHIBITS,
    )


def _drawn(chart: Chart) -> str:
    figure = Figure(figsize=(5.2, 3.7), tight_layout=True)
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS)
    lines = []
    for name, (x, y) in chart.series.items():
        style = "o" if name in chart.dotted else "-"
        lines += axes.plot(x, y, style, markersize=8 if len(x) == 1 else 3, mew=0, alpha=0.8)
    axes.set(xlabel=chart.axes[0], ylabel=chart.axes[1], xscale=chart.x_scale, xlim=chart.x_limits)
    axes.grid(alpha=0.3)
    # Series are named after users' folders, and Matplotlib reads $...$ as mathematics.
    axes.legend(lines, [name.replace("$", r"\$") for name in chart.series], fontsize="small")
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    return _data_address("png", file.getvalue())


def _thumbnail(exhibit: Exhibit) -> str:
    corners = exhibit.xyxy.reshape(2, 2)
    scale = THUMBNAIL / (SURROUND * max(np.ptp(corners, axis=0).max(), 1))
    shift = THUMBNAIL / 2 - scale * corners.mean(axis=0)
    move = np.column_stack([scale * np.eye(2), shift])
    picture = cv2.warpAffine(np.atleast_3d(_image(exhibit.image)), move, (THUMBNAIL, THUMBNAIL))
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    cv2.rectangle(picture, *np.rint(scale * corners + shift).astype(int).tolist(), REJECTED)
    return _data_address("jpeg", cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 80))[1])


def _data_address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
