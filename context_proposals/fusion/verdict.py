"""What became of each detection of one frame."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from context_proposals.core.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Verdict:
    """Each array has an entry for each row of `detections`.

    Attributes:
        detections: the input.
        margins: log-odds: negative if the row is rejected, and infinite if it was not judged.
        reasons: why it is rejected or was not judged. Those of kept rows mean nothing.
        scores: the fused scores.
        standing_aside: why nothing in the frame was judged, or "".
        warnings: where the inputs do not fit each other, the likely cause and the remedy.
    """

    detections: Boxes
    margins: np.ndarray
    reasons: np.ndarray
    scores: np.ndarray
    standing_aside: str = ""
    warnings: tuple[str, ...] = ()

    @classmethod
    def unjudged(cls, detections: Boxes, reason: str, warnings: tuple[str, ...] = ()) -> Verdict:
        margins, reasons = (
            np.full(len(detections), np.inf),
            np.full(len(detections), reason, object),
        )
        return cls(detections, margins, reasons, detections.scores.copy(), reason, warnings)

    @property
    def judged(self) -> np.ndarray:
        return self.margins < np.inf

    @property
    def kept(self) -> Boxes:
        """The rows that are not rejected, exactly as they came."""
        return self.detections[~(self.margins < 0)]

    @property
    def rescored(self) -> Boxes:
        """The same rows, with their fused scores."""
        return replace(self.detections, scores=self.scores)[~(self.margins < 0)]

    @property
    def rejected(self) -> Boxes:
        return replace(self.detections, reasons=self.reasons)[self.margins < 0]

    @property
    def outcomes(self) -> np.ndarray:
        """Each row's "kept", "rejected: REASON" or "unjudged: REASON"."""
        kinds = np.where(self.judged, "rejected: ", "unjudged: ").astype(object)
        return np.where(self.judged & (self.margins >= 0), "kept", kinds + self.reasons)
