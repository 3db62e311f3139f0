"""The ROS 2 nodes. `graph.py` says which steps each runs, and `flow.py` takes a frame through them.

`ledger`, `history`, `copies`, `pairing`, `worker` and `health` hold the timing rules and do not
import rclpy.
"""
