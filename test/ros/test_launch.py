"""The launch files, presets, parameter files, RViz layout and manual against the nodes' names."""

import re
import runpy
from dataclasses import fields
from xml.etree import ElementTree

import pytest
import yaml

from context_proposals.core.detection_format import PRESETS
from context_proposals.core.settings import Settings, load_settings
from context_proposals.ros.settings import GROUPS
from context_proposals.ros.topics import TOPICS

SHARE = "$(find-pkg-share context_proposals)/"
OF_PRESETS = {"camera_left_info", "camera_right_info"}
DISPLAYS = {
    "PointCloud2": "sensor_msgs/PointCloud2",
    "Image": "sensor_msgs/Image",
    "MarkerArray": "visualization_msgs/MarkerArray",
}


@pytest.fixture
def launch(share):
    """Every element of every launch file."""
    return [e for path in (share / "launch").glob("*.xml") for e in ElementTree.parse(path).iter()]


def named(elements, *tags):
    return {each.get("name") for each in elements if each.tag in tags} - {None}


def test_each_node_is_launched_with_parameters_that_it_has_and_is_respawned(launch):
    nodes = [each for each in launch if each.get("pkg") == "context_proposals"]
    assert sorted(node.get("exec") for node in nodes) == sorted(GROUPS)
    for node in nodes:
        declared = {each.name for group in GROUPS[node.get("exec")] for each in fields(group)}
        assert named(node, "param") <= declared
        assert node[-1].get("from") == "$(var params_file)"
        assert ("respawn" in node.attrib) == ("stay_up" in named(node, "param"))
        assert ("respawn" in node.attrib) == (node.get("exec") != "replay_node")


def test_variables_files_and_remapped_topics_exist(launch, share):
    values = [value for each in launch for value in each.attrib.values()]
    used = {name for value in values for name in re.findall(r"\$\(var (\w+)", value)}
    assert used == named(launch, "arg", "let") | OF_PRESETS
    paths = {path for value in values for path in re.findall(rf"{re.escape(SHARE)}(\S+)", value)}
    assert all((share / path).is_file() for path in paths if "$" not in path)
    remapped = {each.get("from") for each in launch if each.tag == "set_remap"}
    assert {TOPICS[name].source for name in remapped} == {"in"}


def test_each_preset_sets_known_variables_and_is_in_the_manual(launch, share):
    presets = list((share / "config/cameras").glob("*.launch.xml"))
    choices = {e.get("name"): {c.get("value") for c in e} for e in launch if e.tag == "arg"}
    assert choices["camera"] == {path.name.split(".")[0] for path in presets}
    assert choices["detector_preset"] == {"", *PRESETS}
    for path in presets:
        assert named(ElementTree.parse(path).iter(), "let") <= named(launch, "let") | OF_PRESETS
        assert f"`{path.name.split('.')[0]}`" in (share / "docs/robot.md").read_text()


def test_the_default_parameter_file_holds_the_defaults(share):
    assert load_settings(share / "config/default.yaml") == Settings()


def test_rviz_shows_topics_that_the_nodes_publish(share):
    layout = yaml.safe_load((share / "config/context_proposals.rviz").read_text())
    displays = {d["Topic"]["Value"]: d for d in layout["Visualization Manager"]["Displays"]}
    for name, display in displays.items():
        assert TOPICS[name].kinds[0] == DISPLAYS[display["Class"].split("/")[1]]
    shown = {name for name, display in displays.items() if display["Enabled"]}
    assert shown == {
        "points2",
        "markers",
        "tracks_markers",
        "overlay",
        "semantics/color",
        "context/pedestrian",
    }
    assert {"Hide Left Dock", "Hide Right Dock"} <= layout["Window Geometry"].keys()


def test_the_costmap_marks_obstacles_and_reads_only_clouds_that_the_nodes_publish(share):
    costmap = yaml.safe_load((share / "config/nav2_costmap.yaml").read_text())
    layer = costmap["local_costmap"]["local_costmap"]["ros__parameters"]["obstacle_layer"]
    sources = [layer[name] for name in layer["observation_sources"].split()]
    assert all(TOPICS[s["topic"][1:]].kinds[0].endswith(s["data_type"]) for s in sources)
    assert [source["topic"] for source in sources if source["marking"]] == ["/obstacles"]


@pytest.mark.parametrize(
    ("left", "info"),
    [("/zed/left/image", "/zed/left/"), ("left/image/compressed", "left/"), ("image", "")],
)
def test_an_image_finds_the_camera_info_beside_it(launch, left, info):
    value = next(each.get("value") for each in launch if each.get("name") == "left_sibling")
    expression, rest = re.fullmatch(r'\$\(eval "(.*)"\)(.*)', value).groups()
    assert eval(expression.replace("$(var left)", left)) + rest == f"{info}camera_info"


def test_the_reference_page_is_current(share):
    tool = runpy.run_path(str(share / "tools/reference.py"))
    assert (share / "docs/topics.md").read_text() == tool["page"](share), tool["COMMAND"]


def test_troubleshooting_quotes_messages_that_exist(share):
    source = "".join(path.read_text() for path in (share / "context_proposals").rglob("*.py"))
    source = re.sub(r'"\s*\n\s*f?"', "", source)
    rows = re.findall(r"^\| (`.+?`) \|", (share / "docs/troubleshooting.md").read_text(), re.M)
    quotes = [quote for row in rows for quote in re.findall("`(.+?)`", row)]
    assert len(quotes) > 20
    assert [q for q in quotes if not all(part.strip() in source for part in q.split("…"))] == []
