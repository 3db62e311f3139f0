from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("message_filters")
Header = pytest.importorskip("std_msgs.msg").Header

from context_proposals.ros.stereo_sync import QUEUE, FrameSynchronizer, Partner  # noqa: E402

WAIT, SLOP = 0.5, 0.01


class Cameras:
    """Times are in milliseconds. `frames` holds (left name, right name or None)."""

    def __init__(self, slop=SLOP, has_publisher=True):
        self.frames = []
        self.sync = FrameSynchronizer(self._note, WAIT)
        self.sync.partners["right"] = Partner(slop, lambda: has_publisher)

    def _note(self, frame):
        right = frame.others.get("right")
        self.frames.append((frame.image.name, right and right.name))

    def send(self, side, name, stamp, now):
        header = Header()
        header.stamp.sec, header.stamp.nanosec = divmod(round(stamp * 1e6), 10**9)
        add = self.sync.add_image if side == "left" else partial(self.sync.add_partner, side)
        add(SimpleNamespace(header=header, name=name), now / 1000)

    def play(self, numbers, stamp=lambda n: 100 * n, sides=("left", "right"), offset=0.0):
        for number in numbers:
            for order, side in enumerate(sides):
                shift = offset if side == "right" else 0
                self.send(side, number, stamp(number) + shift, 100 * number + order)


def pairs(numbers):
    return [(number, number) for number in numbers]


@pytest.mark.parametrize("sides", [("left", "right"), ("right", "left")])
@pytest.mark.parametrize(
    ("stamp", "offset"),
    [
        pytest.param(lambda n: 100 * n, 0.6, id="KITTI's 0.6 ms"),
        pytest.param(lambda n: 0, 0, id="zero stamps"),
        pytest.param(lambda n: 100 * (n // 3), 0, id="repeated stamps"),
        pytest.param(lambda n: 100 * (n % 25), 0, id="a looping bag"),
        pytest.param(lambda n: 100 * (n ^ 1), 0, id="out of order"),
        pytest.param(lambda n: 10**6 - 100 * n, 0, id="backwards"),
    ],
)
def test_every_pair_is_found(stamp, offset, sides):
    cameras = Cameras()
    cameras.play(range(60), stamp, sides, offset)
    assert cameras.frames == pairs(range(60))


@pytest.mark.parametrize(
    ("period", "offset", "pair"), [(100, 25, True), (100, 35, False), (16, 5, True)]
)
def test_by_default_the_gap_is_that_of_bags(period, offset, pair):
    cameras = Cameras(slop=0)
    cameras.play(range(20), lambda n: period * n, offset=offset)
    assert cameras.frames[-5:] == [(n, n if pair else None) for n in range(15, 20)]


def test_a_fast_cameras_lost_image_is_not_replaced_by_its_neighbour():
    cameras = Cameras(slop=0)
    for numbers, sides in (
        (range(5), ["left", "right"]),
        ([5], ["right"]),
        ([6, 7], ["left", "right"]),
    ):
        cameras.play(numbers, lambda n: 16 * n, sides)
    assert cameras.frames == pairs([0, 1, 2, 3, 4, 6, 7])


def test_a_jump_back_does_not_starve_a_full_synchronizer():
    cameras = Cameras()
    cameras.play(range(3 * QUEUE), lambda n: 10**6 + 100 * n, offset=50)
    cameras.play(range(100, 110), lambda n: n * 100 - 10_000)
    assert cameras.frames[-9:] == pairs(range(101, 110))


@pytest.mark.parametrize("lost", ["left", "right"])
@pytest.mark.parametrize("sides", [("left", "right"), ("right", "left")])
def test_with_zero_stamps_one_lost_image_does_not_shift_the_later_pairs(lost, sides):
    cameras = Cameras()
    cameras.play(range(5), lambda n: 0, sides)
    cameras.play([5], lambda n: 0, [side for side in sides if side != lost])
    cameras.play(range(6, 12), lambda n: 0, sides)
    assert all(right in (left, None) for left, right in cameras.frames)
    assert cameras.frames[-5:] == pairs(range(7, 12))


def test_frames_stop_waiting_for_a_dead_camera_and_pair_again_when_it_returns():
    cameras = Cameras()
    cameras.play(range(3))
    cameras.play(range(3, 20), sides=["left"])
    assert cameras.frames[-10:] == [(number, None) for number in range(10, 20)]
    cameras.play(range(20, 25))
    assert cameras.frames[-4:] == pairs(range(21, 25))


def test_a_lone_frame_leaves_after_the_wait_or_at_once_without_a_publisher():
    cameras = Cameras()
    cameras.play([0], sides=["left"])
    cameras.sync.advance(WAIT / 2)
    assert not cameras.frames
    cameras.sync.advance(WAIT * 1.1)
    assert cameras.frames == [(0, None)]
    cameras = Cameras(has_publisher=False)
    cameras.play([0], sides=["left"])
    assert cameras.frames == [(0, None)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["left", "right"]),
            st.sampled_from([0, 0.6, 100, 100.6, 200, 300, 10**6]),
            st.sampled_from([0, 1, 100, 700]),
        ),
        max_size=60,
    )
)
def test_any_interleaving_pairs_only_close_stamps_and_accounts_for_every_left_image(script):
    cameras, now = Cameras(), 0
    for number, (side, stamp, delay) in enumerate(script, 1):
        now += delay
        cameras.send(side, number, stamp, now)
    cameras.sync.advance(now / 1000 + 2 * WAIT)
    lefts = [left for left, _ in cameras.frames]
    rights = [right for _, right in cameras.frames if right]
    assert lefts == sorted(set(lefts))
    assert len(rights) == len(set(rights))
    assert len(lefts) + cameras.sync.dropped == sum(side == "left" for side, *_ in script)
    for left, right in cameras.frames:
        assert right is None or abs(script[left - 1][1] - script[right - 1][1]) <= 1000 * SLOP
