"""The ROS 2 nodes, which are in `nodes/`, and what they share. CONTRIBUTING.md has their threads.

Stages are imported where they are loaded, as a node must pass detections on long before Numba and
ONNX Runtime are up.
"""
