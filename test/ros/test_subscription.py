from functools import partial
from unittest.mock import MagicMock

import pytest

pytest.importorskip("rclpy")

from context_proposals.ros.subscription import LosslessSubscription
from context_proposals.ros.topics import DETECTIONS


def test_copies_that_arrive_before_the_graph_shows_their_publisher_are_delivered_once():
    node, delivered = MagicMock(), []
    node.get_publishers_info_by_topic.return_value = []
    node.get_parameters_by_prefix.return_value = {}
    subscription = LosslessSubscription(
        node, DETECTIONS, lambda message, *_: delivered.append(message)
    )
    subscription.refresh()
    calls = node.create_subscription.call_args_list
    reliable, lossy = (partial(call.args[2], info=None) for call in calls)
    lossy(b"array")
    subscription.refresh()
    reliable(b"array")
    assert delivered == [b"array"]
