"""ROS messages to and from our values, for bags and nodes alike.

Messages are duck-typed, so that rclpy's classes and rosbags' both serve and neither is imported.
"""
