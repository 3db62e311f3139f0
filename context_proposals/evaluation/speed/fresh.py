"""Run as a module: a process that does nothing but run the pipeline, and report its memory.

It reads pickled (settings, frames, count) from its input, and prints a line after each frame.
"""

import pickle
import sys

import psutil

from context_proposals.pipeline import Pipeline

if __name__ == "__main__":
    settings, frames, count = pickle.load(sys.stdin.buffer)
    pipeline, process = Pipeline(settings), psutil.Process()
    for index in range(count):
        frame = frames[index % len(frames)]
        pipeline.process(frame.left, frame.right, frame.camera, frame.detections)
        print(process.memory_info().rss, flush=True)
