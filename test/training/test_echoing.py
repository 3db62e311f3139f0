import numpy as np
import pytest

torch = pytest.importorskip("torch")

from context_proposals.training.network import echoing  # noqa: E402
from context_proposals.training.network.targets import dense_targets  # noqa: E402


def crop(left, right):
    """A batch of one crop, 64 wide, with one white object."""
    image = np.zeros((32, 64, 3), np.uint8)
    image[4:28, left:right] = 200
    boxes, background = np.array([[left, 4.0, right, 28]]), np.ones((8, 16))
    arrays = {"image": image, "labels": image[::2, ::2, 0]}
    arrays |= dense_targets(boxes, np.array([1]), background)
    return {name: torch.tensor(array[None]) for name, array in arrays.items()}


def test_a_mirrored_crop_has_the_targets_of_the_mirrored_scene():
    ours, wanted = echoing.mirrored(crop(8, 24)), crop(40, 56)
    for name in ("image", "labels", "object", "score_weight", "box_weight"):
        torch.testing.assert_close(ours[name], wanted[name])
    taught = wanted["box_weight"][0] > 0
    assert ours["box"][0][:, taught].T.unique(dim=0).tolist() == [[40, 4, 56, 28]]


def test_echoes_come_from_the_latest_crops_and_keep_their_own_boxes(monkeypatch):
    monkeypatch.setattr(echoing, "POOLED_CROPS", 2)
    torch.manual_seed(0)
    pool = echoing.Pool()
    for left in (0, 4, 8):
        batch = pool.echoed(crop(left, left + 16), 40)
    lefts = (batch["image"][:, 16, :, 0] > 50).int().argmax(1)
    assert set(lefts.tolist()) == {4, 8, 40, 44}
    for left, boxes, objects in zip(lefts, batch["box"], batch["object"], strict=True):
        assert (boxes[0][objects == 1] == left).all()
    assert len(batch["image"].amax((1, 2, 3)).unique()) > 30
