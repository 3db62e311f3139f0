"""Plays a recording as a camera and a detector would."""

from context_proposals.ros.process import run


def main() -> None:
    run("replay_node")
