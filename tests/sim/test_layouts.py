import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taugym
from taugym.core.errors import UsageError
from taugym.envs.corridor import Corridor, CorridorOptions
from taugym.envs.vineyard import Vineyard
from taugym.sim.worlds.families import CORRIDORS, VINEYARDS
from taugym.sim.worlds.model import shapes_of
from tests.scenes import CORRIDOR, VINEYARD
from tests.sim.test_own_worlds import episode, hall, posts
from tests.sim.test_worlds import gaps

EVERY = [(Corridor, name) for name in CORRIDORS.layouts] + [
    (Vineyard, "mixed"),
    (Vineyard, "headland"),
]


def generated(batch_type, count, **options):
    batch = batch_type(count, **options)
    batch.reset(batch.everyone, batch.everyone)
    return batch.rig


@pytest.fixture(autouse=True)
def _forget_registered_layouts(monkeypatch):
    for registry in CORRIDORS.registry, VINEYARDS.registry:
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))


@pytest.mark.parametrize(
    ("batch_type", "layout", "expected"),
    [
        (Corridor, "mixed", 6444.84),
        (Corridor, "single_wall", 1980.01),
        (Corridor, "crowd", 135887.05),
        (Corridor, "field", 166766.27),
        (Vineyard, "mixed", 576985.95),
    ],
)
def test_seeds_give_the_worlds_that_stored_results_ran_in(batch_type, layout, expected):
    worlds = generated(batch_type, 40, layout=layout).worlds
    parts = worlds.settings["start"], worlds.shapes["center"], worlds.shapes["half"]
    total = sum(np.abs(each).sum(dtype=float) for each in (*parts, worlds.materials["color"]))
    assert total == pytest.approx(expected, abs=0.02)


def test_width_is_the_distance_between_the_walls():
    env = gym.make(CORRIDOR, layout="straight", width=1.3)
    assert env.reset(options={"pose": [2, 0, 0]})[1]["clearance"] == pytest.approx(0.65 - 0.215)


@pytest.mark.parametrize(("batch_type", "layout"), [e for e in EVERY if e[1] != "dead_ends"])
def test_width_shifts_no_other_draw(batch_type, layout):
    widths = (2.2, 3) if layout == "office" else None, (4, 5)  # a narrower office shrinks the start
    usual, wide = (generated(batch_type, 40, layout=layout, width=each).worlds for each in widths)
    assert 4 <= wide.settings["width"].min() < 4.3 < 4.7 < wide.settings["width"].max() <= 5
    assert np.array_equal(usual.settings["start"][:, 2], wide.settings["start"][:, 2])
    assert np.array_equal(usual.materials["color"], wide.materials["color"])
    assert layout in ("U", "headland") or np.array_equal(
        usual.settings["length"], wide.settings["length"]
    )


@settings(max_examples=150)
@given(
    course=st.sampled_from(EVERY),
    size=st.tuples(st.floats(0.05, 2), st.floats(0.05, 1), st.floats(0.05, 2)),
    spare=st.floats(0.001, 1.5),
)
def test_a_course_is_refused_or_every_start_is_free(course, size, spare):
    options = {"layout": course[1], "robot": taugym.Robot(*size), "width": size[1] + spare}
    try:
        batch = course[0](20, **options)
    except UsageError:
        return
    batch.reset(batch.everyone, batch.everyone)
    assert batch.rig.bodies["clearance"].min() > 0


@pytest.mark.parametrize("layout", ["zigzag", "clutter"])
@pytest.mark.parametrize("width", [0.8, 1.2, 1.6, 6])
def test_obstacles_leave_the_declared_gap(layout, width):
    rig = generated(Corridor, 10, layout=layout, width=width)
    gap = CORRIDORS.layouts[layout].gap(width, rig.config.robot)
    for index in range(10):
        shapes = shapes_of(rig.worlds, index)
        shapes = shapes[shapes["solid"]]
        assert len(shapes) > 5
        assert (np.abs(shapes["center"][3:, 1]) < width / 2).all()
        points = shapes["center"][3:, :1] + 1j * np.linspace(-width / 2, width / 2, 300)
        widest = 2 * gaps(shapes, points.ravel()).reshape(points.shape).max(axis=1)
        assert widest.min() > 0.99 * gap - width / 300


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (CORRIDOR, {"width": 0.4}, r"too narrow for jackal, which is 0.43 m wide.* gap is 0.4 m"),
        (CORRIDOR, {"width": (0.7, 3)}, r"'zigzag'.* gap is 0.385 m"),
        (CORRIDOR, {"robot": taugym.Robot(1, 1, 1)}, r"'clutter'.* 1 m wide.* gap is 0.9 m"),
        (VINEYARD, {"width": 0.55}, "gap is 0.39 m"),
        (CORRIDOR, {"layout": "field", "width": 1}, "at least 1.2 m, not 1"),
        (CORRIDOR, {"layout": "L", "width": (2, 9)}, "at most 6 m, not 9"),
        (CORRIDOR, {"width": 2, "world": hall()}, "world or width"),
        (CORRIDOR, {"width": 2, "layout": posts}, "width needs a built-in layout"),
        (CORRIDOR, {"layout": hall()}, "a name or a function"),
        *((CORRIDOR, {"width": bad}, "width: must") for bad in (0, (3, 2), "wide", np.nan, True)),
    ],
)
def test_a_course_that_cannot_be_built_is_refused_when_made(env_id, options, message):
    with pytest.raises(UsageError, match=message):
        gym.make(env_id, **options)


def test_a_registered_layout_is_its_function_and_mixes_with_built_in_ones():
    taugym.register("layout", "posts", posts)
    assert np.array_equal(episode(3, layout="posts"), episode(3, world=posts))
    alone = [generated(Corridor, 40, layout=name).worlds for name in ("posts", "crowd")]
    mixed = generated(Corridor, 40, layout=["posts", "crowd"]).worlds
    crowded = mixed.settings["people"] > 0
    assert 10 < crowded.sum() < 30
    for index, which in enumerate(crowded.astype(int)):
        assert np.array_equal(shapes_of(mixed, index), shapes_of(alone[which], index))
    assert "posts" not in CorridorOptions.layouts_left_open({})


def test_a_name_that_either_family_has_is_not_registered():
    with pytest.raises(UsageError, match="cannot name"):
        taugym.register("layout", "gaps", posts)
    assert "gaps" not in CORRIDORS.registry


@pytest.mark.parametrize("options", [{"layout": "U"}, {"layout": ["L", posts]}])
def test_a_copy_draws_the_same_worlds(options):
    env = gym.make(CORRIDOR, **options)
    expected = env.reset(seed=5)[0]["ttt"]
    for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
        assert np.array_equal(twin.reset(seed=5)[0]["ttt"], expected)
