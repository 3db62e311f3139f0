"""What one run of training does."""

from __future__ import annotations

from dataclasses import dataclass

from context_proposals.core.settings import setting, validate


@dataclass(frozen=True)
class Plan:
    start: str = setting("imagenet", "imagenet, shipped, or a model folder to go on from.")
    steps: int = setting(
        22_000, "Steps of the network's training; 0 keeps the start's.", limits=(0, 10_000_000)
    )
    batch: int = setting(8, "Crops a step.", limits=(2, 1024))
    echoes: int = setting(
        1, "How often each crop is shown. Raise it where a GPU waits for the CPUs.", limits=(1, 16)
    )
    seed: int = setting(0, "Seeds every random choice.", limits=(0, 2**31 - 3))
    teachers: bool = setting(
        True, "Have DINOv2 and Segment Anything, from huggingface.co, label pixels in boxed frames."
    )
    rate: float = setting(
        0.0,
        "Share of the full learning rate; 0 is all of it from ImageNet, and a tenth from a model.",
        limits=(0, 4),
    )
    incomplete: str = setting(
        "inria,indoor", "Data sets whose labels miss road users, which teach no background: a,b."
    )
    detectors: str = setting(
        "yolov8n,yolov5n",
        "COCO-trained ONNX files in DATA/detectors whose false alarms are learned from: a,b.",
    )
    paper: bool = setting(True, "Also fit the forests that paper.yaml needs.")
    context: str = setting(
        "",
        "Only add context maps to the start, for these labelled classes: a,b,c. Needs no PyTorch.",
    )

    def __post_init__(self) -> None:
        validate(self)


def listed(names: str) -> list[str]:
    """The names between the commas of an option."""
    return sorted({name.strip() for name in names.split(",")} - {""})
