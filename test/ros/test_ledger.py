import itertools
import threading
import time

from hypothesis import given
from hypothesis import strategies as st

from context_proposals.ros.copies import TWIN_SECONDS, Copies
from context_proposals.ros.history import MAX_AGE_SECONDS, MAX_FRAMES, MIN_FRAMES, History
from context_proposals.ros.ledger import Entry, Ledger

MS = 1_000_000
stamps = st.sampled_from([0, 100 * MS, 100 * MS + 1, 200 * MS, 300 * MS, 10**18])
events = st.one_of(
    st.tuples(st.just("array"), stamps, st.sampled_from([0.02, 0.2, 1.0])),
    st.tuples(st.just("frame"), stamps, st.sampled_from(["one", "other"])),
    st.tuples(st.just("time"), st.sampled_from([0.001, 0.05, 0.3, 10.0]), st.none()),
    st.tuples(st.sampled_from(["begin", "finish", "fail", "flush"]), st.none(), st.none()),
)


@given(st.lists(events, max_size=80))
def test_any_interleaving_answers_each_array_once_in_order_and_in_time(script):
    """A verdict begins and finishes as separate events, so that it races with its timeout."""
    answers, entries, judging, now = [], [], [], 0.0
    ledger, history = Ledger(lambda entry: answers.append((entry, None))), History()
    for kind, value, detail in script:
        if kind == "array":
            entries.append(Entry(value, now + detail, len(entries)))
            ledger.enter(entries[-1])
        elif kind == "frame":
            history.add((value, detail), value, hash(detail), 1, now)
        elif kind == "time":
            now += value
            ledger.expire(now)
            assert {e for e in entries if e.deadline <= now} <= {entry for entry, _ in answers}
        elif kind == "begin":
            matches = [(entry, history.find(entry.stamp_ns, now)) for entry in ledger.unseen()]
            judging += [match for match in matches if match[1]]
        elif kind == "flush":
            ledger.expire(float("inf"))
        elif judging:
            match = judging.pop(0)
            was_waiting = ledger.waits(match[0])
            send = None if kind == "fail" else lambda match=match: answers.append(match)
            assert ledger.settle(match[0], send) == (was_waiting and kind == "finish")
            assert match[0] not in ledger.unseen()
    ledger.expire(float("inf"))
    assert [entry for entry, _ in answers] == entries
    assert all(abs(entry.stamp_ns - frame[0]) <= MS for entry, frame in answers if frame)


def test_the_deadline_thread_and_a_judge_never_both_answer():
    answers, done = [], threading.Semaphore(0)

    def answer(entry):
        answers.append(entry.array)
        done.release()

    ledger = Ledger(answer)
    threading.Thread(target=ledger.keep_deadlines, daemon=True).start()
    for number in range(600):
        entry = Entry(0, time.monotonic() + number % 5 * 1e-4, number)
        ledger.enter(entry)
        time.sleep(0)
        if number % 3 == 0:
            ledger.settle(entry, lambda entry=entry: answer(entry))
    assert all(done.acquire(timeout=60) for _ in range(600))
    assert answers == list(range(600))


def test_a_late_frame_still_finds_the_array_that_has_left():
    ledger, entry = Ledger(lambda entry: None), Entry(5, 1.0, None)
    ledger.enter(entry)
    ledger.expire(2.0)
    assert ledger.unseen() == [entry]
    assert not ledger.waits(entry)


def test_history_matches_the_right_cameras_stamp_but_not_one_taken_at_publication():
    history = History()
    for number in range(5):
        history.add(number, number * 100 * MS, number, 1, 0.0)
    assert history.find(100 * MS + 600_000, 0.0) == 1
    assert history.find(130 * MS, 0.0) is None
    assert history.find(100 * MS, MAX_AGE_SECONDS + 1) is None
    assert (history.newest(0.1), history.newest(3.0)) == (4, None)


def test_history_serves_a_looping_bag_but_not_different_images_with_one_stamp():
    history = History()
    history.add("no stamp", 0, 6, 1, 0.0)
    assert history.find(0, 0.0) is None
    history.add("first lap", 100 * MS, 7, 1, 0.0)
    history.add("second lap", 100 * MS, 7, 1, 0.0)
    assert history.find(100 * MS, 0.0) == "second lap"
    history.add("another image", 100 * MS, 8, 1, 0.0)
    assert history.find(100 * MS, 0.0) is None


def test_history_keeps_fewer_large_frames():
    for pixels, kept in ((100, MAX_FRAMES), (10**8, MIN_FRAMES)):
        history = History()
        for number in range(1, 200):
            history.add(number, number * 100 * MS, number, pixels, 0.0)
        assert sum(bool(history.find(n * 100 * MS, 0.0)) for n in range(200)) == kept


@given(st.lists(st.tuples(st.sampled_from([b"a", b"b", b"c"]), st.booleans())), st.randoms())
def test_copies_give_each_message_once_even_if_equal_or_lost_on_one_side(sent, random):
    queues = {True: [m for m, _ in sent], False: [m for m, arrives in sent if arrives]}
    sides = [side for side, queue in queues.items() for _ in queue]
    random.shuffle(sides)
    copies, delivered = Copies(), []
    for side in sides:
        message = queues[side].pop(0)
        if copies.is_new(message, side, 0.0):
            delivered.append(message)
    assert sorted(delivered) == sorted(message for message, _ in sent)


def test_a_bag_played_again_with_another_qos_is_not_taken_for_copies():
    copies, clock = Copies(), itertools.count(0, TWIN_SECONDS + 1)
    assert all(copies.is_new(b"a", side, next(clock)) for side in (False, True, False))
