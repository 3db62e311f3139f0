"""How the fusion does on a kind of scene that its weights and thresholds were fitted without."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from context_proposals.core.model_folder import ModelFolder
from context_proposals.evaluation.perturbations import UNCHANGED, Perturbation, damaged
from context_proposals.evaluation.predictions import Predictions, Sample
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.sections.fusion import gains_table
from context_proposals.metrics.filtering import Outcomes
from context_proposals.synthetic.damage import DAMAGES
from context_proposals.training.fusion import fit_scorer
from context_proposals.training.plan import Plan
from context_proposals.training.train import dataset_for
from context_proposals.training.trials import Trials, held_out_trials, is_night

FOLDERS = ("bdd/val", "kitti/val", "elsewhere/val")
DAMAGED_FRAMES = 60


def _kinds(
    sample: Sample, trials: Trials
) -> Iterator[tuple[str, np.ndarray, Sample, Perturbation]]:
    """Each kind's name, the trials that are of it, and the frames that show it."""
    bdd, kitti, elsewhere = (replace(sample, path=sample.path.parents[1] / f) for f in FOLDERS)
    night = replace(bdd, wanted=lambda frame: is_night(frame.left))
    yield "night", trials.kinds == "night", night, UNCHANGED
    for each in (bdd, kitti, elsewhere):
        yield each.path.parent.name, trials.sources == each.path.parent.name, each, UNCHANGED
    for name in DAMAGES:
        few = replace(bdd, limit=sample.limit or DAMAGED_FRAMES)
        yield f"{name}, on bdd", trials.kinds == name, few, damaged(name)


def left_out(sample: Sample) -> dict[str, Finding]:
    settings, rows = sample.pipeline.settings, {}
    dataset = dataset_for(sample.path.parents[1], Plan(), ModelFolder(settings.model))
    with TemporaryDirectory() as work:
        trials, _ = held_out_trials(dataset, settings, Plan(), Path(work))
    for name, of_kind, frames, change in _kinds(sample, trials):
        pipeline = copy(sample.pipeline)
        pipeline.fusion = copy(pipeline.fusion)
        pipeline.fusion.scorer = fit_scorer(trials.where(~of_kind))
        predictions = Predictions.of(replace(frames, pipeline=pipeline), change, name)
        if predictions.filtered:
            outcomes = [each.outcomes(predictions.labels) for each in predictions.filtered.values()]
            summary = Outcomes.concatenate(outcomes).summary()
            rows[name] = {key: summary[key] for key in ("true", "true_lost", "false_rejected")}
            gains = [row["AP gain"] for row in gains_table(predictions, "").rows.values()]
            rows[name]["least AP gain"] = min(gains)
    note = "The network has met these kinds, but for `elsewhere`. The detectors are pooled."
    return {"left_out": Table("Kinds of scene that the fusion was fitted without, %", rows, note)}
