"""How the detections fare, for /diagnostics."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Collection

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import numeric_id
from context_proposals.messages.detections import ClassCheck, complaints, is_judged_class
from context_proposals.messages.verdicts import NO_FRAME
from context_proposals.ros.diagnostics import Diagnostics

LOADING = "the models are not loaded"
MOST_UNJUDGED = 0.05
WINDOW_SECONDS = 3.0


class FilterStatus:
    """Counts the outcomes of the last seconds. Any thread may call any method."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._arrays: Counter[bool] = Counter()
        self._recent: deque[tuple[float, Counter[str]]] = deque()
        self._classes = ClassCheck()
        self._lock = threading.Lock()

    def add(self, boxes: Boxes, outcomes: Collection[str], *, is_judged: bool) -> None:
        """One answered array. Classes such as "chair" always pass, and so do not count."""
        reasons = Counter(
            outcome.partition("unjudged: ")[2]
            for name, outcome in zip(boxes.names, outcomes, strict=True)
            if is_judged_class(name) or numeric_id(name) is not None
        )
        with self._lock:
            self._arrays[is_judged] += 1
            self._recent.append((time.monotonic(), reasons))
            self._classes.add(boxes)
        for text in complaints(boxes):
            self._diagnostics.note(text, text)

    def report(self, now: float, obstacle: str, advice: str) -> dict[str, str]:
        """`obstacle` is why nothing can be judged, if so. `advice` is the remedy for NO_FRAME."""
        with self._lock:
            while self._recent and now - self._recent[0][0] > WINDOW_SECONDS:
                self._recent.popleft()
            reasons = sum((counts for _, counts in self._recent), Counter[str]())
            self._diagnostics.note("classes", self._classes.warning() if self._recent else "")
        del reasons[LOADING]  # It has a message of its own.
        judged = reasons.pop("", 0)
        share = reasons.total() / max(reasons.total() + judged, 1)
        reason, warning = max(reasons, key=reasons.__getitem__, default=""), ""
        if share > MOST_UNJUDGED:
            warning = f"More than 5 % of the detections pass unjudged ({reason.rstrip('.')})"
            warning += f": {advice}" if reason == NO_FRAME else "."
        self._diagnostics.note("unjudged", warning)
        obstacle = obstacle or ("" if judged else reason)
        return {
            "filtering": f"inactive: {obstacle}" if obstacle else "active",
            "arrays judged": str(self._arrays[True]),
            "arrays passed unjudged": str(self._arrays[False]),
            "detections unjudged (%)": f"{100 * share:.1f}",
        }
