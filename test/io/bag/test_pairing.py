from hypothesis import given
from hypothesis import strategies as st

from context_proposals.io.bag.pairing import WINDOW_BYTES, Entry, Pairing

MS = 1_000_000


def recorded(entries):
    return sorted(entries, key=lambda entry: entry.recorded_ns)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 30), st.none() | st.integers(0, 300), st.none() | st.integers(40, 2500)
        ),
        max_size=60,
    )
)
def test_any_delays_and_losses_pair_by_stamp(delays):
    entries = [
        Entry(role, 10**9 + i * 33 * MS, 10**9 + (i * 33 + delay) * MS, 1, i)
        for i, row in enumerate(delays)
        for role, delay in zip(("left", "right", "detections"), row, strict=True)
        if delay is not None
    ]
    moments = list(Pairing().moments(recorded(entries)))
    assert [(m.left.message, m.others.get("right"), m.detections) for m in moments] == [
        (i, None if right is None else i, [] if boxes is None else [i])
        for i, (_, right, boxes) in enumerate(delays)
    ]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["left", "right", "detections"]), st.integers(0, 50), st.integers(0, 99)
        )
    )
)
def test_whatever_the_stamps_each_message_is_used_once_or_counted(rows):
    entries = [
        Entry(role, stamp * 70 * MS, time * 90 * MS, 1, i)
        for i, (role, stamp, time) in enumerate(rows)
    ]
    pairing = Pairing()
    moments = list(pairing.moments(recorded(entries)))
    used = [i for m in moments for i in (m.left.message, *m.others.values(), *m.detections)]
    assert len(set(used)) == len(used) == len(rows) - pairing.unmatched.total()
    assert not pairing.unmatched["left"]


def test_large_images_shorten_the_window():
    entries = iter([Entry("left", i, i, WINDOW_BYTES // 4, i) for i in range(1, 100)])
    next(Pairing().moments(entries))
    assert next(entries).message == 6
