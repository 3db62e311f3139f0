"""ROS 2 bags, read and written with rosbags: no ROS is needed."""
