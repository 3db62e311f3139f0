"""The sections of `evaluate` that fit small models on the data set's `train` folders."""

from __future__ import annotations

import numpy as np

from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.sections import OBJECTS, Section
from context_proposals.training.ablation import context_splits, cue_ablation
from context_proposals.training.left_out import FOLDERS, left_out


def ablation(sample: Sample) -> dict[str, Finding]:
    stages = cue_ablation(sample.path.parents[1], sample.pipeline.settings, sample.limit or None)
    return {
        f"ablation_{stage}": Table(f"Recall with each set of features for {stage}, %", rows)
        for stage, rows in stages.items()
    }


def context(sample: Sample) -> dict[str, Finding]:
    splits = context_splits(sample.path.parents[1], sample.pipeline.settings)
    rows = {
        name: {
            "splits": len(accuracies),
            "mean": np.mean(accuracies),
            "deviation": np.std(accuracies),
        }
        for name, accuracies in splits.items()
    }
    return {"context": Table("Accuracy of the context SVM over repeated splits, %", rows)}


SECTIONS = {
    "ablation": Section(OBJECTS, ablation, ("kitti/train",)),
    "context": Section(OBJECTS, context, ("kitti/train",)),
    "left-out": Section(OBJECTS, left_out, (*FOLDERS, "bdd/train")),
}
