from unittest.mock import MagicMock

import pytest

pytest.importorskip("rclpy")

from context_proposals.ros.inlet import LosslessInlet
from context_proposals.ros.topics import DETECTIONS


def test_copies_that_arrive_before_the_graph_shows_their_publisher_are_delivered_once():
    node, delivered = MagicMock(), []
    node.get_publishers_info_by_topic.return_value = []
    node.get_parameters_by_prefix.return_value = {}
    node.create_subscription.return_value.handle.take_message.return_value = None
    inlet = LosslessInlet(node, DETECTIONS, lambda message, _: delivered.append(message))
    inlet.refresh()
    reliable, lossy = (call.args[2] for call in node.create_subscription.call_args_list)
    lossy(b"array")
    inlet.refresh()
    reliable(b"array")
    assert delivered == [b"array"]
