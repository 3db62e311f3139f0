"""A node on a GPU prepares for the camera's size. node_process.py plays that GPU."""

from ros_rig import SIZE, outcomes

from context_proposals.ros.filter_status import LOADING
from context_proposals.ros.topics import VERDICTS


def test_detections_pass_while_the_engine_builds_and_ready_comes_after(rig):
    process = rig.start("pipeline_node", env={"PLAY_GPU": "1"}, timeout=10.0, partner_wait=1.0)
    rig.until(lambda: "Waiting for the first frame" in process.log)
    rig.connect()
    with rig.stalled():
        for _ in range(3):
            rig.feed()
        # An array that had waited for its frame would have another reason.
        assert {*map(str, outcomes(rig.heard[VERDICTS][-1]))} == {f"unjudged: {LOADING}"}
        assert "Ready." not in process.log
    rig.until_filtering()
    assert process.log.count("Ready.") == process.log.count("Engine for") == 1
    assert f"Engine for {SIZE}" in process.log
    rig.audit()
