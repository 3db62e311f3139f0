import numpy as np
import pytest

from context_proposals.tracking.camera_motion import camera_shift


@pytest.mark.parametrize(
    ("count", "moved", "gone", "expected"),
    [(6, 6, 0, 37), (6, 4, 0, 37), (2, 2, 0, 37), (1, 1, 0, 0), (6, 2, 0, 0), (6, 2, 4, 0)],
)
def test_a_shift_is_the_cameras_only_if_most_tracks_share_it(count, moved, gone, expected):
    predicted = np.array([[100.0 * n, 50, 100 * n + 30, 130] for n in range(count)])
    features, found = np.eye(count, dtype=np.float32) + np.float32(1e-3), predicted.copy()
    found[:moved] += (37, 0, 37, 0)
    shift = camera_shift(predicted, features, found[: count - gone], features[: count - gone])
    assert list(shift) == [expected, 0]
