import threading

import pytest

pytest.importorskip("rclpy")

from ros_rig import SIZE, build, frame

from context_proposals.ros import camera_source
from context_proposals.ros.topics import LEFT_INFO, RIGHT_INFO


def test_a_changed_camera_info_waits_for_its_partner(monkeypatch):
    monkeypatch.setattr(camera_source, "_WAIT_SECONDS", 30)
    source, camera = camera_source.CameraInfos(), frame(0).camera
    old, new = (build.camera_infos(build.header(1, "camera"), camera, SIZE) for _ in range(2))
    for info in new:
        info.p[3] += 44.857
    for name, info in ((LEFT_INFO, old[0]), (RIGHT_INFO, old[1]), (LEFT_INFO, new[0])):
        source.receive(name, info)
    threading.Timer(0.05, source.receive, (RIGHT_INFO, new[1])).start()
    assert source.camera(SIZE, is_pair=True).baseline == pytest.approx(camera.baseline)
