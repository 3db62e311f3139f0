"""Proposals and filtered detections, from the other three nodes' results."""

from context_proposals.ros.process import run


def main() -> None:
    run("fusion_node")
