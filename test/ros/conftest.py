from pathlib import Path

import pytest


@pytest.fixture
def rig(tmp_path):
    from ros_rig import Rig

    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="session")
def _pipeline(tmp_path_factory):
    from ros_rig import UNHURRIED, Rig

    with Rig(tmp_path_factory.mktemp("pipeline")) as rig:
        rig.start_ready("pipeline_node", **UNHURRIED)
        yield rig


@pytest.fixture(scope="session")
def _separate(tmp_path_factory):
    from ros_rig import UNHURRIED, Rig

    from context_proposals.ros.settings import SEPARATE_NODES

    with Rig(tmp_path_factory.mktemp("separate")) as rig:
        rig.start_ready(*SEPARATE_NODES, **UNHURRIED)
        yield rig


@pytest.fixture
def pipeline(_pipeline):
    """A rig around the one pipeline_node that all tests share."""
    with _pipeline.lent() as rig:
        yield rig


@pytest.fixture
def separate(_separate):
    """Likewise, around the four stages' nodes."""
    with _separate.lent() as rig:
        yield rig


@pytest.fixture(scope="session")
def share():
    """The folder that holds launch/, config/ and docs/."""
    return Path(__file__).parents[2]
