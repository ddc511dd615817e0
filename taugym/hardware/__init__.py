"""Rigs that are not simulated: a Jackal over ROS, an iCub over YARP, and recordings of either."""
