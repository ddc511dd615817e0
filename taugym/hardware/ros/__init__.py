"""ROS 1 and ROS 2, as thin transports under one Jackal rig."""
