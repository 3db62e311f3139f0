"""How boxes cover each other, for use inside kernels."""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import kernel


@kernel
def area(xyxy: np.ndarray, n: int) -> float:
    return (xyxy[n, 2] - xyxy[n, 0]) * (xyxy[n, 3] - xyxy[n, 1])


@kernel
def shared(a: np.ndarray, n: int, b: np.ndarray, m: int) -> float:
    """The area that row n of boxes `a` has in common with row m of `b`."""
    width = min(a[n, 2], b[m, 2]) - max(a[n, 0], b[m, 0])
    return max(width, 0.0) * max(min(a[n, 3], b[m, 3]) - max(a[n, 1], b[m, 1]), 0.0)


@kernel
def iou(a: np.ndarray, n: int, b: np.ndarray, m: int) -> float:
    both = shared(a, n, b, m)
    return both / (area(a, n) + area(b, m) - both) if both else 0.0


@kernel
def covered(xyxy: np.ndarray, others: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(N,) the largest share of each box that another covers, of the (N, M) pairs that count."""
    shares = np.zeros(len(xyxy))
    for n in range(len(xyxy)):
        for m in range(len(others)):
            if counts[n, m]:
                shares[n] = max(shares[n], shared(xyxy, n, others, m))
        shares[n] /= area(xyxy, n)
    return shares
