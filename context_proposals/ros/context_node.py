"""The context maps, from semantics_node's probabilities."""

from context_proposals.ros.process import run


def main() -> None:
    run("context_node")
