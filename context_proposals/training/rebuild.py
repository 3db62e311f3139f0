"""Training a whole model, part by part. An interrupted run goes on from its work folder."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from context_proposals.classes import OBJECTS
from context_proposals.config import Settings
from context_proposals.context.confidence import context_file
from context_proposals.context.sampling import MAP_OF_LABEL
from context_proposals.fusion.weighing import FUSION_FILE
from context_proposals.model_folder import packed, unpacked, write_model
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.ranking import ranking_file
from context_proposals.semantics import Semantics
from context_proposals.training.context import fit_context, survey
from context_proposals.training.corpus import Corpus
from context_proposals.training.fusion import collect_trials, fit_familiarity, fit_weighing
from context_proposals.training.proposals import RECIPES, collect_samples, fit_ranking
from context_proposals.training.views import views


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


def train_context(corpus: Corpus, parts: Parts, seed: int) -> None:
    kinds = [kind for kind in MAP_OF_LABEL if context_file(kind) not in parts]
    if kinds:
        with parts.loaded() as settings:
            surveyed = survey(corpus.boxed, Semantics(settings), kinds)
        for kind in kinds:
            parts.add(context_file(kind), packed(fit_context(surveyed, kind, OBJECTS, seed)))


def train_ranking(corpus: Corpus, parts: Parts, kind: str, seed: int) -> None:
    if ranking_file(kind) not in parts:
        with parts.loaded() as settings:
            seen = views(corpus.held_out, settings, f"{kind} ranking", RECIPES[kind].cameras)
            samples = collect_samples(seen, kind, seed)
        parts.add(ranking_file(kind), packed(fit_ranking(samples, RECIPES[kind], seed).arrays()))


def train_fusion(corpus: Corpus, parts: Parts, seed: int) -> None:
    if FUSION_FILE not in parts:
        forest = Forest.from_arrays(unpacked(parts.files()[ranking_file("network")]), "objectness")
        with parts.loaded() as settings:
            trials, gists = collect_trials(views(corpus.held_out, settings, "fusion"), forest, seed)
        arrays = fit_weighing(trials)._asdict() | fit_familiarity(gists)._asdict()
        parts.add(FUSION_FILE, packed(arrays))
