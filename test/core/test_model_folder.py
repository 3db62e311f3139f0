import json

import numpy as np
import pytest

from context_proposals import Boxes, InputError, Pipeline, Settings
from context_proposals.core.model_folder import MANIFEST, SHIPPED, ModelFolder, packed, write_model


@pytest.fixture
def folder(tmp_path):
    write_model(tmp_path / "model", {"a.npz": packed({"x": np.arange(3)})}, {"terms": "none"})
    return tmp_path / "model"


def test_a_model_comes_back_as_written(folder):
    assert ModelFolder(folder).arrays("a.npz")["x"].tolist() == [0, 1, 2]
    assert ModelFolder(folder).card == {"terms": "none"}
    assert [path.name for path in folder.parent.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", b"cut", "checksum differs"),
        ("a.npz", None, "Cannot read"),
        (MANIFEST, None, "is not a model"),
        (MANIFEST, b"{", "is damaged"),
        (MANIFEST, b"[]", "is damaged"),
        (MANIFEST, b'{"format": "1"}', "is damaged"),
        (MANIFEST, b'{"format": 3}', "upgrade context_proposals"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(folder, name, content, cause):
    (folder / name).write_bytes(content) if content else (folder / name).unlink()
    with pytest.raises(InputError, match=cause):
        ModelFolder(folder).arrays("a.npz")


def test_nothing_is_overwritten_or_left_half_written(folder):
    with pytest.raises(InputError, match="exists"):
        write_model(folder, {}, {})
    with pytest.raises(OSError):
        write_model(folder.with_name("other"), {"a": b"1", "no/such/place": b"2"}, {})
    assert [path.name for path in folder.parent.iterdir()] == ["model"]


def test_a_network_that_is_no_network_is_named(tmp_path):
    shipped = ModelFolder()
    files = {name: shipped.read(name) for name in shipped.names}
    write_model(tmp_path / "m", files | {"network.onnx": b"not ONNX"}, {})
    with pytest.raises(InputError, match=r"network\.onnx"):
        Pipeline(Settings(model=str(tmp_path / "m"), device="cpu"))


def test_the_shipped_model_is_whole_small_and_states_its_terms():
    shipped = ModelFolder()
    assert sum(len(shipped.read(name)) for name in shipped.names) < 25e6
    assert "non-commercial" in json.loads((SHIPPED / MANIFEST).read_text())["card"]["terms"]


@pytest.mark.parametrize("candidates", ["network", "edgeboxes"])
def test_a_folder_of_format_1_opens_whole(request, candidates):
    path = request.config.rootpath / "test/models/format_1"
    pipeline = Pipeline(Settings(model=str(path), device="cpu", candidates=candidates))
    given = Boxes([[20, 10, 40, 60]], [0.3], ["person"])
    result = pipeline.process(np.zeros((64, 128), np.uint8), detections=given)
    # What the release that wrote the folder gave.
    assert result.labels[0, 0] == 11
    assert result.context["car"][0, 0] == pytest.approx(0.5014, abs=1e-3)
    assert result.rescored.scores == pytest.approx([0.0294], abs=1e-3)
    assert result.proposals.scores[:1] == pytest.approx(
        [0.226] * (candidates == "network"), abs=1e-3
    )
