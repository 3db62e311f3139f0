from pathlib import Path

import pytest


@pytest.fixture
def rig(tmp_path):
    from ros_rig import Rig

    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    from ros_rig import UNHURRIED, Rig

    with Rig(tmp_path_factory.mktemp("pipeline")) as rig:
        rig.start_ready("pipeline_node", **{**UNHURRIED, "timeout": 2.0}, classes="coco_yolo")
        yield rig


@pytest.fixture
def pipeline(_running):
    """A rig around a pipeline_node that the tests of one file share.

    After each test it checks that no detection was lost, and that filtering resumes by itself.
    """
    rig = _running
    rig.connect()
    yield rig
    if rig.sent:
        rig.audit()
    rig.deafen(
        *rig.subscriptions.keys() - {"/diagnostics", "detections_filtered", "detections_rejected"}
    )
    rig.withdraw(*(name for name in list(rig.publishers) if name != "detections"))
    rig.connect()
    rig.until_filtering()
    rig.audit()
    rig.withdraw(*(name for name in list(rig.publishers) if name != "detections"))
    assert "Unexpected" not in rig.logs()


@pytest.fixture(scope="session")
def share():
    """The folder that holds launch/, config/ and docs/."""
    return Path(__file__).parents[2]
