"""What the filter does for one detector at its user's threshold, in plain counts."""

from __future__ import annotations

from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.report import Finding, Gallery, Table
from context_proposals.evaluation.sections.fusion import exhibits
from context_proposals.metrics.filtering import MIN_HEIGHT
from context_proposals.metrics.intervals import CONFIDENCE, Share

# With fewer true or false boxes, the intervals are too wide to decide by.
FEW_TRUE, FEW_FALSE = 200, 30
PREFERRED = "yolov8n"


def summary(sample: Sample) -> dict[str, Finding]:
    predictions = sample.predictions
    if not predictions.filtered:
        return {}
    name = PREFERRED if PREFERRED in predictions.filtered else next(iter(predictions.filtered))
    filtered = predictions.filtered[name]
    outcomes = filtered.outcomes(predictions.labels)
    rows = {}
    for who, among in (("boxes", True), ("people", outcomes.person)):
        for truth, flags in (("true", outcomes.true), ("false", outcomes.false)):
            share = Share(
                int((outcomes.rejected & flags & among).sum()), int((flags & among).sum())
            )
            after = share.total - share.hits
            rows[f"{truth} {who}"] = {"before": share.total, "after": after, "removed": str(share)}
    unjudged = Share(int((outcomes.unjudged & outcomes.counted).sum()), int(outcomes.counted.sum()))
    note = (
        f"People and cars of {MIN_HEIGHT} pixels or more, in {len(filtered.given)} frames, with "
        f"{100 * CONFIDENCE:g} % confidence intervals. Passed without being judged: {unjudged}."
    )
    if outcomes.true.sum() < FEW_TRUE or outcomes.false.sum() < FEW_FALSE:
        note += (
            f" WARNING: this sample is small. Label enough frames for {FEW_TRUE} true and "
            f"{FEW_FALSE} false boxes before you rely on it."
        )
    galleries = {
        "true_removed": ("True boxes that were removed", outcomes.true & outcomes.rejected),
        "false_removed": ("False boxes that were removed", outcomes.false & outcomes.rejected),
        "false_left": ("False boxes that were left", outcomes.false & ~outcomes.rejected),
    }
    return {
        "summary": Table(
            f"The filter on {name}, from a score of {filtered.threshold:g}", rows, note
        ),
        **{
            key: Gallery(title, exhibits(predictions, name, outcomes, chosen))
            for key, (title, chosen) in galleries.items()
        },
    }
