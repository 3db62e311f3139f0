"""A counted share, and how far it can be trusted."""

from __future__ import annotations

from typing import NamedTuple

from scipy.stats import beta

CONFIDENCE = 0.9


class Share(NamedTuple):
    hits: int
    total: int

    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, in percent, at `CONFIDENCE`."""
        tail, rest = (1 - CONFIDENCE) / 2, self.total - self.hits
        low = beta.ppf(tail, self.hits, rest + 1) if self.hits else 0
        high = beta.ppf(1 - tail, self.hits + 1, rest) if rest else 1
        return 100 * float(low), 100 * float(high)

    def __str__(self) -> str:
        if not self.total:
            return "none to count"
        low, high = self.interval()
        percent = 100 * self.hits / self.total
        return f"{self.hits} of {self.total}, {percent:.1f} % ({low:.1f} to {high:.1f} %)"
