"""What each cue adds: the papers' experiments, fitted on `train` and scored on `val`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import OBJECTS
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.metrics.recall import recall
from context_proposals.proposals.box_variants import BoxVariants
from context_proposals.proposals.proposer import Candidates, rerank
from context_proposals.proposals.ranking import Ranking
from context_proposals.semantics import Semantics
from context_proposals.training.context import context_samples, fit_svm, survey
from context_proposals.training.dataset import boxed_frames
from context_proposals.training.plan import Plan
from context_proposals.training.proposals import (
    POSITIVE,
    RECIPES,
    collect_samples,
    fit_forest,
    fit_regressors,
)
from context_proposals.training.train import dataset_for
from context_proposals.training.views import PLAIN, thinned, views

PAPER_CUES = ("cnn", "geometry", "semantic")
# (proposals, IoU)
FIGURES = {"ranking": ((10, 0.5), (20, 0.5), (100, 0.5)), "regression": ((20, 0.7), (100, 0.7))}
SPLITS = 20


def cue_ablation(
    data_root: Path, settings: Settings, frames: int | None = None
) -> dict[str, dict[str, dict[str, float]]]:
    """Recall in percent, with the forest or the regressors refitted on some of the cues.

    Ranking is by the forest alone, without regression. Regression follows the full ranking.
    `frames` limits how many of `kitti/val` are scored.
    """
    kind, recipe = settings.candidates, RECIPES[settings.candidates]
    dataset = dataset_for(data_root, Plan(), ModelFolder(settings.model))
    seen = views(recipe.chosen(dataset.held_out), settings, "ablation: fitting", PLAIN)
    samples = collect_samples(seen, kind, seed=0)
    subsets: dict[str, tuple[str, ...]] = {cue: (cue,) for cue in recipe.cues}
    subsets[" + ".join(PAPER_CUES)] = PAPER_CUES
    if recipe.cues != PAPER_CUES:
        subsets["all"] = recipe.cues
    positive = samples.overlap >= POSITIVE
    rankings = {
        name: Ranking(
            fit_forest(samples.features, positive, cues, recipe.objectness, seed=0),
            (),
            fit_regressors(samples, cues, recipe.ridge),
            forest_share=1,
            box_variants=BoxVariants(),
        )
        for name, cues in subsets.items()
    }
    full = replace(list(rankings.values())[-1], forest_share=recipe.forest_share)
    variants = {("ranking", name): (ranking, False) for name, ranking in rankings.items()}
    if not recipe.ranks:
        variants["ranking", "all, with the head's score"] = full, False
        full = replace(full, objectness=None)
        variants["ranking", "head's score, no forest"] = full, False
    variants["regression", "none"] = full, False
    for name, ranking in rankings.items():
        variants["regression", name] = replace(full, regressors=ranking.regressors), True

    if len(recipe.box_variants.table):
        variants["regression", "all, with box variants"] = (
            replace(full, box_variants=recipe.box_variants),
            True,
        )

    scored = boxed_frames(Path(data_root) / "kitti" / "val")
    proposals: dict[tuple[str, str], list[Boxes]] = {key: [] for key in variants}
    labels = []
    for view in views(thinned(scored, frames or len(scored)), settings, "ablation: scoring", PLAIN):
        found = Candidates.of(view.evidence, kind, 100)
        labels.append(view.labels)
        for key, (ranking, regress) in variants.items():
            proposals[key].append(rerank(found, ranking, 100, regress).proposals)
    return {
        stage: {
            name: {f"at {n}, IoU {o}": recall(boxes, labels, n, o) for n, o in figures}
            for (of_stage, name), boxes in proposals.items()
            if of_stage == stage
        }
        for stage, figures in FIGURES.items()
    }


def context_splits(data_root: Path, settings: Settings) -> dict[str, list[float]]:
    """For each class, the context SVM's percent correct on random halves of the `train` samples."""
    kind = settings.context_maps
    surveyed = survey(
        dataset_for(data_root, Plan(), ModelFolder(settings.model)).boxed,
        Semantics(settings),
        [kind],
    )
    accuracies: dict[str, list[float]] = {}
    for name in OBJECTS:
        vectors, positive = context_samples(surveyed, kind, name, seed=0)
        for split in range(SPLITS):
            fit, test = train_test_split(np.arange(len(vectors)), test_size=0.5, random_state=split)
            score = fit_svm(vectors[fit], positive[fit]).score(vectors[test], positive[test])
            accuracies.setdefault(name, []).append(100 * score)
    return accuracies
