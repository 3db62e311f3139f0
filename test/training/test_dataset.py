"""Training data as people save it."""

import numpy as np
import pytest
from PIL import Image

from context_proposals import Boxes
from context_proposals.core.classes import LABELS
from context_proposals.core.errors import InputError
from context_proposals.io.segmentation import SegmentationFolder
from context_proposals.training.dataset import split_labels
from context_proposals.training.drives import drives_of
from context_proposals.training.tolerance_bound import bounded_threshold

NAMES = ["000000", "000012"]


@pytest.mark.parametrize(
    "text",
    [
        "name\tdrive\n000000\ta\n000012\tb\n",
        "\ufeffName\tDrive \r\n\r\n000000.png\ta\r\n000012.PNG\tb \r\n",
        "drive\tname\tnote\na\t0\nb\t12\train\n",
    ],
)
def test_a_table_of_drives_is_read_as_it_was_saved(tmp_path, text):
    (tmp_path / "frames.tsv").write_bytes(text.encode())
    assert drives_of(tmp_path / "train", NAMES) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("name,drive\n000000,a\n", "lacks a column"), ("name\tdrive\nx\ta\ny\tb\n", "does not list")],
)
def test_a_table_of_drives_that_cannot_be_used_is_refused(tmp_path, text, cause):
    (tmp_path / "frames.tsv").write_text(text)
    with pytest.raises(InputError, match=cause):
        drives_of(tmp_path / "train", NAMES)


def labels_of(mask, folder):
    for name, image in (("images", Image.new("RGB", mask.size)), ("labels", mask)):
        (folder / name).mkdir()
        image.save(folder / name / "a.png")
    return SegmentationFolder(folder)[0][2]


@pytest.mark.parametrize("mode", ["L", "LA", "P", "I;16", "RGB", "RGBA"])
def test_pixel_labels_are_read_in_any_kind_of_png(tmp_path, mode):
    ids = np.array([[0, 3, 9]], np.uint16 if mode == "I;16" else np.uint8)
    mask = Image.fromarray(ids)
    if mode == "P":
        mask.putpalette(list(range(255, -1, -1)) * 3)
    elif mode != "I;16":
        mask = mask.convert(mode)
    assert [LABELS[i] for i in labels_of(mask, tmp_path)[0]] == ["sky", "road", "pedestrian"]


def test_a_picture_of_labels_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds colours"):
        labels_of(Image.new("RGB", (3, 1), (128, 64, 128)), tmp_path)


@pytest.mark.parametrize("name", ["person", "Pedestrian", "Car", "bus"])
def test_nothing_is_taught_where_a_detector_is_sure_of_an_unlabelled_road_user(name):
    found = Boxes([[10, 10, 50, 90]], [0.99], [name])
    np.testing.assert_array_equal(split_labels(Boxes.empty(), {"mine": found})[2], found.xyxy)


def test_one_drive_is_cross_validated_in_stretches():
    true = np.arange(400) % 4 > 0
    margins = np.where(true, 5.0, -5.0)
    assert bounded_threshold(margins, true, ~true, np.zeros(400), 0.02, 2).rejected == (100, 100)
