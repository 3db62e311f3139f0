"""How far the whole picture jumped between two frames, as the camera turned or shook.

Steady motion is in each track's velocity. What is left shows as an error that the tracks share.
"""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import kernel

# The tallest so many tracks vote.
VOTERS = 12
# A box may be a track's object if its sides differ by less than this factor, and its descriptor
# is this similar.
SIZE_RATIO, LEAST_SIMILARITY = 1.25, 0.93
# The spread of a prediction's error, as a share of the box's side.
TOLERANCE = 0.12
# A shift must explain so many tracks more than no shift does: one object alone may simply move.
LEAST_GAIN = 1.5


@kernel
def camera_shift(predicted: np.ndarray, xyxy: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """(2,) pixels right and down that bring (T, 4) predicted boxes onto some of (N, 4) boxes.

    `similarity` is (T, N), of their descriptors.
    """
    # For each voter, its closest look-alikes: the shift to each, and the voter's tolerance.
    votes, voters = np.empty((3 * len(predicted) + 1, 4)), np.full(3 * len(predicted) + 1, -1)
    votes[0], count = (0.0, 0.0, 1.0, 1.0), 1
    for t in range(len(predicted)):
        width, height = predicted[t, 2] - predicted[t, 0], predicted[t, 3] - predicted[t, 1]
        first = count
        for n in np.argsort(-similarity[t]):
            if similarity[t, n] < LEAST_SIMILARITY or count == first + 3:
                break
            left, top, right, bottom = xyxy[n]
            across, down = (right - left) / width, (bottom - top) / height
            if max(across, 1 / across, down, 1 / down) < SIZE_RATIO:
                x = (left + right - predicted[t, 0] - predicted[t, 2]) / 2
                y = (top + bottom - predicted[t, 1] - predicted[t, 3]) / 2
                votes[count], voters[count] = (x, y, TOLERANCE * width, TOLERANCE * height), t
                count += 1
    best, needed, support = 0, 0.0, np.empty(len(predicted))
    for candidate in range(count):
        support[:] = 0
        for v in range(1, count):
            x = (votes[v, 0] - votes[candidate, 0]) / votes[v, 2]
            y = (votes[v, 1] - votes[candidate, 1]) / votes[v, 3]
            support[voters[v]] = max(support[voters[v]], np.exp(-(x * x + y * y) / 2))
        if support.sum() >= needed:
            best, needed = candidate, support.sum() + (0.0 if candidate else LEAST_GAIN)
    return votes[best, :2].copy()
