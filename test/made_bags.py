"""Small bags and their messages, laid out by hand as drivers and converters lay them out."""

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from context_proposals.io.bag.definitions import new_message, typestore

SIZE = (48, 64)
START, PERIOD = 1_317_042_272_345_808_896, 100_000_000
FX, KITTI_TX = 721.5377, (44.85728, -339.5242)
KITTI_BASELINE = 0.5327


def picture(seed, size=SIZE):
    return np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8)


def message(kind, stamp=START, frame_id="camera", **fields):
    made = new_message(kind)
    made.header.stamp.sec, made.header.stamp.nanosec = divmod(stamp, 10**9)
    made.header.frame_id = frame_id
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def image(pixels, encoding="bgr8", stamp=START, padding=0, frame_id="camera"):
    rows = [row.tobytes() + b"\xaa" * padding for row in pixels]
    return message(
        "sensor_msgs/Image",
        stamp,
        frame_id,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=len(rows[0]),
        data=np.frombuffer(b"".join(rows), np.uint8),
    )


def compressed(data, kind, stamp=START):
    data = np.frombuffer(data, np.uint8)
    return message("sensor_msgs/CompressedImage", stamp, format=kind, data=data)


def info(tx=0.0, stamp=START, size=SIZE, fx=FX, cx=None):
    """K and D describe another, unrectified camera, as in kitti2bag."""
    cx, cy = cx or size[1] / 2, size[0] / 2
    return message(
        "sensor_msgs/CameraInfo",
        stamp,
        height=size[0],
        width=size[1],
        k=np.array([959.8, 0, 696.0, 0, 956.9, 224.2, 0, 0, 1]),
        d=np.array([-0.37, 0.2, 0.001, 0.0006, -0.07]),
        p=np.array([fx, 0, cx, tx, 0, fx, cy, 0, 0, 0, 1, 0], float),
    )


def detection(hypotheses=(("car", 0.9),), centre=(20.0, 30.0), size=(10.0, 16.0)):
    made = new_message("vision_msgs/Detection2D")
    made.bbox.center.position.x, made.bbox.center.position.y = centre
    made.bbox.size_x, made.bbox.size_y = size
    for class_id, score in hypotheses:
        made.results.append(new_message("vision_msgs/ObjectHypothesisWithPose"))
        made.results[-1].hypothesis.class_id, made.results[-1].hypothesis.score = class_id, score
    return made


def detections(name, stamp=START):
    return message("vision_msgs/Detection2DArray", stamp, detections=[detection([(name, 0.9)])])


def stereo(count, left="/left/image_rect", right="/right/image_rect", infos=True, size=SIZE):
    """(topic, time, message) rows. Frame i shows picture(i) and picture(100 + i)."""
    rows = []
    for i in range(count):
        for topic, seed, tx, skew in (
            (left, i, KITTI_TX[0], 0),
            (right, 100 + i, KITTI_TX[1], -550_000),
        ):
            stamp = START + i * PERIOD + skew
            rows.append((topic, stamp, image(picture(seed, size), stamp=stamp)))
            if infos:
                rows.append(
                    (topic.rpartition("/")[0] + "/camera_info", stamp, info(tx, stamp, size))
                )
    return rows


def write(path, rows, storage="mcap", compression="none"):
    """A row's message may be (type, bytes)."""
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()])
    writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, time, made in sorted(rows, key=lambda row: row[1]):
            if not isinstance(made, tuple):
                made = made.__msgtype__, typestore().serialize_cdr(made, made.__msgtype__)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, made[0], typestore=typestore())
            writer.write(connections[topic], time, made[1])
    return path
