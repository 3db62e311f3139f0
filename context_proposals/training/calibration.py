"""Fitting the fusion's thresholds to a user's detector and camera, from a few labelled frames.

The cues' weights stay: a hundred frames are too few to improve them, and the loss bound is sound
only for margins that were not fitted to its data.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.model_folder import ModelFolder, packed, refuse_existing, write_model
from context_proposals.core.settings import Settings
from context_proposals.fusion import Fusion
from context_proposals.fusion.assessment import RULED_OUT
from context_proposals.fusion.groups import GROUPS
from context_proposals.fusion.scorer import FUSION_FILE
from context_proposals.metrics.filtering import FALSE, MIN_HEIGHT, TRUE
from context_proposals.training.dataset import BoxedFrame
from context_proposals.training.fusion import MOST_RISE, widened
from context_proposals.training.tolerance_bound import Bound, bounded_threshold, examples_needed
from context_proposals.training.trials import collect_trials
from context_proposals.training.views import PLAIN, views

LOSSES = (0.1, 20)  # Percent.
# A filter that rejects less than this share of the false detections is not worth its losses.
HELPFUL = 0.05
RISES = "thresholds' rise since training"


def calibrate(
    frames: Sequence[BoxedFrame], out: Path, loss: float, min_score: float, settings: Settings
) -> dict[str, str]:
    """Write a model that loses at most `loss` percent of each group; return what to expect.

    The frames have one detector, whose boxes count from `min_score` on.
    """
    model, fusion = ModelFolder(settings.model), Fusion(settings)
    seen = views(frames, settings, "calibrating", PLAIN)
    trials, descriptors = collect_trials(seen, None, fusion.forest)
    if not len(trials.scores):
        raise InputError(
            "The detections have no person or car with a score from 0 to 1: if their classes are "
            "numbers, name them with --classes."
        )
    ood_detector = widened(fusion.ood_detector, descriptors)
    scorer = fusion.scorer._replace(active=fusion.scorer.weights.sum(axis=1) > 0)
    trials = trials.where((trials.scores >= min_score) & (trials.heights >= MIN_HEIGHT))
    # An unjudged box is never lost, and says nothing about those that will be judged.
    unjudged = trials.support == np.inf
    if unjudged.sum() > len(unjudged) / 2:
        raise InputError(
            f"{unjudged.sum()} of {len(unjudged)} detections cannot be judged: see why with `run` "
            "on this folder, and put that right first."
        )
    trials = trials.where(~unjudged)
    risen = np.array(model.card.get("calibration", {}).get(RISES, [0.0] * len(GROUPS)))

    bounds: list[Bound | None] = []
    report, needed = {}, examples_needed(loss / 100)
    for group, name in enumerate(GROUPS):
        own = trials.where(trials.groups == group)
        true, false = own.verdicts == TRUE, own.verdicts == FALSE
        margins = np.where(own.support == RULED_OUT, -np.inf, own.margins(scorer))
        bound = bounded_threshold(
            margins, true, false, own.drives, loss / 100, MOST_RISE - risen[group]
        )
        bounds.append(bound if scorer.active[group] else None)
        if not scorer.active[group]:
            report[name] = "the model was trained on too few"
        elif bound:
            report[name] = f"true lost {bound.lost}; false rejected {bound.rejected}"
            if bound.rejected.hits <= HELPFUL * bound.rejected.total:
                report[name] += f"; so the filter will not help with {name} of this score"
        elif true.sum() < needed:
            report[name] = f"{true.sum()} true detections are too few, as {loss:g} % needs {needed}"
        else:
            report[name] = (
                f"more than {loss:g} % of {true.sum()} true detections are lost regardless"
            )
    if not any(bounds):
        causes = "; ".join(f"{name}: {cause}" for name, cause in report.items())
        raise InputError(f"No loss can be bounded ({causes}): label more frames, or raise --loss.")
    for name, bound in zip(GROUPS, bounds, strict=True):
        report[name] += "" if bound else ", so only stereo geometry rejects them"

    # A group without a bound is left alone by the learned cues. It may be calibrated later.
    rises = np.array([bound.threshold if bound else 0 for bound in bounds])
    scorer = scorer._replace(
        thresholds=scorer.thresholds + rises,
        active=np.array([bound is not None for bound in bounds]),
    )
    files = {name: model.read(name) for name in model.names}
    files[FUSION_FILE] = packed(scorer._asdict() | ood_detector._asdict())
    calibration = {
        "frames": len(descriptors),
        RISES: (risen + rises).tolist(),
        "least score": min_score,
        "most lost, percent": loss,
        "cross-validated": report,
    }
    write_model(out, files, {**model.card, "calibration": calibration})
    return report


def check_request(out: Path, loss: float, settings: Settings) -> None:
    """Before any frame is read."""
    refuse_existing(out)
    if not LOSSES[0] <= loss <= LOSSES[1]:
        raise InputError(f"A loss of {loss:g} % is out of range: give {LOSSES[0]} to {LOSSES[1]}.")
    if settings.people_caution or settings.vehicle_caution or settings.filter_rule != "evidence":
        raise InputError("The loss bound holds only without cautions and the cascade: unset them.")
