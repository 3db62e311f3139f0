"""Seeded damage to each kind of file that we parse: a value or one line, never a traceback."""

import random

import cv2
import made_bags as made
import pytest

from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.settings import load_settings
from context_proposals.io.calibration import read_calibration
from context_proposals.io.kitti import RawDrive, read_boxes, read_image, read_labels

BOX = b"Car 0 1 1.85 387.6 181.5 423.8 203.1 1.6 1.8 3.6 -16.5 2.3 58.4 1.5 0.9\n"
MATRIX = b"projection_matrix:\n  data: [700, 0, 32, %d, 0, 700, 24, 0, 0, 0, 1, 0]\n"
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\n\r\t :,-.[]{}#'\"&*!?e9"),
    *(b"nan", b"inf", b"1e999", b"9" * 30, b"[" * 600, "²٣\u2028".encode(), b"- a", b"", b""),
]
FILES = {
    "boxes.txt": (BOX * 2, read_boxes),
    "labels.txt": (BOX * 2, read_labels),
    "calib.txt": (b"P2: 9 0 3 0 0 9 2 0 0 0 1 0\nP3: 9 0 3 -5 0 9 2 0 0 0 1 0\n", read_calibration),
    "left.yaml": (MATRIX % 0, read_calibration),
    "flat.yaml": (b"proposals: 20\ndevice: cpu\nmin_depth: 1.5\n", load_settings),
    "ros.yaml": (b"/**:\n  ros__parameters:\n    proposals: 20\n", load_settings),
    "names.txt": (b"0 person\n1 car\n", lambda path: ClassList.load(str(path))),
    "names.yaml": (b"names:\n  0: person\n  1: car\n", lambda path: ClassList.load(str(path))),
    "image_02/timestamps.txt": (
        b"2011-09-26 13:04:32.345808896\n",
        lambda p: RawDrive(p.parents[1]),
    ),
    "image.png": (cv2.imencode(".png", made.picture(0, (16, 16)))[1].tobytes(), read_image),
    "image.jpg": (cv2.imencode(".jpg", made.picture(0, (16, 16)))[1].tobytes(), read_image),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_damage(tmp_path, name):
    (sound, read), chance, refusals = FILES[name], random.Random(0), []
    (tmp_path / "right.yaml").write_bytes(MATRIX % -70)
    (tmp_path / "image_02/data").mkdir(parents=True)
    (tmp_path / "image_02/data/0.png").touch()
    for trial in range(200):
        data = bytearray(sound)
        for _ in range(trial % 4):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 1, 1, 9])] = chance.choice(PIECES)
        (tmp_path / name).write_bytes(data)
        try:
            read(tmp_path / name)
        except InputError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) <= 150
    assert not any("\n" in text for text in refusals)
