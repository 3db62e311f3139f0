"""Read by both pip and colcon, which is why the metadata is not in pyproject.toml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_namespace_packages, setup

NAME = "context_proposals"
NODES = ("depth", "semantics", "context", "fusion", "pipeline", "detector", "replay")
MANIFEST = ElementTree.parse("package.xml").getroot()

# pip takes the newest release of each requirement, and replaces NumPy to suit it, which breaks
# apt's cv_bridge. So on the Pythons of Humble (NumPy 1.21.5) and Jazzy (1.26.4), these stop at
# the last release that accepts the distribution's NumPy.
HUMBLE, JAZZY = 'python_version == "3.10"', 'python_version == "3.12"'
REQUIRED = [
    "av>=14.1",
    'backports.zstd; python_version < "3.14"',
    "jinja2",
    "joblib",
    "llvmlite",
    "lz4",
    "mcap",
    "natsort",
    "numba>=0.55",
    f"numba<0.58; {HUMBLE}",
    "numpy>=1.21",
    "onnxruntime>=1.12",
    f"onnxruntime<1.13; {HUMBLE}",
    "opencv-contrib-python-headless>=4.5.4",
    f"opencv-contrib-python-headless<4.12; {HUMBLE} or {JAZZY}",
    "pillow",
    "psutil",
    "PyYAML",
    "rosbags>=0.11.9",
    "rosbags-image>=0.10",
    "scikit-learn",
    f"scikit-learn<1.6; {HUMBLE}",
    f"scikit-learn<1.10; {JAZZY}",
    "scipy",
    f"scipy<1.11; {HUMBLE}",
    f"scipy<1.18; {JAZZY}",
    "tabulate",
    "tqdm",
]
REPORT = [
    "matplotlib>=3.5",
    f"matplotlib<3.6; {HUMBLE}",
    f"matplotlib<3.12; {JAZZY}",
    f"contourpy<1.4; {JAZZY}",
]
EXTRAS = {
    "report": REPORT,
    "train": ["torch>=2.9", "onnx", "safetensors", "huggingface_hub", "transformers>=5"],
    # These need NumPy 2 and bring another OpenCV: give them an environment of their own.
    "peers": ["supervision", "trackeval", "trackers"],
    "dask": ["distributed"],
    "test": ["pytest", "pytest-xdist", "hypothesis", *REPORT],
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
    python_requires=">=3.10",
    install_requires=REQUIRED,
    extras_require=EXTRAS,
    entry_points={
        "console_scripts": [
            f"context-proposals = {NAME}.cli.main:main",
            *(f"{node}_node = {NAME}.ros.main:{node}_node" for node in NODES),
        ]
    },
)
