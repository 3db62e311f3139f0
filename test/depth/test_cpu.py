"""The vector kernels against a plain NumPy version that stores every volume."""

import itertools
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding
from stereo_scenes import layered_pair

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import cpu, cpu_matching, sgm_ops
from context_proposals.depth.grid import Grid, Search

# Makes Numba take this machine for another, and compiles the kernels without running them.
CROSS_COMPILE = """
import sys
from llvmlite import binding

binding.initialize_all_targets()
binding.initialize_all_asmprinters()
binding.get_process_triple = lambda: sys.argv[1]

from numba import float32, int16, int64, types, uint8
from context_proposals.depth import cpu, cpu_matching

cells, grey, volume = int16[:, ::1], uint8[:, ::1], uint8[:, :, ::1]
planes, scratch = uint8[:, :, :, ::1], (volume, volume, uint8[::1], int16[::1])
strip = planes, grey, int64, int64, int64, *scratch, cells
for kernel, signature in [
    (cpu_matching._KERNELS[128], strip),
    (cpu._despeckle, (int64, int64, cells, cells)),
    (cpu._cloud, (float32[:, ::1], types.UniTuple(float32, 6), float32[:, :, ::1])),
]:
    kernel.compile(signature)
    print(kernel.inspect_asm(signature))
"""


def shifted(array, down, right, fill):
    """The array's value at (y + down, x + right)."""
    padded = np.pad(array, 3, constant_values=fill)
    return padded[3 + down :, 3 + right :][: array.shape[0], : array.shape[1]]


def plain_census(image):
    """The grey pixels, with an even size, and their narrow and wide bits."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    sharp = np.pad(grey, [(6, 6 + side % 2) for side in grey.shape], "edge")
    blurred = cv2.GaussianBlur(sharp, (3, 3), 0)
    noisy = sharp.astype(int) + (sharp >= sgm_ops.NOISY_LEVEL)
    bits = [
        np.dstack([np.roll(plane, -offset, (0, 1)) > centre for offset in offsets])[6:-6, 6:-6]
        for plane, centre, offsets in zip(
            (sharp, blurred), (noisy, blurred), sgm_ops.NEIGHBOURS, strict=True
        )
    ]
    return sharp[6:-6, 6:-6].astype(int), *bits


def in_cells(pixels):
    return pixels[::2, ::2] + pixels[::2, 1::2] + pixels[1::2, ::2] + pixels[1::2, 1::2]


def on_diagonals(pixels):
    return pixels[::2, ::2] + pixels[1::2, 1::2]


def plain_distances(left_bits, right_bits, disparities):
    width = left_bits.shape[1]
    sources = np.arange(width)[:, None] - disparities
    inside = (sources >= 0) & (sources < width)
    seen = right_bits[:, sources.clip(0, width - 1)] & inside[..., None]
    return (seen != left_bits[:, :, None]).sum(-1)


def plain_path(costs, grey, nearer, farther, limits):
    """Hirschmüller's recurrence along the first axis."""
    paths, (highest, lowest, rate) = costs.copy(), limits
    for i in range(1, len(costs)):
        path = paths[i - 1] - paths[i - 1].min(-1, keepdims=True)
        padded = np.pad(path, [(0, 0), (1, 1)], constant_values=999)
        step = np.minimum(padded[:, :-2] + nearer, padded[:, 2:] + farther)
        jump = np.maximum(highest - rate * abs(grey[i] - grey[i - 1]) // 8, lowest)
        paths[i] += np.minimum(np.minimum(path, step), jump[:, None])
    return paths


def plain_sums(costs, grey, strip):
    sums = np.zeros_like(costs)
    for order in (np.s_[:], np.s_[::-1]):
        penalties = sgm_ops.ROW_STEP, sgm_ops.ROW_STEP, sgm_ops.ROW_JUMP
        across = plain_path(costs.swapaxes(0, 1)[order], grey.T[order], *penalties)
        sums += across[order].swapaxes(0, 1)
    steps = sgm_ops.GROUND_STEP, sgm_ops.OVERHANG_STEP
    for top in range(0, len(costs), strip):
        rows = np.s_[top : top + strip + sgm_ops.RUN_UP]
        upward = plain_path(costs[rows][::-1], grey[rows][::-1], *steps[::-1], sgm_ops.COLUMN_JUMP)
        rows = np.s_[max(top - sgm_ops.RUN_UP, 0) : top + strip]
        downward = plain_path(costs[rows], grey[rows], *steps, sgm_ops.COLUMN_JUMP)
        sums[top : top + strip] += upward[::-1][:strip] + downward[top - rows.start :]
    return sums


def plain_cells(costs, sums, textured, disparities):
    cells = np.full(sums.shape[:2], np.nan)
    targets = 2 * np.arange(sums.shape[1])[:, None] - disparities
    for y, x in np.argwhere(textured):
        curve = sums[y, x]
        d = np.flatnonzero(curve == curve.min())[-1]
        close = np.flatnonzero(curve < curve.min() + sgm_ops.UNIQUENESS)
        if (
            d == len(curve) - 1
            or max(abs(close - d)) > 1
            or not 0 <= targets[x, d] < 2 * len(targets)
        ):
            continue
        if curve[d] > sums[y][targets == targets[x, d]].min() + sgm_ops.RIVAL_MARGIN:
            continue
        beside = np.clip([x - 1, x, x + 1], 0, sums.shape[1] - 1)
        lower, middle, upper = (curve + sgm_ops.RAW_WEIGHT * costs[y, beside].sum(0))[
            [d - 1, d, d + 1]
        ]
        slope = max(lower - middle, upper - middle, 1)
        fraction = np.clip((lower - upper) / (2 * slope), -0.5, 0.5) if d else 0
        cells[y, x] = np.floor(16 * (d + fraction) + 0.5)
    return cells


def plain_fill(cells, grey, longest, slope):
    for line, levels in zip(cells, grey, strict=True):
        for a, b in itertools.pairwise(np.flatnonzero(np.isfinite(line))):
            allowed = slope * (b - a) + min(line[a], line[b]) * sgm_ops.GAP_TOLERANCE // 64
            if b - a - 1 <= longest and abs(line[a] - line[b]) <= allowed:
                for x in range(a + 1, b):
                    if (
                        b - a == 2
                        or min(abs(levels[[a, b]] - levels[x])) <= sgm_ops.SAME_BRIGHTNESS
                    ):
                        line[x] = (line[a] * (b - x) + line[b] * (x - a)) // (b - a)


def plain_match(left, right, search):
    (grey, narrow, wide), (_, right_narrow, right_wide) = plain_census(left), plain_census(right)
    disparities, brightness = search.lowest + np.arange(search.lanes), (in_cells(grey) + 2) // 4
    costs = in_cells(plain_distances(narrow, right_narrow, disparities))
    costs += (on_diagonals(plain_distances(wide, right_wide, disparities)) + 1) // 2
    costs = np.minimum(costs, sgm_ops.MAX_COST)
    sums = plain_sums(costs, brightness, Grid.of(left.shape).strip_rows)
    textured = in_cells(narrow.any(-1)) | on_diagonals(wide.any(-1))
    cells = plain_cells(costs, sums, textured, disparities)

    def steps(rows, columns):
        offsets = itertools.product(range(-rows, rows + 1), range(-columns, columns + 1))
        return np.array([shifted(cells, *offset, np.nan) - cells for offset in offsets])

    support = (
        abs(steps(sgm_ops.SUPPORT_ROWS, sgm_ops.SUPPORT_COLUMNS)) <= sgm_ops.SAME_SURFACE
    ).sum(0)
    near = abs(steps(1, 1)) <= sgm_ops.SAME_SLOPE
    mean = np.where(near, steps(1, 1), 0).sum(0) / np.maximum(near.sum(0), 1)
    cells = np.where(support >= sgm_ops.MIN_SUPPORT, cells + np.floor(mean + 0.5), np.nan)
    plain_fill(cells, brightness, *sgm_ops.ROW_GAP)
    plain_fill(cells.T, brightness.T, *sgm_ops.COLUMN_GAP)
    disparity = np.empty(grey.shape)
    for y, x in itertools.product((0, 1), repeat=2):
        pulls = np.array(
            [shifted(cells, 2 * y - 1, 0, np.nan), shifted(cells, 0, 2 * x - 1, np.nan)]
        )
        pulls = np.where(abs(pulls - cells) <= sgm_ops.SAME_SLOPE, pulls - cells, 0)
        disparity[y::2, x::2] = (cells + pulls.sum(0) / 4) / 16 + search.lowest
    return np.float32(disparity[: left.shape[0], : left.shape[1]])


@settings(max_examples=25)
@given(
    height=st.integers(16, 70),
    width=st.integers(24, 150),
    channels=st.sampled_from([(), (3,)]),
    search=st.builds(Search, st.integers(-12, 5), st.sampled_from([64, 128, 192, 256])),
    threads=st.integers(1, 5),
    seed=st.integers(0, 99),
)
def test_equals_the_plain_version(height, width, channels, search, threads, seed):
    # The nearer layer lies where two vectors meet.
    layers = [(width // 2, 4, width - 5, height - 4, search.lowest + 63.5)]
    left, right = layered_pair((height, width, *channels), search.lowest + 3.4, layers, seed, 8)
    left[:12, :12] = 255
    expected = plain_match(left, right, search)
    assert np.isfinite(expected).any()
    found = cpu.match(left, right, [(Grid.of(left.shape), search)], threads)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(16, 16), (17, 8192), (8191, 17), (8191, 125), (125, 8191)])
def test_what_recycled_memory_held_does_not_show(shape, monkeypatch):
    left, right = layered_pair(shape, 2.5)
    grid, found = Grid.of(shape), []
    passes = [(grid, Search(-3, 128)), (grid.upright, Search(-5, 64))][: grid.scale_x]
    for level in (0, 255):
        for module in (cpu, cpu_matching):
            monkeypatch.setattr(module, "recycled", lambda s, t, n=level: np.full(s, n, t))
        found.append(cpu.match(left, right, passes, 2))
    assert np.nanmedian(found[0]) == pytest.approx(2.5, abs=0.3)
    np.testing.assert_array_equal(*found)


def test_a_sum_fits_in_a_byte():
    largest = 4 * sgm_ops.MAX_COST + 2 * (sgm_ops.ROW_JUMP[0] + sgm_ops.COLUMN_JUMP[0])
    assert largest + sgm_ops.UNIQUENESS < 255


def test_the_cloud_projects_back_onto_both_images():
    left_p = np.array([[700, 0, 40, 0], [0, 650, 20, 0], [0, 0, 1, 0]])
    right_p = np.array([[700, 0, 43, -210], [0, 650, 20, 0], [0, 0, 1, 0]])
    disparity = np.random.default_rng(0).uniform(-2, 90, (31, 77)).astype(np.float32)
    disparity[0, :3] = np.nan, -3, -4
    points = cpu.cloud(disparity, StereoCamera.from_projections(left_p, right_p))
    assert np.isnan(points[0, :3]).all()
    y, x = np.indices(disparity.shape)
    for projection, columns in ((left_p, x), (right_p, x - disparity)):
        seen = points @ projection[:, :3].T + projection[:, 3]
        np.testing.assert_allclose((seen[..., 0] / seen[..., 2])[1:], columns[1:], atol=1e-3)
        np.testing.assert_allclose((seen[..., 1] / seen[..., 2])[1:], y[1:], atol=1e-3)


@pytest.mark.parametrize(
    ("triple", "processor", "instructions"),
    [
        ("aarch64-unknown-linux-gnu", "cortex-a78", ["cnt\tv", "uminv", "uqadd\tv"]),
        ("x86_64-unknown-linux-gnu", "haswell", ["vpshufb", "vphminposuw", "vpaddusb\t%ymm"]),
    ],
    ids=["neon", "avx2"],
)
def test_compiles_to_the_vector_instructions_of(triple, processor, instructions, tmp_path):
    binding.initialize_all_targets()
    try:
        binding.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip(f"this llvmlite was built without {triple}")
    environment = {
        **os.environ,
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-c", CROSS_COMPILE, triple]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [name for name in instructions if name not in done.stdout] == []
