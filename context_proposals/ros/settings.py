"""The settings that only nodes have. The pipeline's own are in `core/settings.py`."""

from __future__ import annotations

from dataclasses import dataclass

from context_proposals.core.detection_format import DetectionFormat
from context_proposals.core.settings import ComputeSettings, Settings, setting, validate
from context_proposals.detectors import DetectorSettings


@dataclass(frozen=True)
class LifecycleSettings:
    """Every node."""

    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    stay_up: bool = setting(
        False,
        "After a bad setting, stay unconfigured and pass detections on, rather than exit. The "
        "launch files set it with `respawn`, as a restart would only fail again.",
    )

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class NodeSettings:
    """The stages' nodes and `pipeline_node`."""

    timeout: float = setting(
        0.2,
        "Seconds within which each detection array leaves, judged or not.",
        limits=(0.02, 60),
        live=True,
    )
    match_newest: bool = setting(
        False,
        "Judge detections whose stamp matches no frame on the last one before them. Only for a "
        "fast detector that cannot copy the image's header.",
        live=True,
    )
    calibration: str = setting(
        "", "A file to use in place of CameraInfo: KITTI's, or left.yaml beside right.yaml."
    )
    stamp_gap: float = setting(
        0.0,
        "Seconds by which the stamps of a stereo pair may differ. 0 allows 0.03, or 40 % of the "
        "camera's period if that is less, as `run` does.",
        limits=(0, 1),
    )
    partner_wait: float = setting(
        0.5,
        "Seconds that a frame waits for its right image, or for another node's result.",
        limits=(0.01, 60),
    )
    cloud_stride: int = setting(
        1, "The clouds hold every nth row and column.", limits=(1, 16), live=True
    )
    view_frame: str = setting(
        "", "If set, an upright frame of this name is added to TF under the camera's, for RViz."
    )
    fixed_frame: str = setting(
        "",
        "A TF frame such as odom for the tracks' positions and velocities. Empty is the camera's.",
    )

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class ReplaySettings:
    """`replay_node`."""

    input: str = setting("street", "A bag, a video, pictures, a KITTI folder, or street.")
    right_input: str = setting("", "The right camera's video or pictures.")
    picture_rate: float = setting(
        0.0, "Frames a second of pictures that have no times; 0 means 10.", limits=(0, 1000)
    )
    detections: str = setting("", "KITTI, YOLO or COCO result files, in place of the input's own.")
    calibration: str = setting("", "A calibration file, in place of the input's own.")
    classes: str = setting("", "Names for the numeric class ids in the input.")
    left_topic: str = setting("", "A bag's left image, where there are several.")
    right_topic: str = setting("", "A bag's right image.")
    detections_topic: str = setting("", "A bag's detections.")
    rate: float = setting(1.0, "Speed, as a multiple of real time.", limits=(0.01, 100), live=True)
    loop: bool = setting(False, "Start again at the end, rather than exit.", live=True)
    lockstep: bool = setting(False, "Wait for each frame's results, so that none is skipped.")
    clock: bool = setting(False, "Publish each frame's stamp on /clock.")
    camera_height: float = setting(
        1.65, "Metres from base_link up to the camera, for TF; KITTI's by default.", limits=(0, 100)
    )

    def __post_init__(self) -> None:
        validate(self)


SEPARATE_NODES = ("depth_node", "semantics_node", "context_node", "fusion_node")
# The four share pipeline_node's settings, so that one parameter file serves both layouts.
GROUPS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(
        ("pipeline_node", *SEPARATE_NODES),
        (LifecycleSettings, Settings, NodeSettings, DetectionFormat),
    ),
    "detector_node": (LifecycleSettings, ComputeSettings, DetectorSettings),
    "replay_node": (LifecycleSettings, ReplaySettings),
}
