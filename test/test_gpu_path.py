"""A frame's CUDA kernels: equal to the CPU's in the simulator, and compiled for real GPUs."""

import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from cuda_simulator import simulate

from context_proposals import Pipeline, Settings, StereoCamera
from context_proposals.depth import Depth
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.features import describe
from context_proposals.proposals.forest import Forest
from context_proposals.runtime import onnx_session
from context_proposals.runtime.cuda import attach, device_copy
from context_proposals.semantics import Semantics, labels
from context_proposals.semantics.layout import INPUT, OUTPUTS
from context_proposals.semantics.network import network_input

SIZE = (27, 45)
CAMERA = StereoCamera(40, 40, 22, 2, 0.5)
FLOOR = np.outer(np.arange(SIZE[0]) - 2, np.full(SIZE[1], 0.4))
IMAGE = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)


class Network:
    """Answers random bytes, on either device, and keeps the image that it was given."""

    def run(self, _names, feed):
        self.seen = np.array(feed[INPUT])
        shape = (1, self.seen.shape[1] // 8, self.seen.shape[2] // 2)
        rng = np.random.default_rng(1)
        return [rng.integers(100, 170, (*shape, n), np.uint8) for n in (48, 20, 16, 64)]

    def run_in_place(self, _device, inputs, outputs):
        values = self.run(None, {INPUT: inputs[INPUT].download()})
        for name, value in zip(OUTPUTS, values, strict=True):
            outputs[name].grid.copy_to_device(value)


def the_scene_equals_the_cpus():
    on_cpu, on_gpu = (Semantics(Settings(device=device)) for device in ("cpu", "cuda"))
    grey = np.ascontiguousarray(IMAGE[..., 0])
    for image in (IMAGE, grey):
        ours, theirs = on_gpu.infer(image), on_cpu.infer(image)
        resized = network_input(image, Settings().network_pixels)
        assert np.abs(on_gpu._session.seen.ravel() - resized.ravel().astype(int)).max() <= 1
        for name in ("probabilities", "features", "dense"):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert device_copy(ours.probabilities) and not device_copy(theirs.probabilities)
    for size in (SIZE, (7, 13)):
        np.testing.assert_array_equal(*(labels(replace(s, size=size)) for s in (ours, theirs)))
    return ours


def stumps(count, seed):
    """Trees of one split, on the head's votes and on the geometry, which may be NaN."""
    rng = np.random.default_rng(seed)
    roots = np.arange(0, 3 * count, 3, dtype=np.int32)
    feature = np.full(3 * count, -1, np.int16)
    feature[roots] = rng.choice([0, 1, 2, 142, 143, 144], count)
    value = rng.random(3 * count).astype(np.float32)
    return Forest(roots, feature, value, np.repeat(roots + 2, 3), rng.random(3 * count) < 0.5)


def boxes_equal_the_cpus(scene):
    from context_proposals.proposals import gpu

    xyxy = np.array([[3, 4, 20.5, 25], [30.2, 1, 44, 9.7], [-9, -5, 60, 40]])
    forests, depth = [stumps(70, 0), stumps(3, 1)], Depth(FLOOR, CAMERA)
    assert depth.ground
    on_host = replace(scene, probabilities=scene.probabilities.copy())
    for evidence in (Evidence(scene, {}, depth), Evidence(scene, {}, None)):
        features = describe(evidence, xyxy)
        expected = describe(replace(evidence, scene=on_host), xyxy)
        # The simulator follows NumPy's promotion of scalars, which is narrower than Numba's.
        np.testing.assert_allclose(features, expected, rtol=1e-5, atol=1e-6)
        for forest in forests:
            votes = gpu.predict(forest, device_copy(features), len(features))
            np.testing.assert_allclose(votes, forest.predict(features), rtol=1e-12)
    assert len(describe(evidence, xyxy[:0])) == 0
    integrals = device_copy(scene.probabilities).sums
    for ours, grid in zip(integrals, (scene.probabilities, scene.features), strict=True):
        sums = np.pad(grid.astype(int).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
        np.testing.assert_array_equal(ours.download(), sums)


def the_stages_follow_the_scene():
    from context_proposals.proposals import proposer

    proposer.candidates = lambda *_: np.array([[3.0, 4, 20, 25], [22, 6, 40, 20]])
    ours, theirs = (
        Pipeline(Settings(device=device)).process(IMAGE, camera=CAMERA, disparity=FLOOR)
        for device in ("cuda", "cpu")
    )
    assert device_copy(ours.evidence.scene.probabilities).sums
    for name in ("proposals", "objects"):
        for field in ("xyxy", "scores"):
            values = (getattr(getattr(result, name), field) for result in (ours, theirs))
            np.testing.assert_allclose(*values, rtol=1e-3)


def a_download_is_not_reused_while_a_view_of_it_lives():
    from context_proposals.runtime.cuda.device_buffer import DeviceBuffer

    held = [DeviceBuffer.of(np.full((2, 3), n)).download()[1:, 1] for n in range(40)]
    assert np.concatenate(held).tolist() == list(range(40))


def test_the_simulator_equals_the_cpu():
    pytest.importorskip("numba_cuda")
    simulate(__file__)


def test_a_device_copy_belongs_to_one_array_and_goes_with_it():
    host, copy = np.zeros(3), Network()
    alive = weakref.ref(copy)
    attach(host, copy)
    assert device_copy(host) is copy
    assert device_copy(host[:]) is device_copy(host.copy()) is None
    del host, copy
    assert alive() is None


@pytest.mark.parametrize("capability", [(8, 7), (9, 0)], ids=["jetson_orin", "h100"])
def test_kernels_compile_to_ptx(capability, monkeypatch):
    pytest.importorskip("numba_cuda")
    from numba import boolean, cuda, float32, float64, int16, int32, int64, njit, types, uint8

    from context_proposals.proposals import gpu_kernels as boxes
    from context_proposals.proposals.dense import overlap
    from context_proposals.semantics import gpu_kernels as pixels

    # As on a first start, when the CPU has just compiled a function that the GPU's kernels share.
    njit(lambda box: overlap(box, box))((0.0, 0.0, 1.0, 1.0))
    # Device functions ask the GPU what to compile for, and there may be none.
    gpu = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: gpu)
    flat, plane, grid, batch = (types.Array(uint8, axes, "C") for axes in (1, 2, 3, 4))
    sums, floats, doubles, same = int32[:, :, ::1], float32[:, ::1], float64[:, ::1], types.UniTuple
    view = types.Tuple([same(float32, 6), same(float32, 4), same(float64, 2)])
    nodes = types.Tuple([kind[::1] for kind in (int32, int16, float32, int32, boolean)])
    for kernel, signature in [
        (pixels.resize, (flat, same(int64, 3), flat, same(int64, 2))),
        (pixels.unpack, (batch, batch, batch, grid, grid, plane)),
        (pixels.label_pixels, (grid, plane, plane)),
        (boxes.sum_across, (grid, batch, sums, sums)),
        (boxes.sum_down, (sums, sums)),
        (boxes.describe, (grid, sums, sums, floats, view, doubles, floats)),
        (boxes.vote, (nodes, floats, float64[::1])),
    ]:
        ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=capability)
        assert ".target sm_{}{}".format(*capability) in ptx
        if kernel in (pixels.unpack, pixels.label_pixels):
            assert "fma.rn.f32" not in ptx, "a fused product rounds unlike the CPU's"
            assert "mul.rn.f32" in ptx


if __name__ == "__main__":
    onnx_session.on_cpu = onnx_session.on_gpu = lambda *_, **__: Network()
    onnx_session.run_in_place = Network.run_in_place
    a_download_is_not_reused_while_a_view_of_it_lives()
    boxes_equal_the_cpus(the_scene_equals_the_cpus())
    the_stages_follow_the_scene()
