"""Fitting the fusion to a user's detector and camera, from a few labelled frames.

The thresholds and the familiar scene are fitted. The cues' weights stay: a hundred frames are too
few to improve them, and the promise is sound only for margins that were not fitted to its data.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.model_folder import ModelFolder, packed, refuse_existing, write_model
from context_proposals.core.settings import Settings
from context_proposals.fusion.cues import GROUPS
from context_proposals.fusion.judgement import MOST_UNSEEN, cue_forest
from context_proposals.fusion.weighing import FUSION_FILE, Weighing
from context_proposals.io.kitti import ObjectFolder
from context_proposals.metrics.filtering import FALSE, TRUE
from context_proposals.training.dataset import boxed_frames
from context_proposals.training.fusion import Trials, centred_on, collect_trials
from context_proposals.training.tolerance_bound import Promise, examples_needed, promise
from context_proposals.training.views import PLAIN, views

DETECTOR = "calibrated"
LOSSES = (0.1, 20)  # Percent.
# Log-odds that a threshold may rise. Past that it would reject for want of evidence for a box.
MOST_RISE = 2.0


def promises(trials: Trials, weighing: Weighing, loss: float) -> list[Promise | None]:
    """For each of `GROUPS`. The thresholds are relative to the weighing's."""
    margins = weighing.margins(trials.cues, trials.scores, trials.groups)
    margins = np.select([trials.ruled_out, trials.unseen > MOST_UNSEEN], [-np.inf, np.inf], margins)

    def of(group: int) -> Promise | None:
        if not weighing.presence[group].any():
            return None
        rows = trials.counted & (trials.groups == group)
        true, false = (trials.verdicts[rows] == verdict for verdict in (TRUE, FALSE))
        return promise(margins[rows], true, false, trials.drives[rows], loss, MOST_RISE)

    return [of(group) for group in range(len(GROUPS))]


def calibrate(folder: ObjectFolder, out: Path, loss: float, settings: Settings) -> dict[str, str]:
    """Write a model that loses at most `loss` percent of each group; return what to expect."""
    if not LOSSES[0] <= loss <= LOSSES[1]:
        raise InputError(f"A loss of {loss:g} % is out of range: give {LOSSES[0]} to {LOSSES[1]}.")
    if settings.people_caution or settings.vehicle_caution or settings.filter_rule != "evidence":
        raise InputError("The promise holds only without cautions and the cascade: unset them.")
    refuse_existing(out)
    model, found = ModelFolder(settings.model), folder.detections
    assert found
    frames = [replace(frame, detectors={DETECTOR: found}) for frame in boxed_frames(folder.path)]
    forest = cue_forest(model)
    trials, gists = collect_trials(
        views(frames, settings, "calibrating", PLAIN),
        {frame.drive: forest for frame in frames},
        seed=0,
    )
    trials = trials.where(trials.detectors == DETECTOR)
    if not len(trials.scores):
        raise InputError(
            f"{found.path} has no person or car with a score from 0 to 1: if its classes are "
            "numbers, name them with --classes."
        )

    arrays = model.arrays(FUSION_FILE)
    weighing = Weighing.from_arrays(arrays)
    made, report = promises(trials, weighing, loss / 100), {}
    needed = examples_needed(loss / 100)
    for group, (name, kept) in enumerate(zip(GROUPS, made, strict=True)):
        true = (trials.counted & (trials.groups == group) & (trials.verdicts == TRUE)).sum()
        if kept:
            report[name] = f"true lost {kept.lost}; false rejected {kept.rejected}"
        elif not weighing.presence[group].any():
            report[name] = "the model was trained on too few"
        elif true < needed:
            report[name] = f"{true} true detections are too few, as {loss:g} % needs {needed}"
        else:
            report[name] = f"more than {loss:g} % of {true} true detections are lost regardless"
    if not any(made):
        causes = "; ".join(f"{name}: {cause}" for name, cause in report.items())
        raise InputError(f"Nothing can be promised ({causes}): label more frames, or raise --loss.")
    for name, kept in zip(GROUPS, made, strict=True):
        report[name] += "" if kept else ", so only stereo geometry rejects them"

    # A group without a promise is left alone by the learned cues. It may be calibrated later.
    arrays["thresholds"] = weighing.thresholds + [kept.threshold if kept else 0 for kept in made]
    arrays["active"] = np.array([kept is not None for kept in made])
    arrays |= centred_on(gists, arrays["whitening"])._asdict()
    files = {name: model.read(name) for name in model.names} | {FUSION_FILE: packed(arrays)}
    calibration = {"frames": len(gists), "most lost, percent": loss, "cross-validated": report}
    write_model(out, files, {**model.card, "calibration": calibration})
    return report
