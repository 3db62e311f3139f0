from dataclasses import dataclass

import numpy as np
import pytest

from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings, load_settings, setting, validate

FILES = {
    "flat": "proposals: 20\nmin_depth: 1.0\ndevice: cpu\n",
    "other spellings": "\ufeff# mine\r\n\r\nproposals: 20.0\r\nmin_depth: 1\r\ndevice: 'CPU'\r\n",
    "not octal": "proposals: 020\nmin_depth: 1e0\ndevice: cpu",
    "ROS": (
        "robot:\n  node:\n    ros__parameters: {proposals: 20, use_sim_time: true}\n"
        "/**:\n  ros__parameters: {proposals: 5, min_depth: 1, device: cpu}\n"
    ),
}
FAULTS = {
    "proposal: 20": "did you mean proposals",
    "/**:\n  ros__parameters: {proposal: 20}": "did you mean proposals",
    "colour: red": "Unknown setting 'colour'",
    "proposals: 2.5": "whole number",
    "proposals: true": "whole number",
    "proposals: [1]": "whole number",
    "proposals: 0": "from 1 to",
    "min_depth: 1,5": "give a number",
    "min_depth: nan": "give a number",
    "device: tpu": "auto, cpu, cuda",
    "proposals: 1\nproposals: 2": "line 2.*twice",
    "proposals = 20": "name: value",
    "a:\n\tb: 1": "line 2",
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "s.yaml").write_bytes(text.encode())
    settings = load_settings(tmp_path / "s.yaml")
    assert settings == Settings(proposals=20, min_depth=1.0, device="cpu")
    assert (type(settings.proposals), type(settings.min_depth)) == (int, float)
    assert load_settings(tmp_path / "s.yaml", {"proposals": "7"}).proposals == 7


@pytest.mark.parametrize(("text", "cause"), FAULTS.items())
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(tmp_path / "s.yaml")


def test_python_values_are_checked_too():
    assert Settings(proposals=np.int64(5)).proposals == 5
    with pytest.raises(InputError, match="whole number"):
        Settings(proposals=True)


def test_any_dataclass_of_settings_is_validated():
    @dataclass(frozen=True)
    class Replay:
        loop: bool = setting(True, "Start again at the end.")

    replay = Replay("False")
    validate(replay)
    assert replay.loop is False
