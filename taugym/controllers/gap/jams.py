"""Notices when the robot gets nowhere, and makes the way that it was trying dearer."""

import math

from taugym.controllers.gap.cost_to_go import cheapest_within, window_frame, window_place
from taugym.controllers.gap.state import JAMS, WINDOW_CELL, Weights
from taugym.core.arrays import Record
from taugym.jit.compiled import subroutine

_HEADWAY = 0.35  # metres
_CELLS_ON = 4  # along the way, to where the jam is taken to be
_COST, _LIFETIME = 15.0, 40.0  # added to a metre there; seconds in which that fades
_RETREAT_TIME = 3.0  # seconds


@subroutine
def note_jams(own: Record, seconds: float, top_speed: float, weights: Weights) -> None:
    faintest = 0
    for jam in range(JAMS):
        own.jam_costs[jam] *= math.exp(-seconds / _LIFETIME)
        faintest = jam if own.jam_costs[jam] < own.jam_costs[faintest] else faintest
    own.stalled, own.retreat_time = own.stalled + seconds, own.retreat_time - seconds
    if abs(own.place - own.anchor) > _HEADWAY:
        own.anchor, own.stalled = own.place, 0.0
    elif own.stalled > weights.patience + _HEADWAY / min(top_speed, 0.5) and own.nearest[0] > 0.0:
        cell = window_frame(own, 0.0)[0]
        for _ in range(_CELLS_ON):
            cell = complex(*cheapest_within(own.costs, cell, WINDOW_CELL))
        own.jams[faintest] = window_place(own, cell.real, cell.imag)
        own.jam_costs[faintest], own.stalled, own.retreat_time = _COST, 0.0, _RETREAT_TIME
