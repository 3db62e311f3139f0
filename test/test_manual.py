"""The manual's commands and examples, run on a few frames of the rendered street."""

import re
import shlex
import shutil
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml

from context_proposals import Boxes, Result
from context_proposals.cli import main as cli
from context_proposals.core.settings import parameter_sections
from context_proposals.fusion.contents import FINDINGS
from context_proposals.io.bag.writer import writing_bag
from context_proposals.io.kitti_text import format_boxes
from context_proposals.ros.settings import GROUPS
from context_proposals.ros.topics import TOPICS
from context_proposals.synthetic import Street
from context_proposals.tracker import TrackedResult

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TUTORIAL = ROOT / "docs/tutorial.md"
DERIVED = (property, cached_property)
DRIVE = "2011_09_26/2011_09_26_drive_0005_sync"


def blocks(language, pages=PAGES):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in pages for block in re.findall(pattern, page.read_text(), re.S)]


def commands(*start):
    lines = [shlex.split(line, True) for block in blocks("sh") for line in block.splitlines()]
    return [words[len(start) :] for words in lines if tuple(words[: len(start)]) == start]


def section(page, heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", (ROOT / page).read_text(), re.S | re.M)[1]


def first_column(text):
    """Whatever stands between backticks in the first column of the text's tables."""
    cells = re.findall(r"^\| (`.+?) \|", text, re.M)
    return {name for cell in cells for name in re.findall("`(.+?)`", cell)}


def attributes(kind):
    """The public fields and properties of a dataclass."""
    derived = {name for name, value in vars(kind).items() if isinstance(value, DERIVED)}
    return {name for name in derived | {each.name for each in fields(kind)} if name[0] != "_"}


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


@pytest.mark.parametrize(
    "words",
    commands("context-proposals")
    + commands("ros2", "run", "context_proposals", "context-proposals"),
    ids=" ".join,
)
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
    names = {"boxes": Street()[0].detections}
    names["left_p"], names["right_p"] = projections
    for block in blocks("python", [ROOT / "docs/python.md", ROOT / "docs/depth.md"]):
        exec(block, names)
    exec(*blocks("python", [ROOT / "docs/tracking.md"]), dict(names))
    assert len(names["result"].proposals) == 50
    assert len(names["tracked"].tracks) == len(names["tracked"].track_velocities) > 0
    np.testing.assert_array_equal(names["result"].disparity, names["depth"].disparity)


def test_the_fallback_uses_each_array_once():
    used = []
    names = {"use": used.append}
    exec(*blocks("python", [ROOT / "docs/robot.md"]), names)
    names["time"] = SimpleNamespace(monotonic=lambda: 0)
    first, second, answer = (SimpleNamespace(header=stamp) for stamp in (1, 2, 1))
    names["on_detections"](first)
    names["on_detections"](second)
    names["on_filtered"](answer)
    names["every_50_ms"]()
    assert used == [answer]
    names["time"] = SimpleNamespace(monotonic=lambda: 1)
    names["every_50_ms"]()
    assert used == [answer, second]


def test_the_tutorials_node_reads_what_is_published():
    pytest.importorskip("rclpy", reason="ROS 2 is not sourced")
    from context_proposals.ros.conversion import build

    names = {"__name__": "tutorial"}
    exec(*blocks("python", [TUTORIAL]), names)
    boxes = Boxes([[0, 0, 9, 9]] * 2, [0.9, 0.9], ["car", "person"])
    centres = np.array([[0.0, 0, 3], [0, 0, 7]])
    array = build.detections_3d(build.header(1, "left"), boxes, centres, np.ones((2, 3)))
    assert names["distances_to_people"](array) == [7]


def test_the_tutorial_sets_parameters_that_exist():
    declared = {each.name: each for group in GROUPS["pipeline_node"] for each in fields(group)}
    ((_, values),) = parameter_sections(yaml.safe_load(*blocks("yaml", [TUTORIAL])))
    for name, value in values.items():
        assert type(value) is type(declared[name].default)
    ((name, value),) = commands("ros2", "param", "set", "/pipeline_node")
    assert declared[name].metadata["live"]
    assert type(yaml.safe_load(value)) is type(declared[name].default)


def test_the_readmes_topics_exist():
    assert {"detections_filtered"} < first_column(section("README.md", "Main topics")) <= {*TOPICS}


def test_every_field_is_described():
    def described(heading):
        return first_column(section("docs/python.md", heading))

    assert described("Boxes") == attributes(Boxes)
    assert described("Result") == attributes(Result)
    assert described("The tracker's result") == attributes(TrackedResult) - attributes(Result)


def test_troubleshooting_has_every_reason_of_the_filter():
    source = "".join(path.read_text() for path in ROOT.glob("context_proposals/fusion/*.py"))
    given = r'(?:Unfit\(|unjudged\(detections, |reason=|(?:reasons|names)\[.*\] = )"(.+?)"'
    reasons = {*re.findall(given, source), *(name for name, _ in FINDINGS.values())}
    assert len(reasons) > 25
    assert reasons <= first_column((ROOT / "docs/troubleshooting.md").read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
