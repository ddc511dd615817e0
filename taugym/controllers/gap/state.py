"""What `tau-gap` keeps for each robot, and the weights that it plans by."""

from typing import NamedTuple

import numpy as np

from taugym.controllers.creeping import CREEPING
from taugym.controllers.gap.floor import FLOOR_FIELDS
from taugym.controllers.gap.scan import POINTS
from taugym.core.arrays import record_type
from taugym.core.grid import COLUMNS

MAP_SIDE, MAP_CELL = 160, 0.2  # cells, and metres
WINDOW_SIDE, WINDOW_CELL = 64, 0.125
MOVERS, MARKS = 12, 10  # things that move, and the foreseen points of each
PREDICTED_POINTS = MOVERS * MARKS
JAMS = 8

MEMORY = record_type(
    count=np.float64,  # of remembered points
    total=np.float64,  # with the foreseen ones
    course=np.float64,  # the direction of the last few metres, from the present heading
    aim=np.float64,  # of the last move
    wait=np.float64,  # steps until the next plan
    action=(np.float64, 2),  # which stands until then
    travel=np.float64,  # metres since the last plan
    turn=np.float64,  # radians, likewise
    seconds=np.float64,
    x=(np.float64, POINTS + PREDICTED_POINTS),
    y=(np.float64, POINTS + PREDICTED_POINTS),
    hidden=(np.float32, POINTS),  # metres within which each is under the view, or GUESSED
    **FLOOR_FIELDS,
    creeping=CREEPING,
    fronts=(np.float64, COLUMNS),  # like `nearest`, for anything up to a person's shoulders
    is_tall=(np.int8, COLUMNS),
    closing=(np.float64, COLUMNS),  # m/s at which each of those comes nearer by itself
    movers=(np.complex128, MOVERS),  # x + iy, like the points
    mover_velocities=(np.complex128, MOVERS),
    mover_lives=(np.float64, MOVERS),  # seconds until each is forgotten
    plans=np.float64,  # so far
    # Places are x + iy on the map, by odometry.
    place=np.complex128,
    heading=np.float64,
    visited=(np.float64, 4),  # the least x and y of `place`, then the greatest
    evidence=(np.int8, MAP_SIDE**2),  # 0 where it has not looked, 1 if free, and more if not
    sightings=(np.int8, MAP_SIDE**2),  # of an obstacle in or beside the cell, from near by
    covered=(np.int8, MAP_SIDE**2),  # evidence of furniture overhead
    window=np.complex128,  # its middle
    window_heading=np.float64,
    exits=(np.float32, 4 * WINDOW_SIDE),  # the cost to go from each cell of its rim
    costs=(np.float32, WINDOW_SIDE**2),
    anchor=np.complex128,  # where the robot last made headway
    stalled=np.float64,  # seconds since then
    retreat_time=np.float64,  # seconds for which it may still retreat from a jam
    jams=(np.complex128, JAMS),  # places that it tried to reach and could not
    jam_costs=(np.float64, JAMS),
)


class Weights(NamedTuple):
    """The parameters of `TauGap` that its kernels use."""

    clearance: float
    proximity_cost: float
    narrow_cost: float
    unseen_cost: float
    aim_change_cost: float
    turn_cost: float
    look_ahead: float
    crawl_speed: float
    speed_gain: float
    lag: float
    patience: float
    mover_cost: float
    mover_clearance: float
