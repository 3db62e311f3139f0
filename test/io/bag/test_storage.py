import shutil
import sqlite3
from contextlib import closing, suppress

import made_bags as made
import numpy as np
import pytest

from context_proposals.core.errors import InputError
from context_proposals.io import open_recording

KINDS = [
    ("mcap", "none"), ("mcap", "storage"), ("mcap", "message"), ("mcap", "file"),
    ("sqlite3", "none"), ("sqlite3", "message"), ("sqlite3", "file"),
]  # fmt: skip
SIZE = (96, 128)


def storage_file(folder):
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def whole_frames(path):
    """How many frames there are, after checking that each is the one that was written."""
    frames = list(open_recording(path))
    for i, frame in enumerate(frames):
        assert np.array_equal(frame.left, made.picture(i, SIZE))
        assert frame.right is None or np.array_equal(frame.right, made.picture(100 + i, SIZE))
    return len(frames)


@pytest.mark.parametrize(("storage", "compression"), KINDS)
def test_a_folder_or_its_file_alone(tmp_path, storage, compression, caplog):
    folder = made.write(tmp_path / "bag", made.stereo(3, size=SIZE), storage, compression)
    odd = tmp_path / "50% #1?"
    odd.mkdir()
    alone = shutil.copy(storage_file(folder), odd)
    assert whole_frames(folder) == whole_frames(alone) == 3
    assert not caplog.text


@pytest.mark.parametrize(("storage", "compression"), KINDS)
@pytest.mark.parametrize("share", [0.2, 0.77])
def test_a_cut_off_bag_gives_its_whole_frames_and_says_so(
    tmp_path, storage, compression, share, caplog
):
    folder = made.write(tmp_path / "bag", made.stereo(30, size=SIZE), storage, compression)
    (folder / "metadata.yaml").unlink()
    data = storage_file(folder).read_bytes()
    storage_file(folder).write_bytes(data[: int(len(data) * share)])
    assert 30 * share - 4 <= whole_frames(folder) <= 30 * share + 1
    assert "cut off" in caplog.text


def test_messages_still_in_the_write_ahead_log(tmp_path):
    folder = made.write(tmp_path / "bag", made.stereo(4, size=SIZE), "sqlite3")
    with closing(sqlite3.connect(folder / "bag.db3", isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.execute("DELETE FROM messages")
        database.execute("PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        shutil.copytree(folder, tmp_path / "killed")
    assert whole_frames(tmp_path / "killed") == 4


def test_a_split_bag_is_read_in_number_order(tmp_path):
    rows = made.stereo(12, size=SIZE)
    (tmp_path / "split").mkdir()
    for part in range(12):
        folder = made.write(tmp_path / f"bag_{part}", rows[4 * part : 4 * part + 4])
        shutil.move(storage_file(folder), tmp_path / "split")
    assert whole_frames(tmp_path / "split") == 12


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.db3.zstd", "a.bag", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"not a bag at all" * 20])
def test_a_file_that_is_no_bag(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        open_recording(tmp_path / name)


@pytest.mark.parametrize(("storage", "compression"), [KINDS[0], KINDS[1], KINDS[4]])
def test_seeded_damage_gives_frames_or_an_input_error(tmp_path, storage, compression):
    rows = [*made.stereo(3, size=(16, 16)), ("/yolo", made.START, made.detections("car"))]
    file = storage_file(made.write(tmp_path / "bag", rows, storage, compression))
    sound, random, read = np.fromfile(file, np.uint8), np.random.default_rng(0), 0
    for trial in range(150):
        data = sound[: random.integers(len(sound)) if trial % 2 else None].copy()
        data[random.integers(len(data), size=trial % 5)] = random.integers(256)
        data.tofile(file)
        with suppress(InputError):
            read += len(list(open_recording(file)))
    assert read > 100
