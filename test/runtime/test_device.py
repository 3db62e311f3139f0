import ctypes.util
import logging
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from context_proposals import InputError, Pipeline, Settings, StereoMatcher
from context_proposals.runtime import device
from context_proposals.semantics import Semantics

resolve = device.resolve_device.__wrapped__  # Past the cache.


@pytest.fixture(params=["driver", "numba-cuda"])
def missing(request, monkeypatch):
    def load(name):
        if request.param == "driver":
            raise OSError(name)

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(device, "find_spec", lambda _: None)
    monkeypatch.setattr(device, "_checked", lambda: pytest.fail("there is nothing to check"))
    return request.param


@pytest.fixture
def check(monkeypatch):
    """A machine with a GPU, whose check is the program that is given to this function."""
    monkeypatch.setattr(device, "_not_installed", lambda: "")
    device.resolve_device.cache_clear()
    yield lambda program: monkeypatch.setattr(device, "_CHECK", program)
    device.resolve_device.cache_clear()


def test_a_missing_gpu_that_was_asked_for_says_what_to_install(missing):
    with pytest.raises(InputError, match=f"{missing} is missing.*tools/install_gpu.py"):
        resolve("cuda")


def test_auto_says_why_it_chose_the_cpu(missing, caplog):
    with caplog.at_level(logging.INFO):
        assert resolve("auto") == "cpu"
    assert f"{missing} is missing" in caplog.text


def test_auto_takes_a_gpu_that_passes_but_not_the_simulator(check, monkeypatch):
    check("print('a library speaks'); print('checked: '); print('and again')")
    monkeypatch.setattr(device, "cuda_obstacle", lambda: "")
    assert [resolve(name) for name in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    assert [resolve(name) for name in ("auto", "cuda", "cpu")] == ["cpu", "cuda", "cpu"]


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("print('checked: the labels differ')", "the labels differ"),
        ("raise ImportError('no libfoo')", "code 1 (ImportError: no libfoo)"),
        ("import os; os.kill(os.getpid(), 9)", "code -9 (no message)"),
        ("pass", "code 0"),
        ("import time; time.sleep(600)", "did not end"),
    ],
)
def test_auto_survives_any_end_of_the_check_and_says_why(
    check, caplog, monkeypatch, program, reason
):
    check(program)
    if "sleep" in program:
        monkeypatch.setattr(device, "_CHECK_SECONDS", 0.1)
    assert resolve("auto") == "cpu"
    assert reason in caplog.text


def test_all_stages_follow_one_check(check, tmp_path):
    runs = tmp_path / "runs"
    check(f"open({str(runs)!r}, 'a').write('x'); print('checked: wrong')")
    assert {stage(Settings()).device for stage in (StereoMatcher, Semantics, Pipeline)} == {"cpu"}
    assert runs.read_text() == "x"


def test_the_check_imports_what_the_program_does(check, monkeypatch, tmp_path):
    (tmp_path / "only_here.py").write_text("print('checked:')")
    monkeypatch.syspath_prepend(tmp_path)
    check("import only_here")
    assert resolve("auto") == "cuda"


def test_the_real_check_starts_and_reports(check, caplog):
    if not device.find_spec("numba_cuda") or ctypes.util.find_library("cuda"):
        pytest.skip("this needs numba-cuda and no driver")
    assert resolve("auto") == "cpu"
    assert "failed its check: NVIDIA's driver is missing" in caplog.text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, ""),
        ({"driver": 12080}, "for CUDA 13 and the driver for 12"),
        ({"numpy": SimpleNamespace(__version__="2.5.0")}, "NumPy 2.5.0"),
        ({"nvvm": False}, "library libnvvm.so is missing"),
        ({"gpus": []}, "finds no GPU"),
        ({"gpus": [SimpleNamespace(compute_capability=(6, 1))]}, "a GPU this old"),
    ],
)
def test_a_faulty_install_is_named(monkeypatch, change, reason):
    numpy = SimpleNamespace(row_stack=np.vstack)
    gpus = [SimpleNamespace(compute_capability=(7, 5))]
    has = SimpleNamespace(**{"driver": 13000, "numpy": numpy, "nvvm": True, "gpus": gpus, **change})
    nvrtc = SimpleNamespace(get_lowest_supported_cc=lambda: (7, 5))
    driver = SimpleNamespace(cuDriverGetVersion=lambda to: setattr(to._obj, "value", has.driver))
    cuda = SimpleNamespace(is_available=lambda: True, gpus=has.gpus)
    nvvm = SimpleNamespace(is_available=lambda: has.nvvm)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: driver)
    monkeypatch.setattr(device, "version", {"cuda-bindings": "13.5", "numba-cuda": "0.30.4"}.get)
    monkeypatch.setattr(device, "find_spec", lambda _: True)
    monkeypatch.setattr(device, "np", has.numpy)
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(cuda=cuda))
    monkeypatch.setitem(sys.modules, "numba.cuda.cudadrv", SimpleNamespace(nvrtc=nvrtc, nvvm=nvvm))
    obstacle = device.cuda_obstacle()
    assert reason in obstacle
    assert bool(obstacle) == bool(reason)


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        resolve("gpu")
