import logging
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from context_proposals import InputError, Settings
from context_proposals.core.model_folder import ModelFolder
from context_proposals.runtime import onnx_session
from context_proposals.runtime.onnx_session import CPU, CUDA, TENSORRT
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


@pytest.fixture
def runtime(monkeypatch, tmp_path):
    """Acts as a GPU build, whose providers may be offered and yet fail or be left out."""
    state = SimpleNamespace(working=[TENSORRT, CUDA], raises=False, opened=[])

    def session(_model, options, providers, enable_fallback):
        assert not enable_fallback
        if state.raises and providers[0][0] not in state.working:
            raise RuntimeError("a library is missing")
        state.opened.append((options, dict(providers)))
        names = [name for name, _ in providers if name in state.working] + [CPU]
        return SimpleNamespace(get_providers=lambda: names, disable_fallback=lambda: None)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    return state


def test_each_model_has_its_own_engine_cache_and_no_layer_on_the_cpu(runtime, tmp_path):
    for model in (b"one", b"retrained", b"one"):
        assert onnx_session.on_gpu(model, "network", Settings()).get_providers()[0] == TENSORRT
    folders = [providers[TENSORRT]["trt_engine_cache_path"] for _, providers in runtime.opened]
    assert folders[0] == folders[2] != folders[1]
    assert folders[0].startswith(str(tmp_path))
    options, _ = runtime.opened[0]
    assert options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1"


@pytest.mark.parametrize("raises", [False, True])
def test_a_provider_that_does_not_load_is_never_passed_over_in_silence(runtime, caplog, raises):
    runtime.working, runtime.raises = [CUDA], raises
    with caplog.at_level(logging.INFO):
        assert (
            onnx_session.on_gpu(b"", "network", Settings(device="cuda")).get_providers()[0] == CUDA
        )
    assert "without TensorRT" in caplog.text
    runtime.working = []
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        onnx_session.on_gpu(b"", "network", Settings(device="cuda"))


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
