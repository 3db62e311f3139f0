import multiprocessing
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.runtime.threads import MAX_CHOSEN_THREADS, beside, in_bands, thread_count


@given(st.integers(0, 50), st.integers(1, 9))
def test_bands_cover_each_item_once(count, threads):
    seen = []
    in_bands(lambda start, stop, out: out.extend(range(start, stop)), count, threads, seen)
    np.testing.assert_array_equal(sorted(seen), range(count))


def meet():
    """Raises unless three bands run at once."""
    barrier = threading.Barrier(3, timeout=20)
    in_bands(lambda *_: barrier.wait(), 3, 3)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_bands_run_at_once_also_in_a_forked_child():
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_an_error_in_any_band_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_bands(lambda start, _: 1 / (start - 1), 2, 2)


def test_zero_chooses_a_count():
    assert thread_count(7) == 7
    assert 1 <= thread_count(0) <= MAX_CHOSEN_THREADS


@pytest.mark.parametrize("threads", [1, 2])
def test_tasks_beside_a_block_are_done_in_turn_when_it_ends(threads):
    done = []
    with beside([lambda: done.append(1), lambda: done.append(2)], threads):
        pass
    assert done == [1, 2]
    with pytest.raises(ZeroDivisionError), beside([lambda: 1 / 0], threads):
        pass
