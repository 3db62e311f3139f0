import logging
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from context_proposals import Settings
from context_proposals.runtime import onnx_session, tensorrt
from context_proposals.runtime.onnx_session import CUDA, TENSORRT
from context_proposals.semantics import Semantics
from context_proposals.semantics.layout import INPUT

ANSWER = np.random.default_rng(0).integers(0, 200, (1, 8, 8, 4), np.uint8)
IN_CUDA = SimpleNamespace(run=lambda *_: [ANSWER])


@pytest.fixture(autouse=True)
def _rounding_differently(runtime):
    runtime.run = lambda *_: [ANSWER + 1]


def engine(model=b"", rows=32):
    feed = {INPUT: np.zeros((1, rows, 16, 12), np.uint8)}
    return tensorrt.engine(model, feed, IN_CUDA, Settings())


def options(runtime):
    return runtime.opened[-1][1][TENSORRT]


def test_an_engine_is_stored_for_its_weights_size_and_releases(runtime, monkeypatch, tmp_path):
    def folders(*arguments):
        assert engine(*arguments).get_providers()[0] == TENSORRT
        assert options(runtime)["trt_engine_cache_enable"] == "True"
        assert options(runtime)["trt_timing_cache_enable"] == "True"
        return [Path(options(runtime)[f"trt_{kind}_cache_path"]) for kind in ("engine", "timing")]

    found = [folders(b"one"), folders(b"retrained"), folders(b"one", 64)]
    assert folders(b"one") == found[0]
    runtime.release += 1
    found.append(folders(b"one"))
    monkeypatch.setattr(onnxruntime, "__version__", "9.9")
    engines, timings = zip(*found, folders(b"one"), strict=True)
    assert (len(set(engines)), len(set(timings))) == (5, 3)
    assert all(each.is_dir() and tmp_path in each.parents for each in engines + timings)


def damaged(*_):
    raise RuntimeError("could not deserialize the engine")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"run": damaged}, "could not deserialize"),
        ({"run": lambda *_: [ANSWER * 0]}, "results differ"),
        ({"working": [CUDA]}, "does not start"),
        ({"working": [CUDA], "raises": "out of memory"}, "out of memory"),
    ],
)
def test_a_bad_engine_is_neither_used_nor_kept(runtime, caplog, tmp_path, change, reason):
    engine()
    Path(options(runtime)["trt_engine_cache_path"], "graph_sm87.engine").touch()
    Path(options(runtime)["trt_timing_cache_path"], "cache_sm87.timing").touch()
    vars(runtime).update(change)
    assert engine() is IN_CUDA
    assert reason in caplog.text
    assert not list(tmp_path.rglob("*_sm87.*"))


def test_missing_libraries_are_named(runtime, caplog):
    runtime.missing = {"tensorrt": "libnvinfer.so.10"}
    with caplog.at_level(logging.INFO):
        assert engine() is IN_CUDA
    assert "missing: libnvinfer.so.10" in caplog.text


def test_without_a_cache_it_builds_and_warns(runtime, caplog, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", __file__)
    assert engine() is not IN_CUDA
    assert options(runtime) == {"trt_fp16_enable": "True"}
    assert "cannot be cached" in caplog.text


def test_only_the_prepared_size_gets_an_engine_and_only_once(runtime, monkeypatch):
    pytest.importorskip("numba_cuda")
    from context_proposals.semantics import gpu

    monkeypatch.setattr(onnx_session, "resolve_device", lambda _: "cuda")
    monkeypatch.setattr(gpu, "infer", lambda session, *_: session.get_providers()[0])
    semantics = Semantics(Settings())
    made_up, real = np.zeros((96, 256), np.uint8), np.zeros((375, 1242, 3), np.uint8)
    assert semantics.infer(made_up) == CUDA
    semantics.prepare(real)
    semantics.prepare(real)
    assert [semantics.infer(image) for image in (real, made_up)] == [TENSORRT, CUDA]
    assert [[*providers] for _, providers in runtime.opened] == [[CUDA], [TENSORRT, CUDA]]
