import logging
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# For the modules that tests share. Humble's pytest has no `pythonpath` option.
sys.path.insert(0, str(Path(__file__).parent))

# The same examples on every run, and no deadline, as the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Some tests import ONNX Runtime before the package, which would set this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Makes a message field of the wrong type raise, where rclpy would send garbage.
os.environ.setdefault("ROS_PYTHON_CHECK_FIELDS", "1")
# `colcon test` gives no private network, and a test's messages must not reach a robot's nodes.
os.environ.update(
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(os.getpid() % 100 + 1)
)


@pytest.fixture(autouse=True)
def _quiet_log():
    """The command line lowers the level, and a later test would see its messages."""
    logging.getLogger("context_proposals").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that CONTRIBUTING.md describes."""
    folder = os.environ.get("CONTEXT_PROPOSALS_DATA")
    if not folder:
        pytest.skip("set CONTEXT_PROPOSALS_DATA to the folder of the KITTI and CamVid subsets")
    return Path(folder)
