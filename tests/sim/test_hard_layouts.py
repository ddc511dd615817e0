"""`doorways`, `dead_ends`, `rush` and `headland`: what they promise, and that they never change."""

import hashlib

import cv2
import gymnasium as gym
import numpy as np
import pytest
import shapely
from scipy.sparse import csgraph, diags_array

import taugym
from taugym.envs.corridor import Corridor
from taugym.envs.vineyard import Vineyard
from taugym.robots.wheeled import JACKAL
from taugym.sim.worlds.model import shapes_of
from tests.scenes import CORRIDOR

CELL = 0.05


def started(layout, seeds, **options):
    batch = (Vineyard if layout == "headland" else Corridor)(
        len(seeds), layout=layout, perception="none", threads=1, **options
    )
    batch.reset(batch.everyone, np.array(seeds))
    return batch


def can_be_driven(layout, seed, copies):
    """A search in space and time, by the simulator's own contacts and the task's own success.

    Copies of the episode steer at random. One that fails or lags is replaced by one that leads.
    """
    batch, rng = started(layout, [seed] * copies, control="turn"), np.random.default_rng(0)
    rig, ids = batch.rig, batch.everyone
    state = [rig.bodies, batch._terms._previous]
    state += [rig.people, rig.worlds.shapes, rig.worlds.groups] if layout == "rush" else []
    while True:
        actions = rng.choice([-1, -0.4, 0, 0.4, 1], (copies, 1))
        for _ in range(5):
            batch.act(ids, actions)
            outcomes = batch.observe(ids)[1]
        alive = ~(outcomes["terminated"] | outcomes["truncated"])
        if outcomes["is_success"].any() or not alive.any():
            return outcomes["is_success"].any()
        along, poses = rig.bodies["along"], np.round(outcomes["pose"] * 5)
        kept = np.flatnonzero(alive & (along > along[alive].max() - 2))
        kept = kept[np.unique(poses[kept], axis=0, return_index=True)[1]]
        chosen = rng.choice(kept, copies)
        for array in state:
            array[:] = array[chosen]


@pytest.mark.parametrize(
    ("layout", "copies", "seeds"), [("doorways", 2000, 1), ("rush", 24, 5), ("headland", 200, 1)]
)
def test_courses_can_be_driven_without_even_slowing_down(layout, copies, seeds):
    assert all(can_be_driven(layout, seed, copies) for seed in range(seeds))


@pytest.mark.parametrize("layout", ["doorways", "dead_ends", "headland"])
def test_the_circle_round_the_robot_gets_from_every_start_to_its_goal(layout):
    batch = started(layout, range(100))
    for index, start in enumerate(batch.rig.worlds.settings["start"]):
        view = batch.plan_view(index)
        outlines = shapely.convex_hull(shapely.multipoints(view.obstacles))
        outlines = outlines[shapely.dwithin(outlines, shapely.LineString(view.route), 4)]
        solid = shapely.union_all(shapely.buffer(outlines, JACKAL.reach + 0.01, quad_segs=4))
        near_route = shapely.LineString(view.route).buffer(2.5 if layout == "doorways" else 1)
        ends = shapely.MultiPoint([start[:2], view.route[-1]])
        assert shapely.contains(shapely.get_parts(near_route - solid), ends).any()


def walking_distances(batch, index, radius):
    """Metres from the route to each place that a disc can reach, and from the start to the goal."""
    view = batch.plan_view(index)
    low = view.obstacles.min(axis=(0, 1))
    solid = np.zeros(((view.obstacles.max(axis=(0, 1)) - low) / CELL + 2).astype(int)[::-1], "u1")
    for outline in view.obstacles:
        cv2.fillPoly(solid, [np.rint((outline - low) / CELL).astype(np.int32)], 1)
    free = (CELL * cv2.distanceTransform(1 - solid, cv2.DIST_L2, 0) > radius).ravel()
    steps = np.array([1, 1j, 1 + 1j, -1 + 1j])
    shifts = (steps.real + steps.imag * solid.shape[1]).astype(int)
    links = [(free[:-n] & free[n:]) * CELL * abs(s) for n, s in zip(shifts, steps, strict=True)]
    graph = diags_array(links, offsets=shifts).tocsr()
    graph.eliminate_zeros()
    route = np.concatenate(np.linspace(view.route[:-1], view.route[1:], 200, axis=1))
    cells = np.rint((route - low) / CELL).astype(int) @ [1, solid.shape[1]]
    from_start, from_route = (
        csgraph.dijkstra(graph, False, sources, min_only=True) for sources in (cells[:1], cells)
    )
    return from_route[np.isfinite(from_start)], from_start[cells[-1]]


@pytest.mark.parametrize("layout", ["dead_ends", "headland"])
def test_even_a_tiny_robot_finds_no_shortcut(layout):
    batch = started(layout, range(6))
    for index, setting in enumerate(batch.rig.worlds.settings):
        assert setting["length"] >= 20
        assert walking_distances(batch, index, 0.06)[1] > 0.6 * setting["length"]


def test_a_tight_turn_round_the_end_of_the_row_counts():
    """In a narrow vineyard, the goal may be beside the start, which makes it no round trip."""
    batch = started("headland", range(20), control="turn+speed", width=1.8)
    rig, ids, reached = batch.rig, batch.everyone, np.zeros(20, bool)
    routes = np.array([batch.plan_view(index).route @ [1, 1j] for index in ids])
    routes[:, 1:3] -= 1.0  # half a metre from the last post
    legs = np.ones(20, int)
    for _ in range(900):
        reached |= batch.observe(ids)[1]["is_success"]
        ahead = routes[ids, legs] - rig.bodies["x"] - 1j * rig.bodies["y"]
        bearing = np.angle(ahead * np.exp(-1j * rig.bodies["heading"]))
        legs = np.minimum(legs + (abs(ahead) < 0.08), 3)
        batch.act(ids, np.stack([3 * bearing, abs(bearing) < 0.1], axis=1))
    assert reached.all()


def test_branches_are_up_to_four_metres_deep():
    batch = started("dead_ends", range(6))
    for index, width in enumerate(batch.rig.worlds.settings["width"]):
        assert 2.5 < walking_distances(batch, index, 0.34)[0].max() - width / 2 < 4.05


def test_each_cross_wall_has_one_opening_off_the_centre_line():
    batch = started("doorways", range(30))
    for index, width in enumerate(batch.rig.worlds.settings["width"]):
        low, high = (f(batch.plan_view(index).obstacles, axis=1) for f in (np.min, np.max))
        across = (low[:, 0] > 0) & (high[:, 0] - low[:, 0] < 0.45)
        left, right = (
            across & (high[:, 1] > width / 2 - 0.01),
            across & (low[:, 1] < 0.01 - width / 2),
        )
        assert left.sum() == right.sum() >= 5
        assert low[left, 1] - high[right, 1] == pytest.approx(0.8, abs=0.1001)
        assert (low[left, 1] * high[right, 1] > 0).all()


def test_twenty_people_flow_both_ways_and_touch_nobody_not_even_a_robot_that_stands():
    batch = started("rush", range(8), control="turn+speed")
    rig, ids, places = batch.rig, batch.everyone, []
    assert rig.worlds.settings[["people", "width"]].tolist() == [(20, 4)] * 8
    for step in range(900):  # it drives into the throng, and stops there
        batch.act(ids, np.tile([0, step < 20], (8, 1)))
        assert not batch.observe(ids)[1]["collision"].any()
        places.append(rig.people["x"] + 1j * rig.people["y"])
    places = np.array(places)
    assert (np.abs(places[..., None] - places[..., None, :]) + np.eye(20)).min() > 0.649
    assert np.abs(places.imag).max() < 1.7
    onward = np.diff(places.real, axis=0) / 0.05
    assert (onward > 0.5).mean() > 0.3 < (onward < -0.5).mean()
    assert np.abs(onward).mean(axis=0).min() > 0.4  # nobody gets stuck


def test_nobody_walks_into_a_robot_that_had_no_second_to_get_away():
    """It creeps in circles, so that a contact is the person's doing."""
    batch, hits = started("rush", range(30), speed=0.16), 0
    rig, ids = batch.rig, batch.everyone
    for _ in range(400):
        before = rig.bodies["clearance"][ids]
        batch.act(ids, np.full((len(ids), 1), 0.1))
        hit = batch.observe(ids)[1]["collision"]
        for index in ids[hit & (before > 0.02)]:  # further than the robot itself moves
            people, body, hits = rig.people[index], rig.bodies[index], hits + 1
            nearest = np.hypot(people["x"] - body["x"], people["y"] - body["y"]).argmin()
            assert people["in_view"][nearest] >= 1
        ids = ids[~hit]
    assert hits > 2


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("doorways", "fc39a1219e10"),
        ("dead_ends", "91d3fe83172b"),
        ("rush", "cbb849585dc5"),
        ("headland", "b0a5804e0924"),
    ],
)
def test_the_hard_layouts_never_change(layout, expected):
    batch, digest = started(layout, range(3), control="turn"), hashlib.sha256()
    for _ in range(40):
        batch.act(batch.everyone, np.zeros((3, 1)))
        batch.observe(batch.everyone)
    for index, setting in enumerate(batch.rig.worlds.settings):
        shapes, route = shapes_of(batch.rig.worlds, index), batch.plan_view(index).route
        rules = [setting[name] for name in ("length", "goal_radius", "search_time")]
        for numbers in shapes["center"], shapes["half"], route, setting["start"], rules:
            digest.update((np.array(numbers, "<f8").round(1) + 0.0).tobytes())
    assert digest.hexdigest()[:12] == expected


def test_layouts_with_kernels_of_their_own_mix():
    names = ["office", "dead_ends", "rush", "crowd", "doorways"]
    batches = [started(each, range(24), control="turn") for each in (names, *names)]
    for batch in batches:
        for _ in range(3):
            batch.act(batch.everyone, np.zeros((24, 1)))
    mixed, *alone = (batch.rig.worlds for batch in batches)
    alone = {worlds.settings["layout"][0]: worlds for worlds in alone}
    assert set(mixed.settings["layout"]) == set(alone)
    for index, number in enumerate(mixed.settings["layout"]):
        assert np.array_equal(shapes_of(mixed, index), shapes_of(alone[number], index))


def test_a_layout_of_the_other_environment_is_named_as_such():
    with pytest.raises(ValueError, match="'headland' here; it is one of TTTVineyard-v0"):
        gym.make(CORRIDOR, layout="headland")


def test_dead_ends_brings_speed_control_unless_told_otherwise():
    assert "goal" in gym.make(CORRIDOR, layout="dead_ends").reset(seed=0)[0]
    assert gym.make(CORRIDOR, layout="dead_ends", control="turn").action_space.shape == (1,)
    assert Corridor.policies_for({"layout": "dead_ends"}) == Corridor.policies_for(
        {"control": "turn+speed"}
    )
    with pytest.raises(ValueError, match="too narrow"):  # it could not turn round
        gym.make(CORRIDOR, layout="dead_ends", robot=taugym.Robot(1.2, 0.4, 0.4))
