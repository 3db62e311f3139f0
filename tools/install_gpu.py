"""Add the GPU's packages to the Python that runs this, after the package itself is installed.

pip cannot do it from an extra: the releases depend on the driver and on the NumPy that is there,
and onnxruntime-gpu must replace onnxruntime, whose folder it shares.
"""

from __future__ import annotations

import argparse
import ctypes
import subprocess
import sys
from importlib import metadata
from pathlib import Path

JETSON = Path("/etc/nv_tegra_release")
# For each CUDA, the releases that are built for it and that can load it from pip's packages.
ONNXRUNTIME = {12: ">=1.21,<1.27", 13: ">=1.27"}
# CUDA 13's driver still runs Pascal and Volta, but its compiler does not compile for them.
LEAST_FOR_CUDA_13 = (7, 5)
CAPABILITY_ATTRIBUTES = (75, 76)  # The driver's numbers for a compute capability's two parts.


def requirements(
    driver: int, python: tuple[int, ...], numpy: str, is_jetson: bool = False
) -> list[str]:
    """For a driver that runs this major version of CUDA, and for the installed NumPy."""
    if is_jetson:  # JetPack has its own CUDA, and its own build of ONNX Runtime.
        return [_numpy(numpy), "numba-cuda>=0.30", f"cuda-bindings=={driver}.*"]
    # Python 3.10 has no ONNX Runtime for CUDA 13. A driver also runs every earlier CUDA.
    cuda = 12 if python < (3, 11) else min(driver, max(ONNXRUNTIME))
    return [
        _numpy(numpy),
        f"numba-cuda[cu{cuda}]>=0.30",
        f"onnxruntime-gpu[cuda,cudnn]{ONNXRUNTIME[cuda]}",
    ]


def _numpy(installed: str) -> str:
    """It stays where it is if it can, as apt's cv_bridge is compiled against it."""
    release = tuple(map(int, installed.split(".")[:2]))
    if release < (1, 22):  # Too old for numba-cuda. Humble's cv_bridge and SciPy accept this one.
        return "numpy==1.23.5"
    if release >= (2, 5):  # numba-cuda 0.30 needs `row_stack`, which that release removed.
        return "numpy<2.5"
    return f"numpy=={installed}"


def _driver() -> int:
    """The newest major version of CUDA that the driver and its first GPU run, or 0."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    version, *capability = (ctypes.c_int() for _ in range(3))
    driver.cuDriverGetVersion(ctypes.byref(version))
    driver.cuInit(0)
    for part, attribute in zip(capability, CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, 0)
    is_old = (0, 0) < tuple(part.value for part in capability) < LEAST_FOR_CUDA_13
    return min(version.value // 1000, 12) if is_old else version.value // 1000


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _pip(*arguments: str) -> None:
    if code := subprocess.call([sys.executable, "-m", "pip", *arguments]):
        sys.exit(code)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to pip install.", allow_abbrev=False
    )
    parser.add_argument("--cuda", type=int, choices=ONNXRUNTIME, help="default: the driver's")
    parser.add_argument("--wheel", type=Path, help="on a Jetson: its onnxruntime-gpu wheel")
    args, options = parser.parse_known_args()
    driver, numpy, is_jetson = args.cuda or _driver(), _version("numpy"), JETSON.exists()
    if not numpy:
        parser.error(f"{sys.executable} has no NumPy: install the package there first.")
    if driver < min(ONNXRUNTIME):
        parser.error(
            "there is no NVIDIA driver for CUDA 12 or later: install one, or give the --cuda "
            "that nvidia-smi shows on the machine that this is for."
        )
    if is_jetson and not args.wheel:
        parser.error("give NVIDIA's build of onnxruntime-gpu for this JetPack as --wheel FILE.")
    if args.wheel and not is_jetson:
        parser.error(f"--wheel is for a Jetson, and there is no {JETSON}: omit it.")

    wheel = [str(args.wheel)] if args.wheel else []
    wanted = requirements(driver, sys.version_info[:2], numpy, is_jetson)
    if _version("coverage"):  # Numba imports it if it is there, and fails on Ubuntu's.
        wanted.append("coverage>=7.6.1")
    _pip("install", *wanted, *wheel, *options)
    if "--dry-run" in options:
        return
    # Only now, so that a failure above leaves the CPU's build working. Removing that build also
    # removes the files that the two have in common.
    if _version("onnxruntime"):
        build = wheel or [f"onnxruntime-gpu=={_version('onnxruntime-gpu')}"]
        shared = [option for option in options if option == "--break-system-packages"]
        _pip("uninstall", "--yes", "onnxruntime", *shared)
        _pip("install", "--force-reinstall", "--no-deps", *build, *options)


if __name__ == "__main__":
    main()
