"""What `run` writes for each frame: files, and on request a bag and a video."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from context_proposals.core.atomic_write import refuse_to_replace, scratch_folder
from context_proposals.core.boxes import Boxes
from context_proposals.core.frame import Frame, UnmatchedDetections
from context_proposals.io.kitti_text import format_boxes
from context_proposals.io.video import writing_video

if TYPE_CHECKING:
    from context_proposals.io.bag.writer import BagWriter
    from context_proposals.pipeline import Result

# Each folder of result files, which is also the attribute of `Result`, and its topic in a bag.
BOX_TOPICS = {
    "proposals": "/proposals",
    "objects": "/objects",
    "detections": "/detections_filtered",
    "rejected": "/detections_rejected",
    "missed": "/detections_missed",
}
FOLDERS = (*BOX_TOPICS, "disparity", "labels")
BAG, VIDEO = "bag", "overlay.mp4"
_DISPARITY_SCALE = 256  # KITTI's stereo format.
_CLOUD_STRIDE = 2  # A full KITTI cloud is 7 MB a frame; /depth keeps every pixel.


@contextmanager
def writing_outputs(
    out: Path, *, bag_storage: str | None, video: bool, overwrite: bool
) -> Iterator[Callable[[tuple[Frame, Result] | UnmatchedDetections], None]]:
    """A function that writes a frame or strays. The bag and video appear when the block ends."""
    if not overwrite:
        for name in FOLDERS:
            refuse_to_replace(out / name)
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(out))
        film = stack.enter_context(writing_video(out / VIDEO, overwrite)) if video else None
        bag = None
        if bag_storage:
            from context_proposals.io.bag.writer import writing_bag

            bag = stack.enter_context(writing_bag(out / BAG, bag_storage, overwrite))

        def write(item: tuple[Frame, Result] | UnmatchedDetections) -> None:
            if isinstance(item, UnmatchedDetections):
                _write_strays(out, scratch, bag, item)
                return
            frame, result = item
            _write_files(out, scratch, frame.name, result)
            if film or bag:
                from context_proposals.messages.overlay import draw

                overlay = draw(frame.left, result.detections, result.rejected, result.missed)
            if film:
                film.add(overlay, frame.stamp_ns)
            if bag:
                _write_messages(bag, frame, result, overlay)

        yield write


def disparity_png(disparity: np.ndarray) -> np.ndarray:
    """uint16 pixels × 256. Zero is unknown, or the 256 pixels and more that 16 bits cannot hold."""
    scaled = np.maximum(np.rint(disparity * _DISPARITY_SCALE), 1)
    return np.where((disparity >= 0) & (scaled < 2**16), scaled, 0).astype(np.uint16)


def _write_files(out: Path, scratch: Path, name: str, result: Result) -> None:
    files = {
        out / folder / f"{name}.txt": format_boxes(getattr(result, folder)).encode()
        for folder in BOX_TOPICS
    }
    files[out / "labels" / f"{name}.png"] = _png(result.labels)
    disparity_path = out / "disparity" / f"{name}.png"
    if result.disparity is None:
        disparity_path.unlink(missing_ok=True)  # That of the run which this one overwrites.
    else:
        files[disparity_path] = _png(disparity_png(result.disparity))
    _place(files, scratch)


def _write_strays(
    out: Path, scratch: Path, bag: BagWriter | None, strays: UnmatchedDetections
) -> None:
    """Unchanged, as the nodes pass on detections whose frame never comes."""
    text = format_boxes(strays.detections)
    _place({out / "detections" / f"{strays.name}.txt": text.encode()}, scratch)
    if bag:
        from context_proposals.io.bag.definitions import BUILDER

        header = BUILDER.header(strays.stamp_ns, strays.frame_id)
        for name, boxes in {"detections": strays.detections, "rejected": Boxes.empty()}.items():
            bag.write(BOX_TOPICS[name], strays.stamp_ns, BUILDER.detections(header, boxes))


def _place(files: dict[Path, bytes], scratch: Path) -> None:
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        (scratch / "file").write_bytes(content)
        (scratch / "file").replace(path)


def _png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def _write_messages(bag: BagWriter, frame: Frame, result: Result, overlay: np.ndarray) -> None:
    """The frame, then the results on the nodes' own topics."""
    from context_proposals.depth import locate
    from context_proposals.io.bag.definitions import BUILDER
    from context_proposals.semantics import colourise

    header, depth = BUILDER.header(frame.stamp_ns, frame.frame_id), result.evidence.depth
    bag.write_frame(frame, depth.ground.height if depth and depth.ground else 0.0)
    bag.write("/semantics/label_info", frame.stamp_ns, BUILDER.label_info(header), latched=True)
    colours = colourise(result.labels)
    images = {"/semantics/labels": result.labels, "/semantics/color": colours, "/overlay": overlay}
    images |= {f"/context/{name}": values for name, values in result.context.items()}
    messages = {
        topic: BUILDER.detections(header, getattr(result, name))
        for name, topic in BOX_TOPICS.items()
    }
    centres = sizes = np.full((len(result.detections), 3), np.nan)
    if result.disparity is not None:
        messages["/disparity"] = BUILDER.disparity(header, result.disparity, frame.camera)
    if depth and result.points is not None:
        images["/depth"] = result.points[..., 2]
        for topic, paint in {"/points2": frame.left, "/semantics/points2": colours}.items():
            messages[topic] = BUILDER.cloud(header, result.points, paint, _CLOUD_STRIDE)
        centres, sizes = locate(depth, result.detections)
    messages["/detections_3d"] = BUILDER.detections_3d(header, result.detections, centres, sizes)
    messages["/markers"] = BUILDER.markers(header, result.detections, centres, sizes)
    messages |= {topic: BUILDER.image(header, pixels) for topic, pixels in images.items()}
    for topic, message in messages.items():
        bag.write(topic, frame.stamp_ns, message)
