"""A ready detector, for users who have none."""

from context_proposals.ros.process import run


def main() -> None:
    run("detector_node")
