import cv2
import numpy as np
import pytest
from stereo_scenes import layered_pair

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import StereoMatcher, diagnose, diagnosis, pair_fault


@pytest.fixture(scope="module")
def pair():
    return layered_pair((200, 400), 6, [(150, 50, 300, 180, 25)])


def test_each_fault_is_named(pair):
    left, right = pair
    assert diagnose(left, right) is None
    assert "swapped" in diagnose(right, left)
    assert "same" in diagnose(left, left)
    assert "unrectified, as matching points lie 5 rows" in diagnose(left, np.roll(right, 5, 0))


def fault_of(left, right):
    return pair_fault(left, right, StereoMatcher().measure(left, right))


def test_the_matcher_gives_each_fault_away(pair):
    left, right = pair
    assert "swapped" in fault_of(right, left)
    assert "same" in fault_of(left, left)
    assert "unrectified" in fault_of(left, np.roll(right, 5, 0))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda image: cv2.resize(image, (1920, 1080)), id="enlarged"),
        pytest.param(lambda image: image // 12, id="dark"),
        pytest.param(lambda image: np.pad(image, [(600, 0), (0, 0)]), id="mostly plain"),
    ],
)
def test_a_sound_pair_is_not_searched_for_corners(pair, change, monkeypatch):
    monkeypatch.setattr(diagnosis, "diagnose", lambda *_: "searched")
    assert fault_of(*map(change, pair)) == ""


def test_negative_disparities_are_right_for_some_cameras():
    pair = layered_pair((200, 400), -20)
    assert diagnose(*pair, StereoCamera(400, 400, 200, 100, 0.1, -30)) is None


def test_no_verdict_without_evidence(pair):
    black = np.zeros_like(pair[0])
    assert diagnose(black, black) is None
    assert diagnose(pair[0], black) is None
    assert diagnose(pair[0], layered_pair((200, 400), 6, seed=7)[1]) is None
    assert diagnose(*layered_pair((200, 400), 0)) is None
    assert diagnose(*layered_pair((16, 16), 2)) is None
    assert diagnose(*layered_pair((16, 3000), 2)) is None


def test_kitti_pairs(data):
    raw = [cv2.imread(str(data / f"unrectified/{side}.jpg")) for side in ("left", "right")]
    assert "unrectified" in fault_of(*raw)
    folder = data / "kitti_stereo/val"
    for path in sorted((folder / "image_2").iterdir())[::2]:
        left, right = (
            cv2.imread(str(folder / side / path.name)) for side in ("image_2", "image_3")
        )
        assert diagnose(left, right) is None
        assert "swapped" in diagnose(right, left)
