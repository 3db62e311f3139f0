from types import SimpleNamespace

import onnxruntime
import pytest

from context_proposals.runtime.cuda import libraries

LDD = """\tlinux-vdso.so.1 (0x00007ffc)
\tlibcublasLt.so.13 => not found
\tlibcurand.so.10 => not found
\tlibcudart.so.13 => /beside/the/provider/libcudart.so.13 (0x00007f10)
\tlibcudnn.so.9 => not found
\tlibm.so.6 => /lib/x86_64-linux-gnu/libm.so.6 (0x00007f11)
"""


@pytest.mark.parametrize("ldd", [LDD, LDD.replace("libcudnn.so.9 => not found", "")])
def test_a_library_is_missing_if_it_is_neither_found_nor_preloaded(monkeypatch, ldd):
    monkeypatch.setattr(libraries.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=ldd))
    monkeypatch.setattr(libraries, "_loads", lambda name: name == "libcurand.so.10")
    assert libraries.missing("cuda") == "libcublasLt.so.13, libcudnn.so.9"


@pytest.mark.parametrize("is_jetson", [False, True])
def test_pips_cuda_is_preloaded_except_on_a_jetson(monkeypatch, tmp_path, is_jetson):
    calls = []
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append(1), raising=False)
    monkeypatch.setattr(libraries, "_JETSON", tmp_path if is_jetson else tmp_path / "absent")
    libraries.preload()
    assert bool(calls) != is_jetson
