"""Runs a node for the tests: it reports more often, and its worker can be held up or made to fail.

A test writes "stall", "slow", "fail" or "warn" into the file that FAULT_FILE names. With
PLAY_GPU set, pipeline_node takes its stages to be on a GPU.

The network runs once for each distinct image. On an old processor a frame would otherwise take a
second, and outlast the node's own time limits.
"""

import os
import sys
import time
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from context_proposals.ros import main, subscription
from context_proposals.semantics import Semantics

subscription.SILENT_SECONDS = 1.0

from context_proposals.ros.nodes import base, pipeline  # noqa: E402

base.REPORT_SECONDS = 0.2
FAULT = Path(os.environ["FAULT_FILE"])


def stall():
    if FAULT.read_text() == "stall":
        print("Stalled.", flush=True)
        while FAULT.read_text() == "stall":
            time.sleep(0.01)


def process(node, frame, original=pipeline.PipelineNode.process):
    stall()
    if FAULT.read_text() == "slow":
        time.sleep(0.2)
    if FAULT.read_text() == "fail":
        raise ZeroDivisionError("planted by a test")
    original(node, frame)


def load(node, settings, original=pipeline.PipelineNode.load):
    stall()
    stage = original(node, settings)

    def judge(*arguments, sound=stage.fusion.judge):
        verdict = sound(*arguments)
        is_planted = FAULT.read_text() == "warn"
        return replace(verdict, warnings=("Planted warning.",)) if is_planted else verdict

    stage.fusion.judge = judge
    return stage


@lru_cache(maxsize=16)
def inferred(semantics, pixels, shape, original=Semantics.infer):
    return original(semantics, np.frombuffer(pixels, np.uint8).reshape(shape))


def infer(semantics, left):
    return deepcopy(inferred(semantics, left.tobytes(), left.shape))


def build_engine(_semantics, left):
    print(f"Engine for {left.shape[:2]}.", flush=True)
    stall()


if "PLAY_GPU" in os.environ:
    from context_proposals.pipeline import Pipeline

    Pipeline.device, Semantics.prepare = "cuda", build_engine

pipeline.PipelineNode.process, pipeline.PipelineNode.load = process, load
Semantics.infer = infer
main.run(sys.argv[1])
