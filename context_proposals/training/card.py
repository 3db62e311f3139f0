"""A model's card: its data, its terms and its scores."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from context_proposals import semantics
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.io.kitti import is_labelled
from context_proposals.io.segmentation import SegmentationFolder, has_pixel_labels
from context_proposals.metrics.miou import mean_iou
from context_proposals.metrics.recall import recall
from context_proposals.proposals import Proposer
from context_proposals.training.dataset import Dataset, boxed_frames
from context_proposals.training.plan import Plan
from context_proposals.training.views import PLAIN, thinned, views

HELD_OUT, PARENT = "held-out drives", "derived from"
OWN_TERMS = (
    "Those of the training data. Training began from weights fitted on ImageNet, and any teachers "
    "were DINOv2 and Segment Anything."
)
PUBLIC_TERMS = (
    " The public data is for non-commercial use only, and so are weights trained on it: {}."
)
# By the start of a folder's name.
CREDITS = {
    "kitti": "KITTI (Geiger, Lenz, Stiller, Urtasun; semantics by Alhaija et al.; CC BY-NC-SA 3.0)",
    "camvid": "CamVid (Brostow, Fauqueur and Cipolla)",
    "bdd": "BDD100K (Yu et al.; for education, research and not-for-profit use)",
    "coco": "COCO (Lin et al.)",
    "inria": "INRIA Person (Dalal and Triggs)",
    "indoor": "indoor frames from an unnamed uploader (CC BY 4.0)",
}


def generations(card: dict[str, Any]) -> int:
    """How many runs of training made the model."""
    return 1 + generations(card[PARENT]) if PARENT in card else 1


def _scores(root: Path, settings: Settings) -> dict[str, float]:
    """Percentages on each `val` folder."""
    scores = {}
    proposer, network = Proposer(settings), semantics.Semantics(settings)
    for path in sorted(root.glob("*/val")):
        name = f"{path.parent.name}/val"
        if is_labelled(path):
            seen = views(thinned(boxed_frames(path)), settings, f"scoring {name}", PLAIN)
            boxes, labels = zip(
                *((proposer.rank(v.evidence, 100), v.labels) for v in seen), strict=True
            )
            scores[f"{name}: recall at 100 proposals, IoU 0.5"] = recall(boxes, labels)
        if has_pixel_labels(path):
            scores[f"{name}: mIoU"] = mean_iou(
                (semantics.labels(network.infer(image)), truth)
                for _, image, truth in SegmentationFolder(path)
            )
    return {name: round(score, 1) for name, score in scores.items()}


def model_card(
    dataset: Dataset, plan: Plan, start: ModelFolder | None, settings: Settings
) -> dict[str, Any]:
    folders = [frame.folder.path for frame in (*dataset.boxed, *dataset.held_out)]
    folders += [frame.folder.path for frame in dataset.painted]
    data = {f"{path.parent.name}/train": count for path, count in Counter(folders).items()}
    terms = "Those of the training data, and of the model below." if start else OWN_TERMS
    public = [text for key, text in CREDITS.items() if any(n.lower().startswith(key) for n in data)]
    done = {"context": plan.context} if plan.context else asdict(plan)
    card = {
        "data": data,
        "terms": terms + PUBLIC_TERMS.format(", ".join(public)) * bool(public),
        "scores": _scores(dataset.root, settings) or "There was no val folder to score on.",
        "plan": {**done, "start": Path(plan.start).name},
    }
    if not plan.context:
        card[HELD_OUT] = sorted(dataset.held_out_drives)
    return {**card, PARENT: start.card} if start else card
