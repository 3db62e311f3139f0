import numpy as np
import pytest
import sklearn
from sklearn.ensemble import RandomForestClassifier

from context_proposals.proposals.forest import Forest

pytestmark = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 4),
    reason="training needs scikit-learn 1.4, whose forests take NaN",
)


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(900, 12)).astype(np.float32)
    # Neighbouring floats put thresholds where float32 cannot hold them.
    features[:, 3] = 1 + rng.integers(0, 4, 900) * np.finfo(np.float32).eps * 3
    positive = features[:, 1] + (features[:, 3] > 1) + rng.normal(size=900) > 1
    features[rng.random(900) < 0.3, 5] = np.nan
    features[700:, 7] = np.nan  # Never missing in training.
    columns = np.array([1, 3, 5, 7, 8])
    theirs = RandomForestClassifier(9, random_state=seed).fit(
        features[:600, columns], positive[:600]
    )
    ours = Forest.from_arrays(Forest.from_sklearn(theirs, columns).arrays("f"), "f")
    expected = theirs.predict_proba(features[:, columns])[:, 1]
    np.testing.assert_allclose(ours.predict(features), expected, atol=1e-6)


def test_a_class_without_examples_is_never_found():
    theirs = RandomForestClassifier(2).fit(np.eye(3), [False] * 3)
    assert not Forest.from_sklearn(theirs, np.arange(3)).predict(np.eye(3)).any()
