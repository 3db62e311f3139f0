"""All four stages in one process."""

from context_proposals.ros.process import run


def main() -> None:
    run("pipeline_node")
