from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from made_scenes import random_scene  # noqa: E402

from context_proposals.core.model_folder import ModelFolder  # noqa: E402
from context_proposals.core.settings import Settings  # noqa: E402
from context_proposals.semantics import Semantics  # noqa: E402
from context_proposals.semantics.layout import BOX, BYTES  # noqa: E402
from context_proposals.semantics.network import HALF_FILE, network_input  # noqa: E402
from context_proposals.synthetic import Street  # noqa: E402
from context_proposals.training.dataset import Example  # noqa: E402
from context_proposals.training.network import crops, export, losses, tiles, trainer  # noqa: E402
from context_proposals.training.network.architecture import normalised  # noqa: E402
from context_proposals.training.network.restore import restore  # noqa: E402


def one_box():
    image = np.zeros((375, 1242, 3), np.uint8)
    image[150:230, 600:640] = 255
    labels = np.where(image[..., 0], 9, 1).astype(np.uint8)
    return Example(image, labels, True, False, np.array([[600.0, 150, 640, 230]]), np.array([1]))


@pytest.mark.parametrize("seed", range(12))
def test_a_crop_moves_pixels_labels_and_boxes_together(seed):
    example = one_box()
    view = tiles.random_view(example, crops.CROP, np.random.default_rng(seed))
    tile = tiles.viewed(example, view, crops.CROP)
    crop, bright = crops.targets(tile), tile.image[..., 0] > 127
    assert (bright[::2, ::2] != (crop["labels"] == 9)).mean() < 0.002
    core = crop["object"] == 1
    assert core.any() or bright.sum() < 0.35 * 3200 * 4
    if core.any():
        ys, xs = np.nonzero(bright)
        np.testing.assert_allclose(
            crop["box"][:, core][:, 0], [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=9
        )
        assert bright[2::4, 2::4][core].all()


def test_training_decodes_boxes_as_inference_does():
    dense = random_scene(objects=[((20, 20, 120, 80), 0, 3.0)]).dense.astype(np.float32)
    dense[..., BOX:] = (dense[..., BOX:] - BYTES["boxes"][1]) * BYTES["boxes"][0]
    boxes = losses.decoded(torch.from_numpy(dense).movedim(2, 0)[None])
    np.testing.assert_allclose(boxes[0, :, 11, 15], (20, 20, 120, 80), atol=1.5)


def test_the_shipped_network_survives_restoring_and_exporting():
    image = Street(size=(192, 640))[0].left
    pixels = network_input(image, 120_000)
    batch = normalised(torch.from_numpy(pixels[None]))
    network = restore(ModelFolder().read(HALF_FILE), batch)
    shipped = Semantics(Settings(device="cpu", network_pixels=120_000)).infer(image)
    ours = network(batch).labels[0].argmax(0).numpy()
    assert (ours == shipped.probabilities.argmax(axis=2)).mean() > 0.95
    for model in (export.export_int8(network, [batch]), export.export_half(network)):
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        features = session.run(["features"], {"image": pixels.reshape(1, 192, -1, 12)})[0][0]
        assert np.abs(features.astype(int) - shipped.features).mean() < 2.5


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "STEPS_A_CHECKPOINT", 2)
    dataset = SimpleNamespace(draw=lambda _: one_box())

    def run(work, stop_after=None):
        torch.manual_seed(0)
        module, calls = torch.nn.Conv2d(3, 32, 3).to(trainer.DEVICE), []

        def loss(batch):
            calls.append(1)
            if len(calls) == stop_after:
                raise KeyboardInterrupt
            pixels = batch["image"][:, ::8, ::8].movedim(3, 1).float()
            return {"loss": (module(pixels) - torch.rand(1).item()).square().mean()}

        work.mkdir(exist_ok=True)
        schedule = trainer.Schedule("toy", 5, 2, {"": 0.1})
        trainer.optimise(module, loss, crops.Crops(dataset, [], 0), schedule, work)
        return module.weight.tolist(), len(calls)

    whole = run(tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "b", stop_after=4)
    assert run(tmp_path / "b") == (whole[0], 3)


@pytest.mark.parametrize("index", range(12))
def test_each_tile_of_a_mosaic_has_its_boxes_in_its_own_place(index):
    crop = crops.Crops(SimpleNamespace(draw=lambda _: one_box()), [], 0)[index]
    rows, columns = np.nonzero(crop["object"] >= 0)
    left, top, right, bottom = crop["box"][:, rows, columns] / 4
    assert ((left < columns + 1) & (columns < right) & (top < rows + 1) & (rows < bottom)).all()
    assert crop["image"].shape[1::-1] == crops.CROP


def test_a_folder_that_misses_people_teaches_no_background():
    example = replace(one_box(), all_boxed=False, labels=np.full((375, 1242), 255, np.uint8))
    crops.complete_labels(example)
    taught = crops.targets(example)
    assert (taught["score_weight"] > 0).sum() == (taught["object"] >= 0).sum() > 0
    assert set(np.unique(taught["labels"])) == {9, 255}


def test_a_false_alarm_weighs_more_and_an_unsure_box_nothing():
    alarm, unsure = np.array([[[100.0, 100, 140, 180]], [[300, 100, 340, 180]]])
    weights = crops.targets(replace(one_box(), false_alarms=alarm, unsure=unsure))["score_weight"]
    assert weights[35, [30, 55, 80]].tolist() == [crops.HARD_NEGATIVE, 1, 0]
