import numpy as np

from context_proposals.runtime.recycling import recycled

SHAPE = (613, 601)


def test_memory_serves_again_once_it_is_let_go():
    address = recycled(SHAPE, np.float32).ctypes.data
    _other = np.empty(SHAPE, np.float32)
    assert recycled(SHAPE, np.float32).ctypes.data == address


def test_whatever_is_still_held_keeps_its_values():
    rng, held = np.random.default_rng(0), {}
    forms = (lambda a: a, lambda a: a[5:, ::3].T, np.ravel, memoryview)
    for number in range(200):
        array = recycled(SHAPE, np.float32)
        array.fill(number)
        held[number] = forms[rng.integers(len(forms))](array)
        if len(held) > 6:
            for key in rng.choice(list(held), rng.integers(1, 6), replace=False):
                assert (np.asarray(held.pop(key)) == key).all()
