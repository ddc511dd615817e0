"""What `dwa` keeps for each robot. Places are x + iy, in the frame of its odometry."""

from typing import NamedTuple

import numpy as np

from taugym.core.arrays import record_type

MAX_MARKS = 4096
PATH_POINTS, PATH_STEP = 64, 0.1  # and the metres between them

MEMORY = record_type(
    place=np.complex128,
    heading=np.float64,
    course=np.float64,  # the mean heading of the last few metres
    speed=np.float64,  # as last commanded
    turn_rate=np.float64,
    until_plan=np.float64,  # seconds
    anchor=np.complex128,  # where it last made progress
    stalled=np.float64,  # seconds since then
    recoveries=np.int64,  # likewise, how many it has tried
    recovering=np.float64,  # seconds still to go
    mark_count=np.int64,
    marks=(np.complex64, MAX_MARKS),  # one lidar return for each occupied cell, newest first
    path=(np.complex64, PATH_POINTS),
)


class Config(NamedTuple):
    """The parameters of `Dwa` and of its robot, as compiled code takes them."""

    sim_time: float
    path_weight: float
    heading_weight: float
    obstacle_weight: float
    look_ahead: float
    padding: float
    speed_padding: float
    inflation_radius: float
    inflation_cost: float
    obstacle_range: float
    acceleration: float
    course_length: float
    lidar_range: float
    top_speed: float
    top_turn_rate: float
    turn_acceleration: float
    half_length: float
    half_width: float
    period: float
