from types import SimpleNamespace

import onnxruntime
import pytest

from context_proposals.runtime.cuda import libraries
from context_proposals.runtime.onnx_session import CPU, CUDA, TENSORRT


@pytest.fixture
def runtime(monkeypatch, tmp_path):
    """Acts as a GPU build, whose providers may be offered and yet fail or be left out."""
    state = SimpleNamespace(
        working=[TENSORRT, CUDA], raises="", missing={}, release=100900, opened=[], run=None
    )

    def session(_model, options, providers, enable_fallback):
        assert not enable_fallback
        if state.raises and providers[0][0] not in state.working:
            raise RuntimeError(state.raises)
        state.opened.append((options, dict(providers)))
        names = [name for name, _ in providers if name in state.working] + [CPU]
        return SimpleNamespace(
            get_providers=lambda: names, disable_fallback=lambda: None, run=state.run
        )

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(libraries, "missing", lambda provider: state.missing.get(provider, ""))
    monkeypatch.setattr(libraries, "tensorrt_release", lambda: state.release)
    return state
