"""The CUDA kernels: equal to the CPU's in the simulator, and compiled for real GPUs."""

from types import SimpleNamespace

import numpy as np
import pytest
from cuda_simulator import simulate
from stereo_scenes import layered_pair

from context_proposals.core.camera import StereoCamera
from context_proposals.core.settings import Settings
from context_proposals.depth import StereoMatcher, grid
from context_proposals.runtime.cuda import device_copy


def equals_the_cpu(shape, offset, grey_right=False):
    camera = StereoCamera(700, 690, 15, 8, 0.5, offset)
    left, right = layered_pair(shape, offset + 2.3, [(12, 2, 24, 14, offset + 6)])
    right = right[..., 1] if grey_right else right
    on_cpu, on_gpu = (
        StereoMatcher(Settings(device=device)).measure(left, right, camera)
        for device in ("cpu", "cuda")
    )
    assert device_copy(on_gpu.disparity)
    assert np.isfinite(on_cpu.disparity).mean() > 0.2
    np.testing.assert_array_equal(on_gpu.disparity, on_cpu.disparity)
    np.testing.assert_array_equal(on_gpu.points, on_cpu.points)


def test_the_simulator_equals_the_cpu():
    pytest.importorskip("numba_cuda")
    simulate(__file__)


@pytest.mark.parametrize("capability", [(8, 7), (9, 0)], ids=["jetson_orin", "h100"])
def test_kernels_compile_to_ptx(capability, monkeypatch):
    pytest.importorskip("numba_cuda")
    from numba import cuda, float32, int16, int32, int64, types, uint8, uint16

    from context_proposals.depth import gpu_kernels as kernels

    # Device functions ask the GPU what to compile for, and there may be none.
    gpu = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: gpu)
    size, lens = types.UniTuple(int64, 4), types.UniTuple(float32, 6)
    pixels, codes, volumes, cells = uint8[::1], int64[::1], uint16[::1], int16[::1]
    for kernel, signature in [
        (kernels.describe, (pixels, size, int64, int64, codes)),
        (kernels.aggregate(128), (pixels, codes, size, int64, volumes)),
        (kernels.choose(128), (volumes, codes, size, int64, int32[::1], cells)),
        (kernels.despeckle, (cells, size, cells)),
        (kernels.fill, (cells, pixels, int64, int64, int64, int64, types.UniTuple(int64, 2))),
        (kernels.enlarge, (cells, size, int64, int64, int64, types.boolean, float32[::1])),
        (kernels.cloud, (float32[::1], int64, int64, lens, float32[::1])),
    ]:
        ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=capability)
        assert ".target sm_{}{}".format(*capability) in ptx
        assert ".local" not in ptx, "a thread's lanes must stay in registers"


if __name__ == "__main__":
    equals_the_cpu((17, 29, 3), offset=-4, grey_right=True)
    grid.MAX_PIXELS = 400  # Halves this pair, and adds the second pass.
    equals_the_cpu((35, 27), offset=-1)
