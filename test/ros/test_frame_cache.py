from types import SimpleNamespace

import pytest

from context_proposals.io.bag.definitions import BUILDER
from context_proposals.ros.frame_cache import (
    MAX_AGE_SECONDS,
    MAX_FRAMES,
    MIN_FRAMES,
    CachedFrame,
    FrameCache,
)

MS = 1_000_000


def filled(*frames, pixels=1, take=False, period=0):
    """From (stamp in ms, the image's bytes)."""
    cache, added = FrameCache(), []
    cache.make_room(pixels)
    for stamp, data in frames:
        image = SimpleNamespace(header=BUILDER.header(stamp * MS, ""), data=data)
        added.append(CachedFrame(image, period * len(added)))
        cache.add(added[-1])
        if take:
            cache.take()
    return cache, added


def test_it_matches_the_right_cameras_stamp_but_not_one_taken_at_publication():
    cache, frames = filled(*((100 * n, n) for n in range(5)))
    assert cache.find(100 * MS + 600_000, 0.0) is frames[1]
    assert cache.find(130 * MS, 0.0) is None
    assert cache.find(0, 0.0) is None
    assert cache.find(100 * MS, MAX_AGE_SECONDS + 1) is None


def test_the_newest_frame_is_the_one_that_the_detector_could_have_seen():
    cache, frames = filled(*((0, n) for n in range(3)))
    for frame, arrived in zip(frames, (10.0, 10.1, 10.2), strict=True):
        frame.arrived = arrived
    expected = {9.0: None, 9.99: frames[0], 10.19: frames[1], 10.3: frames[2], 11.0: None}
    assert {at: cache.newest(at) for at in expected} == expected


def test_it_serves_a_looping_bag_but_not_different_images_with_one_stamp():
    cache, frames = filled((100, b"a"), (100, b"a"))
    assert cache.find(100 * MS, 0.0) is frames[1]
    assert filled((100, b"a"), (100, b"b"))[0].find(100 * MS, 0.0) is None


def test_it_keeps_fewer_large_frames():
    for pixels, kept in ((100, MAX_FRAMES), (10**8, MIN_FRAMES)):
        cache, _ = filled(*((100 * n, n) for n in range(1, 200)), pixels=pixels, period=2)
        assert sum(bool(cache.find(n * 100 * MS, 0.0)) for n in range(200)) == kept


@pytest.mark.parametrize("take", [False, True])
@pytest.mark.parametrize(("pixels", "hertz"), [(1280 * 720, 30), (640 * 480, 60)])
def test_a_detector_may_be_a_second_late(pixels, hertz, take):
    stamped = [(100 * n, n) for n in range(1, 200)]
    cache, frames = filled(*stamped, pixels=pixels, take=take, period=1 / hertz)
    assert cache.find(stamped[-1 - hertz][0] * MS, frames[-1].arrived) is frames[-1 - hertz]


def test_a_flood_is_not_all_kept():
    cache, _ = filled(*((100 * n, n) for n in range(1, 200)), pixels=1280 * 720)
    assert sum(bool(cache.find(n * 100 * MS, 0.0)) for n in range(200)) == 35


def test_the_frame_that_the_detector_used_goes_first_then_the_newest_and_the_rest_are_dropped():
    cache, frames = filled(*((100 * n, n) for n in range(1, 6)))
    assert [cache.take(frames[1]), cache.take(), cache.take()] == [frames[1], frames[4], None]
    assert cache.take(frames[1]) is None
    assert cache.dropped == 3


def test_skipped_frames_do_not_push_out_a_processed_one():
    cache, (processed,) = filled((100, b"a"), pixels=10**8, take=True)
    for frame in filled(*((100 * n, n) for n in range(2, 50)))[1]:
        cache.add(frame)
    assert cache.find(100 * MS, 0.0) is processed
