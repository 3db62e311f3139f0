"""The labels, and the network's outputs for the other nodes."""

from context_proposals.ros.process import run


def main() -> None:
    run("semantics_node")
