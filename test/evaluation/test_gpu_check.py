"""The start-up check, on the CPU in a GPU's place: sound, and with each result spoilt in turn."""

from dataclasses import replace

import numpy as np
import pytest
from cuda_simulator import simulate

from context_proposals import Boxes, InputError, Settings, StereoMatcher
from context_proposals.core.model_folder import ModelFolder
from context_proposals.depth import Depth
from context_proposals.evaluation import gpu_check
from context_proposals.proposals import Proposer
from context_proposals.runtime import onnx_session
from context_proposals.semantics import Semantics
from context_proposals.semantics.network import HALF_FILE
from context_proposals.synthetic import Street

STAND_IN = Settings(device="cpu", threads=1)


@pytest.fixture(scope="module")
def frame():
    return Street(size=gpu_check.SIZE)[0]


@pytest.fixture(autouse=True)
def _half_precision_on_the_cpu(monkeypatch):
    def on_cpu(model, name, settings, spin, original=onnx_session.on_cpu):
        model = ModelFolder().read(HALF_FILE) if settings is STAND_IN else model
        return original(model, name, settings)

    monkeypatch.setattr(gpu_check, "ON_GPU", STAND_IN)
    monkeypatch.setattr(onnx_session, "on_cpu", on_cpu)
    monkeypatch.setattr(onnx_session, "gpu_obstacle", lambda: "")


def spoil(monkeypatch, owner, name, change):
    """The check asks the GPU first, so this changes the first answer alone."""
    original = getattr(owner, name)

    def once(*arguments):
        monkeypatch.setattr(owner, name, original)
        return change(original(*arguments))

    monkeypatch.setattr(owner, name, once)


def test_half_precision_passes_with_room_to_spare(frame, monkeypatch):
    monkeypatch.setattr(gpu_check, "MOST_DEVIATION", onnx_session.MOST_DEVIATION / 1.5)
    assert gpu_check.fault(frame) == ""


def last_rows_unknown(depth):
    disparity = depth.disparity.copy()
    disparity[-4:] = np.nan
    return Depth(disparity, depth.camera)


def one_column_zero(features):
    return features * (np.arange(features.shape[1]) != np.nanargmax(features.min(axis=0)))


def moved(name):
    def change(proposed):
        boxes = getattr(proposed, name)
        return proposed._replace(**{name: Boxes(boxes.xyxy + 1, boxes.scores, boxes.names)})

    return change


def flipped(name):
    return lambda scene: replace(scene, **{name: getattr(scene, name)[:, ::-1].copy()})


def raising(error):
    def change(_):
        raise error

    return change


FAULTS = {
    "of the disparities differ": (StereoMatcher, "measure", last_rows_unknown),
    "of the points differ": (
        StereoMatcher,
        "measure",
        lambda depth: Depth(depth.disparity, replace(depth.camera, baseline=0.55)),
    ),
    "'probabilities' is off": (Semantics, "infer", flipped("probabilities")),
    "'features' is off": (Semantics, "infer", flipped("features")),
    "'dense' is off": (Semantics, "infer", flipped("dense")),
    "of the labels differ": (gpu_check, "labels", lambda ids: np.roll(ids, 1, axis=1)),
    "boxes' features differ": (gpu_check, "describe", one_column_zero),
    "of the proposals differ": (Proposer, "propose", moved("proposals")),
    "of the objects differ": (Proposer, "propose", moved("objects")),
    "AttributeError: no row_stack": (
        StereoMatcher,
        "measure",
        raising(AttributeError("no\n row_stack")),
    ),
    "cuDNN is unavailable": (Semantics, "infer", raising(InputError("cuDNN is unavailable"))),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_is_found_and_named(frame, monkeypatch, reason):
    spoil(monkeypatch, *FAULTS[reason])
    assert reason in gpu_check.fault(frame)


def test_stereo_is_checked_alone_if_the_network_has_no_provider(frame, monkeypatch):
    monkeypatch.setattr(onnx_session, "gpu_obstacle", lambda: "no provider")
    monkeypatch.delattr(gpu_check, "Pipeline")
    assert gpu_check.fault(frame) == ""
    spoil(monkeypatch, *FAULTS["of the disparities differ"])
    assert "disparities" in gpu_check.fault(frame)


def test_the_real_kernels_pass_in_the_simulator():
    pytest.importorskip("numba_cuda")
    simulate(__file__)


if __name__ == "__main__":
    from stereo_scenes import layered_pair
    from test_gpu_path import CAMERA, Network

    from context_proposals.core.frame import Frame
    from context_proposals.proposals import proposer

    # The simulator has a Python thread for each of CUDA's, and so needs few pixels and boxes.
    gpu_check.ON_GPU = Settings(device="cuda", proposals=2)
    proposer.candidates = lambda *_: np.array([[3.0, 1, 10, 7], [8, 2, 15, 6]])
    onnx_session.on_cpu = onnx_session.on_gpu = lambda *_, **__: Network()
    onnx_session.run_in_place, onnx_session.gpu_obstacle = Network.run_in_place, lambda: ""
    fault = gpu_check.fault(Frame("", 0, *layered_pair((16, 16, 3), 2.3, []), CAMERA))
    assert not fault, fault
