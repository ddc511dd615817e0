"""What stands and hangs in an office, as tables of shapes.

A piece has x along its wall and y out from it. One that stands is centred on the origin.
"""

import itertools
import math

import numpy as np

from taugym.core.arrays import Array
from taugym.sim.worlds.model import SHAPE, Kind, Surface
from taugym.sim.worlds.office import finishes
from taugym.sim.worlds.office.finishes import ART, BLACK, DOOR, LAMP, METAL, TRIM, WHITE, WOOD

ANY = Surface.OBSTACLE.value  # each copy of the piece draws a material for these parts
Parts = list[Array]


def _box(wide: float, deep: float, low: float, high: float, surface: int, *xy: float) -> Array:
    part = np.zeros(1, SHAPE)
    part["kind"], part["surface"], part["solid"] = Kind.BOX, surface, True
    part["center"] = *(*xy, 0, 0)[:2], (low + high) / 2
    part["half"] = wide / 2, deep / 2, (high - low) / 2
    part["x_axis"], part["y_axis"], part["z_axis"] = np.eye(3)
    return part


def _drum(across: float, low: float, high: float, surface: int, *xy: float) -> Array:
    (part := _box(across, across, low, high, surface, *xy))["kind"] = Kind.CYLINDER
    return part


def _ball(across: float, low: float, surface: int) -> Array:
    part = _box(across, across, low + across / 2, low + across / 2, surface)
    part["kind"] = Kind.CAPSULE
    return part


def _disc(across: float, thick: float, middle: float, surface: int) -> Array:
    """On its edge, facing out from the wall."""
    part = _drum(across, middle - thick / 2, middle + thick / 2, surface)
    part["y_axis"], part["z_axis"] = (0, 0, -1), (0, 1, 0)
    return part


def _moved(parts: Parts, yaw: float, x: float = 0, y: float = 0) -> Array:
    moved, cos, sin = np.concatenate(parts), math.cos(yaw), math.sin(yaw)
    for name in "center", "x_axis", "y_axis", "z_axis":
        moved[name] = moved[name] @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    moved["center"] += x, y, 0
    return moved


def _legs(wide: float, deep: float, height: float, across: float) -> Parts:
    corners = itertools.product((-wide / 2, wide / 2), (-deep / 2, deep / 2))
    return [_drum(across, 0, height, METAL, *each) for each in corners]


def _table(wide: float, deep: float, top: float = 0.73) -> Parts:
    under = top - 0.03
    return [_box(wide, deep, under, top, WOOD), *_legs(wide - 0.1, deep - 0.1, under, 0.035)]


def _plant(pot: float, across: float, height: float) -> Parts:
    parts = [_drum(0.55 * across, 0, pot, ANY), _drum(0.025, pot, height - 0.3, BLACK)]
    for card in range(7):
        lean, rise = 0.3 * math.sin(2.0 * card), round((height - pot) / (3 + card % 2), 1)
        middle = pot + rise + (height - pot - 2 * rise) * card / 6
        part = _box(across, 2 * rise, middle, middle, Surface.LEAVES)
        part["kind"], part["solid"], cos, sin = Kind.QUAD, False, math.cos(lean), math.sin(lean)
        part["y_axis"], part["z_axis"] = (0, sin, cos), (0, -cos, sin)
        parts.append(_moved([part], 2.4 * card))
    return parts


def _framed(wide: float, low: float, high: float, surface: int, frame: int = METAL) -> Parts:
    inner = _box(wide - 0.06, 0.06, low + 0.03, high - 0.03, surface)
    return [_box(wide, 0.05, low, high, frame), inner]


def _window(low: float, high: float, panes: int) -> Parts:
    bars = (_box(0.05, 0.08, low, high, TRIM, x) for x in np.linspace(-0.75, 0.75, panes + 1))
    rails = (_box(1.6, 0.1, z - 0.03, z + 0.03, TRIM) for z in (low, high))
    return [_box(1.5, 0.05, low, high, finishes.WINDOW), *bars, *rails]


_chair = [_box(0.43, 0.42, 0.43, 0.47, ANY), _box(0.41, 0.03, 0.6, 0.85, ANY, 0, -0.2)]
_chair += *_legs(0.38, 0.38, 0.43, 0.022), _box(0.1, 0.02, 0.45, 0.7, METAL, 0, -0.21)
_castor = [_box(0.3, 0.04, 0.06, 0.09, BLACK, 0.15), _drum(0.05, 0, 0.06, BLACK, 0.28)]
_swivel = [_box(0.47, 0.46, 0.43, 0.51, ANY), _box(0.43, 0.06, 0.53, 1.02, ANY, 0, -0.24)]
_swivel += _drum(0.05, 0.07, 0.43, METAL), *(_moved(_castor, n * math.tau / 5) for n in range(5))
_desk = [*_table(1.4, 0.7), _box(0.4, 0.55, 0.03, 0.6, ANY, 0.4)]
_desk += _box(0.55, 0.03, 0.85, 1.18, BLACK, 0, -0.15), _drum(0.06, 0.73, 0.9, BLACK, 0, -0.19)
_shelves = [_box(0.025, 0.32, 0, 1.85, WOOD, x) for x in (-0.44, 0.44)]
_shelves += (_box(0.88, 0.32, z, z + 0.025, WOOD) for z in np.linspace(0.06, 1.82, 5))
_shelves += (_box(0.8 - z / 4, 0.22, z, z + 0.3, finishes.BOOKS) for z in (0.08, 0.52, 0.96, 1.4))
_cupboard = [_box(0.9, 0.42, 0, 1.9, ANY), _box(0.01, 0.43, 0.08, 1.88, BLACK)]
_drawers = [_box(0.45, 0.5, 0, 1, ANY), *(_box(0.43, 0.51, z, z + 0.01, BLACK) for z in (0.3, 0.6))]
_radiator = [_box(0.9, 0.04, 0.15, 0.72, WHITE), _drum(0.02, 0, 0.2, METAL, 0.48)]
_radiator += (_box(0.04, 0.1, 0.13, 0.75, WHITE, x) for x in np.linspace(-0.45, 0.45, 9))
_sofa = [_box(1.6, 0.7, 0.12, 0.43, ANY), _box(1.6, 0.18, 0.43, 0.8, ANY, 0, -0.26)]
_sofa += *(_box(0.14, 0.72, 0.12, 0.6, ANY, x) for x in (-0.8, 0.8)), *_legs(1.5, 0.6, 0.12, 0.04)
_copier = [_box(0.6, 0.55, 0.03, 1.05, WHITE), _box(0.5, 0.56, 0.75, 0.9, BLACK)]
_pilaster = [_box(0.4, 0.25, 0, 4, Surface.LEFT_WALL), _box(0.42, 0.27, 0, 0.1, finishes.SKIRTING)]
_seats = itertools.product((-0.4, 0.35), (-0.5, 0.55))
_meeting = [
    *_table(1.6, 0.8),
    *(_moved(_chair, math.pi * (y > 0) + x * y, x, y) for x, y in _seats),
]
_cafe = [_drum(0.8, 0.7, 0.73, WOOD), _drum(0.06, 0, 0.7, METAL), _drum(0.45, 0, 0.025, METAL)]
_cafe += _moved(_chair, 1.4, 0.5), _moved(_chair, -1.7, -0.5)
_boxes = [_box(0.55, 0.42, 0, 0.36, ANY), _moved([_box(0.4, 0.3, 0.36, 0.62, WOOD)], 0.3)]
_easel = [_box(0.7, 0.03, 0.8, 1.8, ART), *_legs(0.66, 0.1, 1.7, 0.025)]
_bin = [_box(0.36, 0.32, 0, 0.7, ANY), _box(0.38, 0.34, 0.7, 0.75, BLACK)]
_small = [_plant(0.32, 0.6, 1.5), _plant(0.5, 0.4, 1.1), [_drum(0.3, 0, 0.42, ANY)], _bin, _chair]
_workplace = [_moved(_desk, 0, 0, -0.3), _moved(_swivel, 2.7, -0.2, 0.3)]
_against_walls = [*_small, _shelves, _shelves, _cupboard, _drawers, _radiator, _radiator, _sofa]
_against_walls += _copier, _pilaster, _workplace, _table(1.2, 0.5), _table(1.5, 0.38, 0.44)
_against_walls += [[_moved(_chair, 0, x) for x in (-0.5, 0, 0.5)]]
_free = [*_small, _chair, _swivel, _swivel, _table(1.2, 0.7), _desk, _workplace, _meeting, _meeting]
_free += _cafe, _boxes, _easel, [_drum(0.36, 0, 4, finishes.WALL)]
_hung = [_framed(1.5, 0.9, 1.95, WHITE), _framed(1.2, 1, 1.9, finishes.NOTICES, WOOD)]
_hung += _framed(0.8, 0.9, 2, ART, WHITE), _framed(0.6, 1.3, 1.8, ART), _framed(0.45, 0.5, 1.2, ANY)
_hung += _framed(1.1, 1.2, 1.85, BLACK), [_box(0.15, 0.04, 0.27, 0.35, WHITE)]
_windows = [_window(0.85, 2.15, 2), _window(0.1, 2.15, 2), _window(1, 2.1, 3)]
_lamps = [[_box(*size, -0.04, 0, LAMP)] for size in ((0.6, 0.6), (1.3, 0.12), (0.25, 1))]
_lamps += [[_drum(0.3, -0.05, 0, LAMP)]]
_door = [_box(1, 0.04, 0.01, 2.05, DOOR, 0.5), _box(0.13, 0.12, 1.02, 1.045, METAL, 0.87)]
_doors = [_door, [*_door, _box(0.94, 0.05, 0.03, 0.25, METAL, 0.5)]]  # 1 m wide, from the hinge
_doors += [[*_door, _box(0.2, 0.05, low, 1.8, BLACK, 0.6)] for low in (0.4, 1.3)]
_frame = [_box(0.07, 0.14, 0, 2.05, TRIM, x) for x in (-0.53, 0.53)]
_frame += [_box(1.13, 0.14, 2.04, 2.12, TRIM)]
_stool = [_drum(0.34, 0.43, 0.47, ANY), *_legs(0.2, 0.2, 0.43, 0.025)]
_basket = [_drum(0.3, 0, 0.36, ANY), _drum(0.27, 0.3, 0.363, BLACK)]
_wheel = [_disc(0.6, 0.04, 0.3, BLACK), _disc(0.5, 0.05, 0.3, ANY), _disc(0.08, 0.1, 0.3, METAL)]
_fan = [_disc(0.4, 0.1, 0.7, WHITE), _disc(0.12, 0.14, 0.7, BLACK), _drum(0.04, 0, 0.6, METAL)]
_fan += [_drum(0.32, 0, 0.03, METAL)]
_round = [_stool, _basket, _wheel, _fan, [_ball(0.24, 0, WHITE)], [_ball(0.55, 0, ANY)]]
_mug = [_drum(0.085, 0, 0.1, ANY), _drum(0.07, 0.09, 0.102, BLACK)]
_mug += [_box(0.03, 0.012, 0.025, 0.08, ANY, 0.055)]
_tableware = [_mug, [_drum(0.22, 0, 0.015, WHITE), _drum(0.14, 0.01, 0.017, ANY)]]
_tableware += [_ball(0.08, 0, ANY)], [_ball(0.16, 0, ANY)], [_drum(0.17, 0, 0.05, BLACK)]
_tableware += [[_box(0.15, 0.21, 0, 0.025, ANY)]]

_kinds: tuple[list[Parts], ...] = _against_walls, _free, _hung, _windows, _lamps, _doors, [_frame]
_kinds += _round, _tableware, [_table(1.2, 0.5, 0.65)]
_pieces = [np.concatenate(piece) for pieces in _kinds for piece in pieces]
_ranges = itertools.pairwise(itertools.accumulate(map(len, _kinds), initial=0))
# Each is a range of pieces' numbers.
AGAINST_WALLS, FREE, HUNG, WINDOWS, LAMPS, DOORS, FRAMES, ROUND, TABLEWARE, LOW_TABLES = _ranges
PARTS, FIRST_PART = np.concatenate(_pieces), np.cumsum([0, *map(len, _pieces)])
_arms = (np.abs(PARTS[f"{x}_axis"]) * PARTS["half"][:, i, None] for i, x in enumerate("xyz"))
# How far each piece reaches from its origin, along each axis.
EXTENTS = np.maximum.reduceat(sum(_arms, np.abs(PARTS["center"])), FIRST_PART[:-1]).astype(float)
