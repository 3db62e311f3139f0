import numpy as np
import pytest
from scipy.stats import norm

from context_proposals.training.tolerance_bound import Share, bounded_threshold, examples_needed


def detections(rng, count):
    """True margins are normal about their drive's own level; false ones lie well below."""
    drives, true = rng.integers(0, 6, count), rng.random(count) < 0.8
    margins = rng.normal(0, 2, count) + rng.normal(0, 0.5, 6)[drives] - 8 * ~true
    return margins, true, ~true, drives


def test_the_bound_holds_on_new_drives_and_still_rejects():
    rng = np.random.default_rng(0)
    made = [bounded_threshold(*detections(rng, 500), loss=0.02, ceiling=9) for _ in range(100)]
    real_losses = norm.cdf([p.threshold for p in made], scale=np.hypot(2, 0.5))
    assert (real_losses <= 0.02).mean() >= 0.9
    assert np.mean([p.rejected.hits / p.rejected.total for p in made]) > 0.7


def test_too_few_examples_or_unavoidable_losses_bound_nothing():
    assert examples_needed(0.01) == 230
    rng = np.random.default_rng(0)
    assert bounded_threshold(*detections(rng, 200), loss=0.01, ceiling=9) is None
    margins, *rest = detections(rng, 1000)
    margins[:50] = -np.inf
    assert bounded_threshold(margins, *rest, loss=0.01, ceiling=9) is None


@pytest.mark.parametrize(
    ("share", "interval"), [(Share(0, 59), (0, 4.95)), (Share(5, 10), (22.24, 77.76))]
)
def test_intervals_are_clopper_and_pearsons(share, interval):
    assert share.interval() == pytest.approx(interval, abs=0.01)
