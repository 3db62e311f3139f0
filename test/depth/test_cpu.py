"""The vector kernels against a plain NumPy version that stores every volume."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding
from stereo_scenes import layered_pair

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import cpu, sgm_ops
from context_proposals.depth.sgm_ops import Search

# Makes Numba take this machine for another, and compiles the kernels without running them.
CROSS_COMPILE = """
import sys
from llvmlite import binding

binding.initialize_all_targets()
binding.initialize_all_asmprinters()
binding.get_process_triple = lambda: sys.argv[1]

from numba import float32, int16, int64, types, uint8
from context_proposals.depth import cpu

image, cells, disparity = uint8[:, :, ::1], int16[:, ::1], float32[:, ::1]
for kernel, signature in [
    (cpu._match_strips, (int64, int64, image, image, int64, int64, int64, cells)),
    (cpu._finish_rows, (int64, int64, cells, int64, disparity)),
    (cpu._cloud, (disparity, types.UniTuple(float32, 6), float32[:, :, ::1])),
]:
    kernel.compile(signature)
    print(kernel.inspect_asm(signature))
"""


def shifted(array, down, right, fill):
    """The array's value at (y + down, x + right)."""
    padded = np.pad(array, 3, constant_values=fill)
    return padded[3 + down :, 3 + right :][: array.shape[0], : array.shape[1]]


def plain_census(image):
    grey = image.astype(int) if image.ndim == 2 else (image @ np.array([1, 2, 1]) + 2) // 4
    grey = np.pad(grey, [(0, side % 2) for side in grey.shape], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(grey, 3, "edge"), (7, 7))
    return grey, windows[..., ::3, ::3].reshape(*grey.shape, 9) > grey[..., None]


def plain_penalties(costs, grey, weight=1):
    """Hirschmüller's recurrence along the first axis, less each cell's own cost."""
    penalties = np.zeros_like(costs)
    for i in range(1, len(costs)):
        path = penalties[i - 1] + costs[i - 1]
        path -= path.min(-1, keepdims=True)
        padded = np.pad(path, [(0, 0), (1, 1)], constant_values=999)
        step = np.minimum(padded[:, :-2], padded[:, 2:]) + sgm_ops.STEP_PENALTY
        contrast = abs(grey[i] - grey[i - 1])
        jump = np.maximum(sgm_ops.JUMP_PENALTY - contrast // 2, sgm_ops.EDGE_JUMP_PENALTY)
        jump = (weight * jump).astype(int)
        penalties[i] = np.minimum(np.minimum(path, step), jump[:, None])
    return penalties


def plain_sums(grey, left_bits, right_bits, disparities):
    height, width = grey.shape
    sources = np.arange(width)[:, None] - disparities
    seen = (
        right_bits[:, sources.clip(0, width - 1)] & ((sources >= 0) & (sources < width))[..., None]
    )
    costs = (seen != left_bits[:, :, None]).sum(-1).reshape(height // 2, 2, width // 2, 2, -1)
    costs, grey = np.minimum(costs.sum((1, 3)), sgm_ops.MAX_COST), grey[::2, ::2]
    sums = 2 * costs
    for order in (np.s_[:], np.s_[::-1]):
        across = plain_penalties(costs.swapaxes(0, 1)[order], grey.T[order])
        sums += across[order].swapaxes(0, 1)
    strip = sgm_ops.strip_rows(len(costs))
    for top in range(0, len(costs), strip):
        rows = np.s_[top : top + strip + sgm_ops.RUN_UP]
        upward = plain_penalties(costs[rows][::-1], grey[rows][::-1], weight=1.5)
        sums[top : top + strip] += upward[::-1][:strip]
    return costs, sums


def plain_cells(costs, sums, textured, disparities, width):
    cells = np.full(sums.shape[:2], np.nan)
    targets = 2 * np.arange(sums.shape[1])[:, None] - disparities
    for y, x in np.argwhere(textured):
        curve = sums[y, x]
        best = np.flatnonzero(curve == curve.min())
        d = best[-1]
        if d == len(curve) - 1 or d - best[0] > 1 or not 0 <= targets[x, d] < width:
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


def plain_match(left, right, search):
    (grey, left_bits), (_, right_bits) = plain_census(left), plain_census(right)
    disparities = search.lowest + np.arange(search.lanes)
    costs, sums = plain_sums(grey, left_bits, right_bits, disparities)
    textured = left_bits.reshape(len(sums), 2, -1, 2, 9).any((1, 3, 4))
    cells = plain_cells(costs, sums, textured, disparities, left.shape[1])

    def steps(rows, columns):
        offsets = itertools.product(range(-rows, rows + 1), range(-columns, columns + 1))
        return np.array([shifted(cells, *offset, np.nan) - cells for offset in offsets])

    support = (
        abs(steps(sgm_ops.SUPPORT_ROWS, sgm_ops.SUPPORT_COLUMNS)) <= sgm_ops.SAME_SURFACE
    ).sum(0)
    near = abs(steps(1, 1)) <= sgm_ops.SAME_SLOPE
    mean = np.where(near, steps(1, 1), 0).sum(0) / np.maximum(near.sum(0), 1)
    cells = np.where(support >= sgm_ops.MIN_SUPPORT, cells + np.floor(mean + 0.5), np.nan)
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
    search=st.builds(Search, st.integers(-12, 5), st.sampled_from([64, 128, 192])),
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
    np.testing.assert_array_equal(cpu.match(left, right, search, threads), expected)


def test_a_sum_fits_in_a_byte():
    assert 2 * sgm_ops.MAX_COST + 3.5 * sgm_ops.JUMP_PENALTY < 255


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
