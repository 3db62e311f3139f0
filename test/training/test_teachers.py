"""The pretrained models that label pixels in frames with boxes."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from context_proposals.core.classes import LABELS  # noqa: E402
from context_proposals.core.model_folder import write_model  # noqa: E402
from context_proposals.core.settings import Settings  # noqa: E402
from context_proposals.io.segmentation import IGNORED  # noqa: E402
from context_proposals.semantics import Semantics  # noqa: E402
from context_proposals.training.dataset import Dataset, Example  # noqa: E402
from context_proposals.training.network import crops, outlines, partial_labels, recipe, teacher  # noqa: E402
from context_proposals.training.network.sprites import CYCLIST, PEDESTRIAN, Sprite  # noqa: E402
from context_proposals.training.plan import Plan  # noqa: E402

SKY, VEGETATION = LABELS.index("sky"), LABELS.index("vegetation")


def hedge(seed, edge):
    """Blue sky, with a green hedge right of the edge."""
    image = np.full((112, 224, 3), (250, 200, 150), np.uint8)
    image[:, edge:] = np.random.default_rng(seed).random((112, 224 - edge, 1)) * (40, 160, 60)
    labels = np.full((112, 224), SKY, np.uint8)
    labels[:, edge:] = VEGETATION
    return Example(image, labels)


def test_the_teacher_labels_a_frame_that_it_has_not_seen():
    torch.manual_seed(0)
    taught, unseen = teacher.Teacher(), hedge(9, 150)
    taught.learn([SimpleNamespace(example=lambda n=n: hedge(n, 50 + 60 * n)) for n in range(3)])
    guesses = teacher.guessed_labels(taught.probabilities(unseen.image))
    assert (guesses == partial_labels.GUESSED + unseen.labels).mean() > 0.9


def test_a_network_is_trained_from_imagenet_with_its_teacher(tmp_path, monkeypatch):
    folders = (
        "boxed/train/image_2",
        "boxed/train/label_2",
        "painted/train/images",
        "painted/train/labels",
    )
    images, boxes, painted, masks = (tmp_path / name for name in folders)
    for number in range(4):
        example = hedge(number, 60 + 30 * number)
        for folder in (images, boxes, painted, masks):
            folder.mkdir(parents=True, exist_ok=True)
        (boxes / f"{number}.txt").write_text("Car 0 0 0 20 40 70 80 1 1 1 0 0 9 0")
        segnet = np.where(example.labels == SKY, 0, 5).astype(np.uint8)
        for folder, pixels in ((images, example.image), (painted, example.image), (masks, segnet)):
            cv2.imwrite(str(folder / f"{number}.png"), pixels)
    monkeypatch.setattr(recipe, "outline", lambda _: [])
    monkeypatch.setattr(recipe, "CALIBRATION_IMAGES", 1)
    dataset = Dataset(tmp_path)
    files = recipe.trained_network(dataset, Plan(steps=2, batch=2), None, tmp_path)
    assert (dataset.boxed[0].example().labels[:, :40] == partial_labels.GUESSED + SKY).mean() > 0.9
    write_model(tmp_path / "model", files, {})
    scene = Semantics(Settings(model=str(tmp_path / "model"), device="cpu")).infer(example.image)
    assert scene.probabilities.sum(axis=2).mean() == pytest.approx(255, abs=6)


def test_boxes_say_who_a_guessed_person_is_and_where_nobody_is():
    labels = np.full((100, 200), IGNORED, np.uint8)
    labels[20:80, 40:50] = labels[20:80, 150:160] = partial_labels.GUESSED + LABELS.index(
        "pedestrian"
    )
    boxes, unsure = np.array([[30.0, 10, 70, 90]]), np.array([[100.0, 0, 120, 20]])
    example = Example(None, labels, True, False, boxes, np.array([CYCLIST]), unsure)
    crops.complete_labels(example)
    assert labels[70, 45] == LABELS.index("cyclist")
    assert labels[70, 155] == labels[10, 110] == labels[85, 65] == IGNORED
    assert labels[50, 100] == partial_labels.NOBODY


def test_each_outline_returns_to_its_own_sprite(monkeypatch):
    """The stand-in for Segment Anything outlines whatever is bright in each box."""

    def segment(pixels, input_boxes, multimask_output):
        logits = 8 * torch.nn.functional.avg_pool2d(pixels.float().mean(1, keepdim=True), 4)
        count = input_boxes.shape[1]
        masks = logits[:, None].expand(1, count, -1, -1, -1)
        return SimpleNamespace(pred_masks=masks, iou_scores=torch.ones(1, count, 1))

    model = SimpleNamespace(to=lambda *_: segment)
    monkeypatch.setattr(transformers.SamModel, "from_pretrained", lambda _: model)
    people = []
    for height in range(60, 160, 5):
        pixels = np.full((height + 20, 70, 4), (10, 10, 10, 255), np.uint8)
        cv2.ellipse(pixels, ((35, 10 + height / 2), (36, height), 0), (255,) * 4, cv2.FILLED)
        people.append(Sprite(pixels, np.array([10, 10, 60, 10 + height]), PEDESTRIAN, False, 99))
    wall = people[0].pixels.copy()
    wall[5:-5, 12:-12] = 255
    found = outlines.outline([replace(people[0], pixels=wall), *people])
    for sprite, person in zip(found, people[::-1], strict=True):
        assert sprite.outlined
        assert ((sprite.pixels[..., 3] > 127) == (person.pixels[..., 0] > 127)).mean() > 0.96
