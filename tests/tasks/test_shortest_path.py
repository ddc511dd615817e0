import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from taugym.tasks.shortest_path import Target, shortest_path

BODY = 0.2


def box(x, y, length, width, angle=0.0):
    return [x, y, math.cos(angle), math.sin(angle), length / 2, width / 2, 0.0]


def length(shapes, start, target):
    return shortest_path(np.reshape(shapes, (-1, 7)).astype(float), BODY, start, target)[0]


@pytest.mark.parametrize(
    ("target", "expected"),
    [(Target(3 + 4j), 5), (Target(3 + 4j, radius=1.0), 4), (Target(3 + 4j, 2j), math.hypot(3, 2))],
)
def test_in_the_open_it_is_a_straight_line(target, expected):
    assert length([], 0j, target) == pytest.approx(expected, abs=2e-3)


@given(radius=st.floats(0.05, 2), before=st.floats(2.5, 9), after=st.floats(2.5, 9))
def test_round_a_post_it_is_two_tangents_and_an_arc(radius, before, after):
    reach = radius + BODY
    arc = math.pi - math.acos(reach / before) - math.acos(reach / after)
    exact = math.sqrt(before**2 - reach**2) + math.sqrt(after**2 - reach**2) + reach * arc
    found = length([[0, 0, 1, 0, 0, 0, radius]], complex(-before), Target(complex(after)))
    assert exact - 1e-6 <= found <= 1.02 * exact


def test_a_door_counts_only_if_the_robot_fits():
    def through(door):
        sides = [box(0, side * (5 + door / 2), 0.1, 10) for side in (1, -1)]
        return length(sides, -2 + 0j, Target(2 + 0j))

    assert through(2 * BODY + 0.01) == pytest.approx(4)
    assert through(2 * BODY - 0.01) > 20


def test_there_is_none_out_of_a_closed_room():
    walls = [box(x, 0, 0.1, 4) for x in (-2, 2)] + [box(0, y, 4, 0.1) for y in (-2, 2)]
    assert math.isnan(length(walls, 0j, Target(5 + 0j)))


@pytest.mark.parametrize("seed", range(8))
def test_among_boxes_it_matches_a_visibility_graph_by_shapely(seed):
    drawn = np.random.default_rng(seed).uniform((2, -2, 0.1, 0.1, 0), (8, 2, 2, 1, 3), (9, 5))
    outlines = [
        shapely.affinity.rotate(
            shapely.box(x - a / 2, y - b / 2, x + a / 2, y + b / 2), angle, use_radians=True
        )
        for x, y, a, b, angle in drawn
    ]
    solid = shapely.union_all(outlines).buffer(BODY, quad_segs=4)
    points = np.vstack([[0, 0], [10, 0], shapely.get_coordinates(solid)])
    pairs = np.stack(np.broadcast_arrays(points[:, None], points[None]), axis=2)
    shapely.prepare(inside := solid.buffer(-1e-6))
    legs = shapely.linestrings(pairs)
    exact = dijkstra(shapely.length(legs) * ~shapely.intersects(inside, legs), indices=0)[1]
    found = length([box(*each) for each in drawn], 0j, Target(10 + 0j))
    assert found == pytest.approx(exact, rel=0.005)
