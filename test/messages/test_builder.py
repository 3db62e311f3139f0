import array
from importlib import import_module

import made_bags as made
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.io.bag.definitions import BUILDER, typestore
from context_proposals.messages.builder import Builder

HEADER = BUILDER.header(made.START, "optical")
CAMERA = StereoCamera(700, 700, 32, 24, 0.5, disparity_offset=2)
BOXES = Boxes([[1, 2, 11, 22], [5, 5, 9, 9]], [0.5, 0.25], ["person", "car"])
CENTRES, SIZES = np.float32([[0, 3, 4], [np.nan] * 3]), np.float32([[0.5, 1.75, 0], [np.nan] * 3])
POINTS = np.random.default_rng(0).random((*made.SIZE, 3), np.float32)
CALLS = {
    "image": (made.picture(0),),
    "disparity": (POINTS[..., 0], CAMERA),
    "cloud": (POINTS, made.picture(0), 2),
    "detections": (BOXES,),
    "detections_3d": (BOXES, CENTRES, SIZES),
    "markers": (BOXES, CENTRES, SIZES),
    "label_info": (),
    "camera_infos": (CAMERA, made.SIZE),
    "transforms": (1,),
}


@pytest.mark.parametrize("stride", [1, 2])
def test_a_cloud_read_by_its_own_fields(stride):
    cloud = BUILDER.cloud(HEADER, POINTS, made.picture(0), stride)
    table = cloud.data.reshape(cloud.height, cloud.width, cloud.point_step)
    field = {f.name: table[..., f.offset : f.offset + 4].copy() for f in cloud.fields}
    points = np.dstack([field[axis].view("<f4") for axis in "xyz"])
    assert np.array_equal(points, POINTS[::stride, ::stride])
    red = field["rgb"].view("<u4")[..., 0] >> 16 & 255
    assert np.array_equal(red, made.picture(0)[::stride, ::stride, 2])
    assert cloud.row_step * cloud.height == len(cloud.data)


def test_no_colour_of_a_cloud_reads_as_nan():
    white = np.full(made.SIZE, 255, np.uint8)
    assert np.isfinite(BUILDER.cloud(HEADER, POINTS, white).data.view("<f4")).all()


def test_only_located_boxes_are_shown_after_the_old_ones_are_deleted():
    clear, cube, caption = BUILDER.markers(HEADER, BOXES, CENTRES, SIZES).markers
    assert (clear.action, cube.type, caption.type) == (
        clear.DELETEALL,
        cube.CUBE,
        cube.TEXT_VIEW_FACING,
    )
    assert (cube.pose.position.z, cube.scale.y, caption.text) == (4, 1.75, "person\n5.0m")
    assert cube.scale.z > 0
    (located,) = BUILDER.detections_3d(HEADER, BOXES, CENTRES, SIZES).detections
    assert (located.bbox.center.position.y, located.results[0].hypothesis.score) == (3, 0.5)


def test_the_optical_frame_follows_rep_103():
    (mount,) = BUILDER.transforms(HEADER).transforms
    q = mount.transform.rotation
    right, down, forward = Rotation.from_quat([q.x, q.y, q.z, q.w]).apply(np.eye(3))
    np.testing.assert_allclose([forward, -right, -down], np.eye(3), atol=1e-12)


def test_the_message_definitions_are_the_published_ones():
    for name, digest in {
        "Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
        "Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
        "LabelInfo": "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
    }.items():
        assert typestore().hash_rihs01(f"vision_msgs/msg/{name}") == f"RIHS01_{digest}"


@pytest.mark.parametrize("method", CALLS)
def test_rclpy_reads_a_bags_message_as_the_one_a_node_builds(method):
    serialization = pytest.importorskip("rclpy.serialization")

    def new(kind):
        package, name = kind.split("/")
        return getattr(import_module(f"{package}.msg"), name)()

    def build(builder):
        built = getattr(builder, method)(builder.header(made.START, "optical"), *CALLS[method])
        return built[1] if isinstance(built, tuple) else built

    stored, live = (
        build(BUILDER),
        build(Builder(new, lambda data: array.array("B", data.tobytes()))),
    )
    data = bytes(typestore().serialize_cdr(stored, stored.__msgtype__))
    sent = serialization.serialize_message(live)
    assert serialization.deserialize_message(data, type(live)) == (
        serialization.deserialize_message(sent, type(live))
    )
