"""Runs a node for the tests: it reports more often, and its worker can be held up or made to fail.

A test does that by writing "stall", "slow" or "fail" into the file that FAULT_FILE names.
"""

import os
import sys
import time
from pathlib import Path

from context_proposals.ros import main, subscription

subscription.SILENT_SECONDS = 1.0

from context_proposals.ros.nodes import base, pipeline  # noqa: E402

base.REPORT_SECONDS = 0.2
FAULT = Path(os.environ["FAULT_FILE"])


def process(node, frame, original=pipeline.PipelineNode.process):
    if FAULT.read_text() == "stall":
        print("Stalled.", flush=True)
        while FAULT.read_text() == "stall":
            time.sleep(0.01)
    if FAULT.read_text() == "slow":
        time.sleep(0.2)
    if FAULT.read_text() == "fail":
        raise ZeroDivisionError("planted by a test")
    original(node, frame)


pipeline.PipelineNode.process = process
main.run(sys.argv[1])
