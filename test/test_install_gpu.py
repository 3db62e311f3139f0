"""tools/install_gpu.py. With UV naming that program, its lists are resolved against PyPI too."""

import ctypes
import os
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
spec = spec_from_file_location("install_gpu", ROOT / "tools/install_gpu.py")
spec.loader.exec_module(installer := module_from_spec(spec))


def resolved(requirements, python, machine="x86_64"):
    if "UV" not in os.environ:
        pytest.skip("this downloads: run tools/test_installs gpu")
    command = [os.environ["UV"], "pip", "compile", "-", "--no-annotate", "--no-header"]
    command += ["--only-binary", ":all:", "--python-version", "{}.{}".format(*python)]
    command += ["--python-platform", f"{machine}-manylinux_2_35"]
    lines = subprocess.check_output(command, input="\n".join(requirements), text=True).split()
    pairs = (line.split("==") for line in lines)
    return {name: tuple(map(int, version.split(".")[:2])) for name, version in pairs}


@pytest.mark.parametrize(
    ("python", "numpy", "driver", "numpy_after", "cuda"),
    [
        pytest.param((3, 12), "2.5.0", 13, (2, 4), 13, id="no ROS"),
        pytest.param((3, 12), "2.5.0", 12, (2, 4), 12, id="no ROS, CUDA 12"),
        pytest.param((3, 10), "1.21.5", 13, (1, 23), 12, id="Humble"),
        pytest.param((3, 12), "1.26.4", 13, (1, 26), 13, id="Jazzy"),
    ],
)
def test_one_cuda_and_a_numpy_that_all_accept(python, numpy, driver, numpy_after, cuda):
    chosen = resolved(installer.requirements(driver, python, numpy), python)
    assert chosen["numpy"] == numpy_after
    assert chosen["numba-cuda"] == (0, 30), "see whether the new release accepts NumPy 2.5"
    assert "onnxruntime-gpu" in chosen and "onnxruntime" not in chosen
    runtimes = [version[0] for name, version in chosen.items() if "cuda-runtime" in name]
    assert runtimes == [chosen["cuda-bindings"][0]] == [cuda]
    assert f"nvidia-cudnn-cu{cuda}" in chosen


def test_a_jetson_gets_none_of_pips_cuda_libraries():
    chosen = resolved(installer.requirements(12, (3, 10), "1.21.5", True), (3, 10), "aarch64")
    assert (chosen["numpy"], chosen["cuda-bindings"][0]) == ((1, 23), 12)
    assert not [name for name in chosen if name.startswith(("nvidia", "onnxruntime"))]


@pytest.mark.parametrize(
    ("version", "capability", "cuda"),
    [(13000, (6, 1), 12), (13000, (7, 0), 12), (13000, (7, 5), 13), (12080, (9, 0), 12)],
)
def test_a_gpu_too_old_for_its_drivers_cuda_gets_an_earlier(monkeypatch, version, capability, cuda):
    driver = SimpleNamespace(
        cuInit=lambda _: 0,
        cuDriverGetVersion=lambda to: setattr(to._obj, "value", version),
        cuDeviceGetAttribute=lambda to, which, _: setattr(to._obj, "value", capability[which - 75]),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda _: driver)
    assert installer._driver() == cuda


@pytest.fixture
def run(monkeypatch, tmp_path):
    """The pip commands for these arguments, on a machine with these packages."""

    def run(*arguments, driver=12, is_jetson=False, **versions):
        calls, versions = [], {"numpy": "1.26.4", "onnxruntime-gpu": "1.26.0", **versions}
        monkeypatch.setattr(sys, "argv", ["install_gpu.py", *arguments])
        monkeypatch.setattr(installer, "JETSON", tmp_path if is_jetson else tmp_path / "absent")
        monkeypatch.setattr(installer, "_driver", lambda: driver)
        monkeypatch.setattr(installer, "_version", lambda name: versions.get(name, ""))
        monkeypatch.setattr(installer, "_pip", lambda *words: calls.append(" ".join(words)))
        installer.main()
        return calls

    return run


def test_the_gpus_build_is_put_back_after_the_cpus_is_removed(run):
    first, *then = run("--break-system-packages", onnxruntime="1.32.0")
    assert first.startswith("install numpy==1.26.4 numba-cuda[cu12]")
    assert then == [
        "uninstall --yes onnxruntime --break-system-packages",
        "install --force-reinstall --no-deps onnxruntime-gpu==1.26.0 --break-system-packages",
    ]
    assert len(run()) == len(run("--dry-run", onnxruntime="1.32.0")) == 1


def test_a_jetson_takes_its_own_wheel(run):
    first, _, last = run("--wheel", "ort.whl", is_jetson=True, onnxruntime="1.12.1")
    assert first.endswith("cuda-bindings==12.* ort.whl")
    assert last.endswith("--no-deps ort.whl")


def test_a_coverage_that_would_break_numba_is_upgraded(run):
    assert "coverage>=7.6.1" in run(coverage="6.2")[0]
    assert "coverage" not in run()[0]


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        ({"driver": 0}, "--cuda"),
        ({"driver": 11}, "CUDA 12 or later"),
        ({"is_jetson": True}, "--wheel FILE"),
        ({"numpy": ""}, "install the package"),
    ],
)
def test_an_unfit_machine_is_refused(run, capsys, machine, advice):
    with pytest.raises(SystemExit):
        run(**machine)
    assert advice in capsys.readouterr().err.partition("error:")[2]
