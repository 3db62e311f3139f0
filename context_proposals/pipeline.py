"""The flow of one frame through every stage."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from context_proposals import semantics
from context_proposals.context import Context
from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.images import checked_image
from context_proposals.core.settings import Settings
from context_proposals.dense_outputs import DenseOutputs
from context_proposals.depth import Depth, StereoMatcher, pair_fault
from context_proposals.fusion import Fusion, Verdict
from context_proposals.proposals import Proposed, Proposer
from context_proposals.proposals.evidence import Evidence
from context_proposals.runtime.threads import beside, thread_count


@dataclass(frozen=True, eq=False)
class Result:
    """Every output for one frame of (H, W) pixels. It shares no memory with another frame's.

    The points, the obstacles, the labels and the context are built when first read. Those that were
    read of the frame before are built ahead, on a core that would idle.

    Attributes:
        proposals: boxes that may hold any object, best first.
        objects: cars, pedestrians and cyclists, best first.
        verdict: what became of each input detection. The properties below read it.
        missed: confident objects that no detection of score 0.5 or more covers.
    """

    proposals: Boxes
    objects: Boxes
    verdict: Verdict
    missed: Boxes
    evidence: Evidence
    _dense: DenseOutputs = field(default_factory=DenseOutputs, repr=False)

    @property
    def detections(self) -> Boxes:
        """The input's boxes that are not rejected, exactly as they came."""
        return self.verdict.kept

    @property
    def rescored(self) -> Boxes:
        """The same boxes, with fused scores."""
        return self.verdict.rescored

    @property
    def rejected(self) -> Boxes:
        """The other input boxes, with their `reasons`."""
        return self.verdict.rejected

    @property
    def judged(self) -> np.ndarray:
        """(N,) bool for each input row."""
        return self.verdict.judged

    @property
    def outcomes(self) -> np.ndarray:
        """(N,) for each input row: "kept", "rejected: REASON" or "unjudged: REASON"."""
        return self.verdict.outcomes

    @property
    def standing_aside(self) -> str:
        """Why nothing in this frame was judged, or ""."""
        return self.verdict.standing_aside

    @property
    def warnings(self) -> tuple[str, ...]:
        """Where the inputs do not fit each other, the likely cause and the remedy."""
        return self.verdict.warnings

    @property
    def trusted_depth(self) -> Depth | None:
        """None where the inputs do not fit each other, as a box's position would then be wrong."""
        return self.evidence.depth if self.evidence and not self.warnings else None

    @property
    def obstacles(self) -> np.ndarray | None:
        """(M, 3) float32 metres: the points without the ground and the sky, thinned."""
        return self._dense.read("obstacles", self.evidence)

    @property
    def disparity(self) -> np.ndarray | None:
        """(H, W) float32 pixels, NaN where unknown; None without a right image."""
        return self.evidence.depth.disparity if self.evidence.depth else None

    @property
    def points(self) -> np.ndarray | None:
        """(H, W, 3) float32 metres in the left optical frame; None without depth or a camera."""
        return self._dense.read("points", self.evidence)

    @property
    def labels(self) -> np.ndarray:
        """(H, W) uint8 indices into `classes.LABELS`."""
        return self._dense.read("labels", self.evidence)

    @property
    def context(self) -> dict[str, np.ndarray]:
        """For each class, (H, W) float32 in [0, 1]: how well one would fit in here."""
        return self._dense.read("context", self.evidence)


class Observer:
    """The stages that look at pixels. Training runs them before the later ones exist."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.matcher = StereoMatcher(self.settings)
        self.semantics = semantics.Semantics(self.settings)
        self.context = Context(self.settings)
        self._threads = thread_count(self.settings.threads)

    @property
    def device(self) -> str:
        """Where the stages compute: "cpu", "cuda", or both."""
        return ", ".join(sorted({self.matcher.device, self.semantics.device}))

    def observe(
        self,
        left: np.ndarray,
        right: np.ndarray | None = None,
        camera: StereoCamera | None = None,
        disparity: np.ndarray | None = None,
    ) -> Evidence:
        """The arguments are those of `Pipeline.process`."""
        left = checked_image(left, "left")
        check_type("camera", camera, StereoCamera, "StereoCamera.from_projections(left_p, right_p)")
        depth = self.matcher.depth_of(left, right, camera, disparity)
        scene, fault = self.semantics.infer(left), ""
        maps: dict[str, np.ndarray] = {}
        with beside([lambda: maps.update(self.context.maps(scene.probabilities))], self._threads):
            if depth and right is not None and disparity is None:
                fault = pair_fault(left, right, depth)
            _ = depth and depth.ground  # The later stages need it, and this core is free now.
        return Evidence(scene, maps, depth, left, fault)


class Pipeline(Observer):
    """All stages in one. No frame's result depends on an earlier frame."""

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__(settings)
        self.proposer = Proposer(self.settings)
        self.fusion = Fusion(self.settings)
        self._in_demand: set[str] = set()

    def change_settings(self, settings: Settings) -> None:
        """From the next frame on. Only the live settings take effect."""
        self.settings = self.proposer.settings = self.fusion.settings = settings

    def process(
        self,
        left: np.ndarray,
        right: np.ndarray | None = None,
        camera: StereoCamera | None = None,
        detections: Boxes | None = None,
        disparity: np.ndarray | None = None,
    ) -> Result:
        """One frame, from rectified uint8 BGR or grey images.

        Args:
            detections: any detector's boxes in the left image, with scores in [0, 1].
            disparity: a camera driver's own, which replaces our matcher's.
        """
        check_type("detections", detections, Boxes, "Boxes(xyxy, scores, names)")
        detections = Boxes.empty() if detections is None else detections
        evidence = self.observe(left, right, camera, disparity)
        dense = DenseOutputs(self._threads, self._in_demand)
        # What follows keeps only one core busy. A GPU builds these outputs itself.
        names = dense.take_demand() if self._threads > 1 and self.device == "cpu" else []
        with beside([partial(dense.build, name, evidence) for name in names], self._threads):
            result = self.conclude(evidence, self.proposer.propose(evidence), detections)
        return replace(result, _dense=dense)

    def conclude(self, evidence: Evidence, proposed: Proposed, detections: Boxes) -> Result:
        """The rest of `process`, for a caller whose detections come later than their frame."""
        proposals, objects = proposed
        verdict = self.fusion.judge(evidence, detections)
        return Result(
            proposals=proposals,
            objects=objects,
            verdict=verdict,
            missed=self.fusion.missed(objects, detections, verdict),
            evidence=evidence,
            _dense=DenseOutputs(self._threads),
        )

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that the first real frame is on time."""
        self.matcher.warm_up()
        self.fusion.warm_up()
        left = np.random.default_rng(0).integers(0, 256, (96, 256), np.uint8)
        # Disparity that grows down the image is a ground plane.
        right = np.array([np.roll(row, -y // 4) for y, row in enumerate(left)])
        camera = StereoCamera(200, 200, 128, 0, 0.4)
        result = self.process(left, right, camera, Boxes([[100, 20, 120, 70]], [0.5], ["person"]))
        _ = result.labels


def check_type(name: str, value: object, kind: type, remedy: str) -> None:
    if not (value is None or isinstance(value, kind)):
        raise InputError(f"The argument {name} is {type(value).__name__}: pass {remedy}, or None.")
