"""What is lost on cameras that the models have not met."""

from __future__ import annotations

import numpy as np

from context_proposals.evaluation.perturbations import PERTURBATIONS
from context_proposals.evaluation.predictions import Predictions, Sample
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.sections.fusion import filtering_table, gains_table, lost_gallery
from context_proposals.evaluation.sections.proposals import headlines
from context_proposals.metrics.difficulty import SCORED_CLASSES
from context_proposals.metrics.recall import recall


def other_camera(sample: Sample) -> dict[str, Finding]:
    name, predictions = sample.path.parent.name, sample.predictions
    ours, labels = predictions.proposals, predictions.labels
    recalls = {"all": headlines(ours, labels)}
    recalls |= {each: headlines(ours, labels, classes=(each,)) for each in SCORED_CLASSES}
    return {
        name: filtering_table(predictions, f"Filtering on {name}, %"),
        f"gains_{name}": gains_table(predictions, f"Gain in AP40, and misses found, on {name}"),
        f"recall_{name}": Table(f"Recall of the proposals on {name}, %", recalls),
        f"lost_{name}": lost_gallery(predictions, f"True detections rejected on {name}"),
    }


def perturbed(sample: Sample) -> dict[str, Finding]:
    rows = {}
    for name, change in PERTURBATIONS.items():
        predictions = Predictions.of(sample, change, name)
        changed, plain = (
            recall(s.proposals, predictions.labels) for s in (predictions, sample.predictions)
        )
        row = rows[name] = {"recall": changed, "of plain": 100 * changed / (plain or np.nan)}
        for detector, filtered in predictions.filtered.items():
            summary = filtered.outcomes(predictions.labels).summary()
            row[f"{detector} true_lost"] = summary["true_lost"]
            row[f"{detector} false_rejected"] = summary["false_rejected"]
    note = (
        "Recall is at 100 proposals and IoU 0.5. A crop is compared with the plain frames on the "
        "objects that it leaves whole."
    )
    return {"perturbed": Table("The same frames through other cameras, %", rows, note)}
