"""Read by both pip and colcon, which is why the metadata is not in pyproject.toml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_namespace_packages, setup

NAME = "context_proposals"
NODES = ("depth", "semantics", "context", "fusion", "pipeline", "detector", "replay")
MANIFEST = ElementTree.parse("package.xml").getroot()

EXTRAS = {
    "bags": ["rosbags>=0.10", "rosbags-image>=0.10"],
    "report": ["matplotlib>=3.5"],
    "train": ["torch>=2.4", "onnx", "safetensors", "huggingface_hub"],
    "cuda": ["numba-cuda[cu13]"],
    "dask": ["distributed"],
    "test": ["pytest", "hypothesis"],
}


def shared(folder: str) -> list[tuple[str, list[str]]]:
    """A folder's files, as data_files that keep its tree under the package's share folder."""
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return [(f"share/{NAME}/{path.parent}", [str(path)]) for path in files]


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    packages=find_namespace_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "models/*", "models/*/*", "evaluation/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared("launch"),
        *shared("config"),
    ],
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    install_requires=[
        "numpy>=1.21",
        "numba>=0.55",
        "opencv-contrib-python-headless>=4.5.4",
        "onnxruntime>=1.12",
        "scikit-learn",
        "scipy",
        "joblib",
        "PyYAML",
        "pillow",
        "tqdm",
        "jinja2",
        *EXTRAS["bags"],
    ],
    extras_require={**EXTRAS, "all": EXTRAS["report"] + EXTRAS["dask"] + EXTRAS["test"]},
    entry_points={
        "console_scripts": [
            f"context-proposals = {NAME}.cli.main:main",
            *(f"{node}_node = {NAME}.ros.{node}_node:main" for node in NODES),
        ]
    },
)
