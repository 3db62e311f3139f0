"""Disparity, depth and the point cloud."""

from context_proposals.ros.process import run


def main() -> None:
    run("depth_node")
