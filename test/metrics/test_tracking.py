from dataclasses import replace

import numpy as np
import pytest

from context_proposals import Boxes
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.filtering import Outcomes
from context_proposals.metrics.flicker import flips
from context_proposals.metrics.hota import hota
from context_proposals.metrics.speed_error import speed_error, velocity_pairs

CAR, ELSEWHERE = [100, 100, 200, 160], [400, 100, 500, 160]


def labelled(z=10.0):
    labels = Labels.of(Boxes([CAR], [1], ["Car"]))
    return replace(labels, locations=np.array([[0, 0, z]]))


def test_flips_are_counted_between_consecutive_frames_of_one_thing():
    both = Boxes([CAR, ELSEWHERE], [0.9, 0.9], ["car", "car"])
    detections, labels = [both, both, both, both[:0], both], [labelled()] * 5
    margins = [np.array(each, float) for each in ([1, -1], [-1, -1], [np.inf, 1], [], [-1, -1])]
    outcomes = Outcomes.of(detections, margins, labels)
    assert flips(outcomes, detections, labels) == {"true flips": 2, "false flips": 1}


def test_speed_is_compared_within_range_and_an_unknown_one_is_wrong():
    labels = [labelled(z) for z in (27, 26, 25, 24, 23, 22)]
    velocities = np.array([[[0, 0, z]] for z in (0, 0, np.nan, -10.2, -9.9, 0)])
    pairs = velocity_pairs(np.arange(6) / 10, labels, [labelled().boxes] * 6, velocities)
    expected = {"boxes": 3, "true speed": 10, "speed error": 0.2, "velocity error": 0.2}
    assert speed_error(pairs["Car"]) == pytest.approx(expected)


def test_hota_of_a_track_that_changes_its_id_half_way(tmp_path):
    pytest.importorskip("trackeval")
    line = "3 Car 0 0 0 100 100 200 160 1 1 1 0 0 10 0\n"
    (tmp_path / "a drive.txt").write_text("".join(f"{frame} {line}" for frame in range(12)))
    tracks = {frame: Boxes([CAR], [1], ["car"], [frame // 4]) for frame in range(8)}
    expected = {"HOTA": 100 * 0.5**0.5, "DetA": 100, "AssA": 50, "IDF1": 50, "switches": 1}
    assert hota(tmp_path, {"a drive": tracks})["all"] == pytest.approx(expected)
