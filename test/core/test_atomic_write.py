import cv2
import numpy as np
import pytest

from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.errors import InputError
from context_proposals.io.video import writing_video


def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out", overwrite=True) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="--overwrite"), atomic_write(tmp_path / "out") as draft:
        draft.write_text("ours")
        (tmp_path / "out").write_text("theirs")
    assert (tmp_path / "out").read_text() == "theirs"


@pytest.mark.parametrize("count", [2, 8])
def test_a_video_has_every_frame_at_the_recordings_rate(tmp_path, count):
    with writing_video(tmp_path / "out.mp4") as video:
        for i in range(count):
            video.add(np.full((75 + i, 101, 3), 30 * i, np.uint8), i * 50_000_000)
    capture = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(20)
    greys = [capture.read()[1].mean() for _ in range(count)]
    assert greys == pytest.approx([30 * i for i in range(count)], abs=5)
