"""Training a whole model, part by part. An interrupted run goes on from its work folder."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from context_proposals.context.confidence import context_file
from context_proposals.context.sampling import MAP_OF_LABEL
from context_proposals.core.classes import OBJECTS
from context_proposals.core.errors import InputError
from context_proposals.core.model_folder import (
    ModelFolder,
    packed,
    refuse_existing,
    unpacked,
    write_model,
)
from context_proposals.core.settings import Settings
from context_proposals.fusion.ood import scene_descriptor
from context_proposals.fusion.scorer import FUSION_FILE
from context_proposals.proposals.ranking import ranking_file
from context_proposals.semantics import Semantics
from context_proposals.semantics.network import HALF_FILE, INT8_FILE
from context_proposals.training.card import HELD_OUT, model_card
from context_proposals.training.context import fit_context, survey
from context_proposals.training.dataset import BoxedFrame, Dataset, PaintedFrame
from context_proposals.training.fusion import fit_ood_detector, fit_scorer
from context_proposals.training.plan import Plan, listed
from context_proposals.training.proposals import (
    RECIPES,
    collect_samples,
    fit_ranking,
)
from context_proposals.training.trials import held_out_trials
from context_proposals.training.views import balanced, thinned, views

# Painted frames, and twice as many boxed ones, of the network's own: the held-out are too alike.
FAMILIAR_FRAMES = 200


@dataclass(frozen=True)
class Parts:
    """The finished files of a model that is being trained."""

    folder: Path

    def __contains__(self, name: str) -> bool:
        return (self.folder / name).exists()

    def files(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in self.folder.glob("[!.]*")}

    def add(self, name: str, data: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f".{name}").write_bytes(data)
        (self.folder / f".{name}").replace(self.folder / name)

    @contextmanager
    def loaded(self) -> Iterator[Settings]:
        """Settings under which the stages use the parts so far, as they will on the robot."""
        with tempfile.TemporaryDirectory() as folder:
            write_model(Path(folder) / "model", self.files(), {})
            yield Settings(model=f"{folder}/model", device="cpu")


def train_context(dataset: Dataset, parts: Parts, seed: int) -> None:
    kinds = [kind for kind in MAP_OF_LABEL if context_file(kind) not in parts]
    if kinds:
        with parts.loaded() as settings:
            surveyed = survey(dataset.boxed, Semantics(settings), kinds)
        for kind in kinds:
            parts.add(
                context_file(kind),
                packed(fit_context(surveyed, kind, OBJECTS, seed, optional=True)),
            )


def train_ranking(dataset: Dataset, parts: Parts, kind: str, seed: int) -> None:
    recipe = RECIPES[kind]
    with parts.loaded() as settings:
        frames = recipe.chosen(dataset.held_out)
        samples = collect_samples(
            views(frames, settings, f"{kind} ranking", recipe.cameras), kind, seed
        )
    parts.add(ranking_file(kind), packed(fit_ranking(samples, recipe, seed).arrays()))


def train_fusion(dataset: Dataset, parts: Parts, plan: Plan) -> None:
    with parts.loaded() as settings:
        trials, descriptors = held_out_trials(dataset, settings, plan, parts.folder.parent)
        semantics = Semantics(settings)
        seen: list[BoxedFrame | PaintedFrame] = [
            *balanced(dataset.boxed, 2 * FAMILIAR_FRAMES),
            *thinned(dataset.painted, FAMILIAR_FRAMES),
        ]
        more = [scene_descriptor(semantics.infer(frame.example().image)) for frame in seen]
    ood_detector = fit_ood_detector(np.vstack([descriptors, *more]))
    scorer = fit_scorer(trials)
    parts.add(FUSION_FILE, packed(scorer._asdict() | ood_detector._asdict()))


def add_context(dataset: Dataset, parts: Parts, names: list[str], seed: int) -> None:
    """Learn the context of more classes, or anew, beside those that the parts have."""
    with parts.loaded() as settings:
        surveyed = survey([*dataset.boxed, *dataset.held_out], Semantics(settings), [*MAP_OF_LABEL])
    for kind in MAP_OF_LABEL:
        old, new = (
            unpacked(parts.files()[context_file(kind)]),
            fit_context(surveyed, kind, names, seed),
        )
        stay = ~np.isin(old["names"], names)
        parts.add(
            context_file(kind), packed({k: np.concatenate([old[k][stay], new[k]]) for k in new})
        )


def train_network(dataset: Dataset, parts: Parts, plan: Plan, start: ModelFolder | None) -> None:
    if INT8_FILE in parts:
        return
    if start and not plan.steps:
        files = {name: start.read(name) for name in (HALF_FILE, INT8_FILE)}
    else:
        try:
            from context_proposals.training.network.recipe import trained_network

            files = trained_network(dataset, plan, start, parts.folder.parent)
        except ModuleNotFoundError as error:
            raise InputError(
                f"Training the network needs {error.name}: pip install '.[train]' in the clone."
            ) from None
    for name in (HALF_FILE, INT8_FILE):
        parts.add(name, files[name])


def dataset_for(root: Path, plan: Plan, model: ModelFolder | None) -> Dataset:
    """The drives that the model has never seen stay held out."""
    return Dataset(root, listed(plan.incomplete), model.card.get(HELD_OUT, ()) if model else ())


def train(root: Path, out: Path, work: Path, plan: Plan) -> dict[str, Any]:
    """Write a model folder from the `train` folders below `root`, and return its card."""
    refuse_existing(out)
    start = (
        None
        if plan.start == "imagenet"
        else ModelFolder("" if plan.start == "shipped" else plan.start)
    )
    if not start and (plan.context or not plan.steps):
        raise InputError("There is no network to keep: add --start shipped, or a model folder.")
    dataset, parts = dataset_for(root, plan, start), Parts(work / "parts")
    if not (start or dataset.painted):
        raise InputError(f"{root} has no pixel labels: add some, or add --start shipped.")
    _claim(work, {"data": dataset.fingerprint(), **asdict(plan)})
    if start and plan.context:
        for name in start.names:
            parts.add(name, start.read(name))
        names = listed(plan.context.lower())
        add_context(dataset, parts, names, plan.seed)
    else:
        train_network(dataset, parts, plan, start)
        train_context(dataset, parts, plan.seed)
        for kind in ("network", "edgeboxes")[: 1 + plan.paper]:
            if ranking_file(kind) not in parts:
                train_ranking(dataset, parts, kind, plan.seed)
        if FUSION_FILE not in parts:
            train_fusion(dataset, parts, plan)
    with parts.loaded() as settings:
        card = model_card(dataset, plan, start, settings)
    write_model(out, parts.files(), card)
    return card


def _claim(work: Path, run: dict[str, Any]) -> None:
    """Refuse to go on from the checkpoints of a different run."""
    file = work / "plan.json"
    if file.exists() and json.loads(file.read_text()) != run:
        raise InputError(
            f"{work} belongs to a run with other options or data: remove it, or change --work."
        )
    work.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(run))
