import ctypes
import logging

import pytest

from context_proposals.core.errors import InputError
from context_proposals.runtime import device

resolve = device.resolve_device.__wrapped__  # Past the cache.


@pytest.fixture(params=["driver", "numba-cuda"])
def missing(request, monkeypatch):
    def load(name):
        if request.param == "driver":
            raise OSError(name)

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(device, "find_spec", lambda _: None)
    return request.param


def test_a_missing_gpu_that_was_asked_for_says_what_to_install(missing):
    with pytest.raises(InputError, match=f"{missing} is missing.*install 'numba-cuda"):
        resolve("cuda")


def test_auto_says_why_it_chose_the_cpu(missing, caplog):
    with caplog.at_level(logging.INFO):
        assert resolve("auto") == "cpu"
    assert f"{missing} is missing" in caplog.text


def test_auto_takes_a_working_gpu_but_not_the_simulator(monkeypatch):
    monkeypatch.setattr(device, "_cuda_obstacle", lambda: None)
    assert [resolve(name) for name in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    assert [resolve(name) for name in ("auto", "cuda", "cpu")] == ["cpu", "cuda", "cpu"]


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        resolve("gpu")
