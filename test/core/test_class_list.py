import pytest

from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("", {"0": "0", "Person": "Person"}),
        (
            "coco_yolo",
            {"0": "person", "2.0": "car", "11": "stop_sign", "79": "toothbrush", "80": "80"},
        ),
        ("COCO_DETR", {"0": "0", "1": "person", "3": "car", "13": "stop_sign", "90": "toothbrush"}),
        ("kitti", {"0": "Car", "3": "Pedestrian", "5": "Cyclist", "car": "car"}),
        ("person, car", {"1": "car"}),
    ],
)
def test_lists_that_need_no_file(source, names):
    assert {given: ClassList.load(source).name(given) for given in names} == names


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("coco.names", "\ufeffperson\r\n\r\nstop sign\r\n"),
        ("labels.txt", "1: stop sign\n0: person\n"),
        ("labels.csv", '0,person\n1,"stop sign"\n'),
        ("data.yaml", "nc: 2\nnames: [person, stop sign]\n"),
        ("data.yaml", "names:\n  0: person\n  1: stop sign\n"),
        ("config.json", '{"id2label": {"0": "person", "1": "stop sign"}}'),
    ],
)
def test_files(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert ClassList.load(str(tmp_path / name)).names == {0: "person", 1: "stop sign"}


@pytest.mark.parametrize("text", ["", "0 person\ncar\n", "0 person\n0 car\n", "person,car\n"])
def test_an_ambiguous_file_is_refused(tmp_path, text):
    (tmp_path / "names.txt").write_text(text)
    with pytest.raises(InputError, match=r"names\.txt"):
        ClassList.load(str(tmp_path / "names.txt"))


def test_plain_coco_is_not_guessed():
    with pytest.raises(InputError, match=r"coco_yolo.*coco_detr"):
        ClassList.load("coco")


def test_voc_counts_from_its_background():
    assert [ClassList.load("voc").name(number) for number in ("7", "15")] == ["car", "person"]


@pytest.mark.parametrize(
    "text",
    [
        "item {\n  id: 1\n  name: 'car'\n}\n\nitem {\n  id: 2\n  name: 'sign #2'\n}\n",
        'item{name:"/m/0k4j" id:1 display_name:"car"} item: {id: 2, name: "sign #2"} # id: 3',
        "item\n{\nid: 1\nname: 'car'\nkeypoints {\nid: 0\n}\n}\nitem\n{\nname: 'sign #2'\nid: 2\n}",
    ],
)
def test_a_tensorflow_label_map(tmp_path, text):
    (tmp_path / "map.pbtxt").write_text(text)
    assert ClassList.load(str(tmp_path / "map.pbtxt")).names == {1: "car", 2: "sign #2"}
