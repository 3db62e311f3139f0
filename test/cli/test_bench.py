import json

import cv2
import numpy as np
import pytest

from context_proposals.cli.main import main
from context_proposals.core.settings import Settings
from context_proposals.evaluation.speed import workload


def test_the_figures_are_printed_and_written(tmp_path, capsys):
    file = tmp_path / "bench.json"
    sections = ["stages", "start", "devices"]
    assert (
        main(["bench", "--device=cpu", "--calls=1", f"--json={file}", "--sections", *sections]) == 0
    )
    figures = json.loads(file.read_text())
    ours, theirs = (figures["stages"][name]["median"] for name in ("whole frame", "OpenCV SGBM"))
    ratio = figures["speed_up"]["median"]["whole frame against SGBM"]
    assert ratio == pytest.approx(theirs / ours, abs=1e-3)
    assert set(figures["devices"]["equal"].values()) == {100}
    assert "synthetic" in capsys.readouterr().out


def test_warm_up_calls_are_not_counted(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(workload.time, "perf_counter", lambda: clock[0])

    def lasting(index):
        clock[0] += (index + 1) / 1000

    times = workload.Workload([None] * 100, Settings(), calls=21).timed("", {"work": lasting})
    assert times == {"work": pytest.approx({"median": 11, "p99": 20.8})}


def test_a_recording_without_stereo_is_refused(tmp_path, capsys):
    (tmp_path / "image_2").mkdir()
    cv2.imwrite(str(tmp_path / "image_2/a.png"), np.zeros((32, 32), np.uint8))
    assert main(["bench", str(tmp_path)]) == 2
    assert "no calibrated stereo frame" in capsys.readouterr().err
