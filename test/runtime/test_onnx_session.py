import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from context_proposals import InputError, Settings
from context_proposals.core.model_folder import ModelFolder
from context_proposals.runtime import onnx_session
from context_proposals.runtime.onnx_session import CPU, CUDA
from context_proposals.semantics import Semantics
from context_proposals.semantics.layout import INPUT, OUTPUTS
from context_proposals.semantics.network import HALF_FILE, INT8_FILE


def in_memory(array):
    return SimpleNamespace(shape=array.shape, address=array.ctypes.data)


def test_binding_fills_our_memory_with_the_half_networks_answer():
    image = np.random.default_rng(0).integers(0, 256, (1, 32, 16, 12), np.uint8)
    half, int8 = (
        onnx_session.on_cpu(ModelFolder().read(name), name, Settings())
        for name in (HALF_FILE, INT8_FILE)
    )
    outputs = {name: np.zeros_like(int8.run([name], {INPUT: image})[0]) for name in OUTPUTS}
    bound = {name: in_memory(array) for name, array in outputs.items()}
    onnx_session.run_in_place(half, "cpu", {INPUT: in_memory(image)}, bound)
    for name, array in outputs.items():
        np.testing.assert_array_equal(array, half.run([name], {INPUT: image})[0])
    with pytest.raises(InputError, match="fails on cpu"):
        onnx_session.run_in_place(half, "cpu", {INPUT: in_memory(image[..., :5])}, bound)


def test_no_layer_of_our_network_may_fall_to_the_cpu_but_a_detectors_may(runtime):
    for model, forbidden in ((b"ours", "1"), ("yolo.onnx", "0")):
        assert onnx_session.on_gpu(model, "network", Settings()).get_providers()[0] == CUDA
        options, _ = runtime.opened[-1]
        assert options.get_session_config_entry("session.disable_cpu_ep_fallback") == forbidden


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"working": []}, "does not start"),
        ({"working": [], "raises": "out of memory"}, "out of memory"),
        ({"working": [], "raises": "nodes that are assigned to the default CPU EP"}, "not start"),
        ({"missing": {"cuda": "libcublas.so.13"}}, "CUDA libraries are missing: libcublas.so.13"),
    ],
)
def test_a_provider_that_does_not_load_is_never_passed_over_in_silence(
    runtime, caplog, change, reason
):
    vars(runtime).update(change)
    with pytest.raises(InputError, match=f"{reason}.*install_gpu"):
        onnx_session.on_gpu(b"", "network", Settings(device="cuda"))
    assert onnx_session.on_gpu(b"", "network", Settings()) is None
    assert reason in caplog.text


def test_deviation_is_in_units_of_the_spread_and_forgives_rounding_on_a_blank_image():
    spread = np.array([[0, 200], [40, 240]], np.uint8)
    assert onnx_session.deviation(spread + 10, spread) == pytest.approx(0.5)
    assert onnx_session.deviation(spread * 0, spread * 0 + 1) < onnx_session.MOST_DEVIATION


def test_with_a_gpu_but_no_provider_cuda_is_refused_and_auto_says_so(monkeypatch, caplog):
    monkeypatch.setattr(onnx_session, "resolve_device", lambda _: "cuda")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    with pytest.raises(InputError, match=r"no CUDA provider.*onnxruntime-gpu"):
        Semantics(Settings(device="cuda"))
    assert Semantics(Settings(device="auto")).device == "cpu"
    assert "It runs on the CPU" in caplog.text


@pytest.mark.parametrize(("given", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_before_the_import_unless_the_user_chose(given, expected, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    if given:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", given)
    script = (
        "import os, sys, context_proposals;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.split() == [expected, "False"]
