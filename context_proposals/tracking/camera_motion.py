"""How far the whole picture jumped between two frames, as the camera turned or shook.

Steady motion is in each track's velocity. What is left shows as an error that the tracks share.
"""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import depends_on, kernel
from context_proposals.tracking import appearance
from context_proposals.tracking.appearance import distance

# The best so many tracks vote, each for the shifts to so many boxes.
VOTERS, VOTES = 12, 3
# A box may be a track's object if its sides differ by less than this factor, and its features by
# less than this distance.
SIZE_RATIO, MOST_DISTANCE = 1.25, 0.1
# The spread of a prediction's error, as a share of the box's side.
TOLERANCE = 0.12
# A shift must explain half of the voters, and so many more than no shift does: one object alone
# may simply move.
LEAST_GAIN = 1.5


@kernel
@depends_on(appearance)
def camera_shift(
    predicted: np.ndarray, expected: np.ndarray, xyxy: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """(2,) pixels right and down that bring (T, 4) predicted boxes onto some of (N, 4) boxes.

    `expected` and `features` are their descriptors.
    """
    shifts, sides = np.full((len(predicted), VOTES, 2), np.inf), predicted[:, 2:] - predicted[:, :2]
    for t in range(len(predicted)):
        distances = np.full(VOTES, MOST_DISTANCE)
        for n in range(len(xyxy)):
            across = (xyxy[n, 2] - xyxy[n, 0]) / sides[t, 0]
            down = (xyxy[n, 3] - xyxy[n, 1]) / sides[t, 1]
            if max(across, 1 / across, down, 1 / down) < SIZE_RATIO:
                worst, apart = distances.argmax(), distance(expected, t, features, n)
                if apart < distances[worst]:
                    distances[worst] = apart
                    for k in range(2):
                        step = xyxy[n, k] + xyxy[n, k + 2] - predicted[t, k] - predicted[t, k + 2]
                        shifts[t, worst, k] = step / 2
    best = np.zeros(2)
    needed = max(_support(best, shifts, sides) + LEAST_GAIN, len(predicted) / 2)
    for shift in shifts.reshape(-1, 2):
        if needed <= len(predicted) and np.isfinite(shift[0]):
            support = _support(shift, shifts, sides)
            if support > needed:
                best[:], needed = shift, support
    return best


@kernel
def _support(shift: np.ndarray, shifts: np.ndarray, sides: np.ndarray) -> float:
    """How many tracks have a vote close to `shift`, counted softly."""
    total = 0.0
    for t in range(len(shifts)):
        least = np.inf
        for vote in range(VOTES):
            x, y = shifts[t, vote, 0] - shift[0], shifts[t, vote, 1] - shift[1]
            least = min(least, (x / sides[t, 0]) ** 2 + (y / sides[t, 1]) ** 2)
        total += np.exp(-least / (2 * TOLERANCE**2))
    return total
