"""The manual's commands and examples, run on a few frames of the rendered street."""

import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from context_proposals.cli import main as cli
from context_proposals.io.bag.writer import writing_bag
from context_proposals.io.kitti_text import format_boxes
from context_proposals.synthetic import Street

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
DRIVE = "2011_09_26/2011_09_26_drive_0005_sync"


def blocks(language, pages=PAGES):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in pages for block in re.findall(pattern, page.read_text(), re.S)]


def commands(*start):
    lines = [shlex.split(line, True) for block in blocks("sh") for line in block.splitlines()]
    return [words[len(start) :] for words in lines if tuple(words[: len(start)]) == start]


def needs_only_a_recording(words):
    return words[0] in ("run", "to-bag") and not any(word.endswith(".onnx") for word in words)


@pytest.fixture(scope="module")
def projections():
    camera = Street()[0].camera
    left = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
    return left, left - np.outer((camera.fx * camera.baseline, 0, 0), (0, 0, 0, 1))


@pytest.fixture(scope="module")
def home(tmp_path_factory, projections):
    """A folder with each input that the manual names."""
    home, frame = tmp_path_factory.mktemp("home"), Street()[0]
    for left, right in (("left.png", "right.png"), *(
        (f"{folder}/{name.format(2)}/0.png", f"{folder}/{name.format(3)}/0.png")
        for folder, name in ((DRIVE, "image_0{}/data"), ("kitti/training", "image_{}"))
    )):  # fmt: skip
        for name, image in ((left, frame.left), (right, frame.right)):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(home / name), image)
    rows = (f"P_rect_0{n}: {' '.join(map(str, p.flat))}\n" for n, p in enumerate(projections, 2))
    (home / DRIVE).with_name("calib_cam_to_cam.txt").write_text("".join(rows))
    for folder in ("yolo_results", "bags"):
        (home / folder).mkdir()
    (home / "yolo_results/0.txt").write_text(format_boxes(frame.detections))
    with writing_bag(home / "my_bag") as bag:
        bag.write_frame(frame)
    shutil.copytree(home / "my_bag", home / "path/to/drive_or_bag")
    for name in "ab":
        shutil.copy(next(home.glob("my_bag/*.mcap")), home / f"bags/{name}.mcap")
    return home


@pytest.mark.parametrize("words", commands("context-proposals"), ids=" ".join)
def test_each_command_parses_and_runs_if_it_needs_only_a_recording(words, home, monkeypatch):
    monkeypatch.chdir(home)
    words = [str(path) for word in words for path in list(Path().glob(word)) or [word]]
    arguments = cli._parser(words[0]).parse_args(words)
    assert arguments.main.__module__.endswith(words[0].replace("-", "_"))
    if needs_only_a_recording(words):
        assert cli.main(words) == 0
        assert any(Path(arguments.out).iterdir())
        shutil.rmtree(arguments.out)


@pytest.mark.parametrize("words", commands("ros2", "launch", "context_proposals"), ids=" ".join)
def test_each_launch_line_gives_arguments_that_exist(words):
    files = [ROOT / "launch" / words[0]]
    for file in files:
        included = (each.get("file") for each in ElementTree.parse(file).iter("include"))
        files += [path for name in included for path in ROOT.glob(f"launch/**/{Path(name).name}")]
    declared = {each.get("name") for file in files for each in ElementTree.parse(file).iter("arg")}
    assert {word.split(":=")[0] for word in words[1:]} <= declared


def test_the_python_examples_run(home, projections, monkeypatch):
    monkeypatch.chdir(home)
    frame = Street()[0]
    names = {"left": frame.left, "right": frame.right, "boxes": frame.detections}
    names["left_p"], names["right_p"] = projections
    for block in blocks("python", [ROOT / "docs/how-it-works.md", ROOT / "docs/depth.md"]):
        exec(block, names)
    assert len(names["result"].proposals) == 50
    np.testing.assert_array_equal(names["result"].disparity, names["depth"].disparity)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
