import itertools
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.io.bag.definitions import BUILDER
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.deadline_queue import DeadlineQueue
from context_proposals.ros.deduplicator import TWIN_SECONDS, Deduplicator
from context_proposals.ros.frame_cache import CachedFrame, FrameCache

MS = 1_000_000
stamps = st.sampled_from([0, 100 * MS, 100 * MS + 1, 200 * MS, 300 * MS, 10**18])
events = st.one_of(
    st.tuples(st.just("array"), stamps, st.sampled_from([0.02, 0.2, 1.0])),
    st.tuples(st.just("frame"), stamps, st.sampled_from(["one", "other"])),
    st.tuples(st.just("time"), st.sampled_from([0.001, 0.05, 0.3, 10.0]), st.none()),
    st.tuples(st.sampled_from(["begin", "finish", "fail", "flush"]), st.none(), st.none()),
)


@dataclass(eq=False)
class Entry:
    stamp_ns: int
    deadline: float
    array: int | None


@given(st.lists(events, max_size=80))
def test_any_interleaving_answers_each_array_once_in_order_and_in_time(script):
    """A verdict begins and finishes as separate events, so that it races with its timeout."""
    answers, entries, judging, now = [], [], [], 0.0
    queue, cache = DeadlineQueue(lambda entry: answers.append((entry, None))), FrameCache()
    cache.make_room(1)
    for kind, value, detail in script:
        if kind == "array":
            entries.append(Entry(value, now + detail, len(entries)))
            queue.enter(entries[-1])
        elif kind == "frame":
            cache.add(
                CachedFrame(SimpleNamespace(header=BUILDER.header(value, ""), data=detail), now)
            )
        elif kind == "time":
            now += value
            queue.expire(now)
            assert {e for e in entries if e.deadline <= now} <= {entry for entry, _ in answers}
        elif kind == "begin":
            matches = [(entry, cache.find(entry.stamp_ns, now)) for entry in queue.unseen()]
            judging += [match for match in matches if match[1]]
        elif kind == "flush":
            queue.expire(float("inf"))
        elif judging:
            match = judging.pop(0)
            was_waiting = all(entry is not match[0] for entry, _ in answers)
            send = None if kind == "fail" else lambda match=match: answers.append(match)
            queue.settle(match[0], send)
            assert any(each is match for each in answers) == (was_waiting and kind == "finish")
            assert match[0] not in queue.unseen()
    queue.expire(float("inf"))
    assert [entry for entry, _ in answers] == entries
    assert all(
        abs(entry.stamp_ns - stamp_ns(frame.header)) <= MS for entry, frame in answers if frame
    )


def test_the_deadline_thread_and_a_judge_never_both_answer():
    answers, done = [], threading.Semaphore(0)

    def answer(entry):
        answers.append(entry.array)
        done.release()

    queue = DeadlineQueue(answer)
    threading.Thread(target=queue.keep_deadlines, daemon=True).start()
    for number in range(600):
        entry = Entry(0, time.monotonic() + number % 5 * 1e-4, number)
        queue.enter(entry)
        time.sleep(0)
        if number % 3 == 0:
            queue.settle(entry, lambda entry=entry: answer(entry))
    assert all(done.acquire(timeout=60) for _ in range(600))
    assert answers == list(range(600))


def test_a_late_frame_still_finds_the_array_that_has_left():
    passed, entry = [], Entry(5, 1.0, None)
    queue = DeadlineQueue(passed.append)
    queue.enter(entry)
    queue.expire(2.0)
    assert queue.unseen() == passed == [entry]


def test_an_answer_that_raises_after_it_has_left_is_not_followed_by_a_second():
    answers, entry = [], Entry(5, 1.0, None)
    queue = DeadlineQueue(answers.append)
    queue.enter(entry)
    with pytest.raises(ZeroDivisionError):
        queue.settle(entry, lambda: (answers.append(entry), 1 / 0))
    queue.expire(2.0)
    assert answers == [entry]


@given(st.lists(st.tuples(st.sampled_from([b"a", b"b", b"c"]), st.booleans())), st.randoms())
def test_copies_give_each_message_once_even_if_equal_or_lost_on_one_side(sent, random):
    queues = {True: [m for m, _ in sent], False: [m for m, arrives in sent if arrives]}
    sides = [side for side, queue in queues.items() for _ in queue]
    random.shuffle(sides)
    copies, delivered = Deduplicator(), []
    for side in sides:
        message = queues[side].pop(0)
        if copies.is_new(message, side, 0.0):
            delivered.append(message)
    assert sorted(delivered) == sorted(message for message, _ in sent)


def test_a_bag_played_again_with_another_qos_is_not_taken_for_copies():
    copies, clock = Deduplicator(), itertools.count(0, TWIN_SECONDS + 1)
    assert all(copies.is_new(b"a", side, next(clock)) for side in (False, True, False))
