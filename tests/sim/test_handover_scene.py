import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from taugym.events import join
from taugym.events.tiles import as_tiles
from taugym.robots import arm
from taugym.robots.eye import EYE
from taugym.sim.event_sensor import EventSensor
from taugym.sim.handover.eye_sensor import EyeSensor
from taugym.sim.handover.gestures import SCRIPT
from taugym.sim.handover.layout import BLADE, MOVING, ROBOT_ARM, ROOT_HEIGHT, Label
from taugym.sim.handover.rig import ROBOT
from taugym.sim.handover.scene import Scene
from taugym.sim.render.frames import render_frames
from taugym.sim.worlds.model import GROUP_SIZE, Kind, Surface, shapes_of
from tests.scenes import FIRST, HANDOVER

ARM = slice(ROBOT_ARM * GROUP_SIZE, (ROBOT_ARM + 1) * GROUP_SIZE)
NO_TRACKER = {"tracker": "ideal", "forecaster": "none", "memory": "none"}  # but a sensor
SPANS = (0.1, 0.8), (-0.6, 0.5), (-0.2, 0.35)  # of the paddle's places


def staged(seed, paddle=(0.6, 0, 0.1), hand=arm.REST, time=0.0):
    scene = Scene(np.zeros(1, SCRIPT), np.zeros(1, ROBOT), 0)
    scene.scripts["origin"], scene.robots["hand"][..., :3] = paddle, hand
    scene.rebuild(FIRST, np.array([seed]))
    scene.pose(0, time)
    return scene


def seen(scene, channel="labels"):
    return render_frames(scene.worlds, scene.viewpoints, FIRST, (304, 240), [channel])[channel][0]


def blade_pixels(scene, without=slice(0)):
    scene.worlds.shapes["surface"][0, without] = Surface.HIDDEN
    return (seen(scene) == Label.BLADE).sum()


def far_end(limb):
    return limb["center"] + limb["z_axis"] * limb["half"][2]


def reachable_places(count):
    places = np.random.default_rng(0).uniform((0.15, -0.34, -0.15), (0.39, 0.1, 0.27), (999, 3))
    far, (x, y, radius) = np.linalg.norm(places - arm.SHOULDER, axis=1), EYE.circles(places).T
    in_view = (abs(x - 152) + radius < 152) & (abs(y - 120) + radius < 120)
    return places[(far > arm.FOLDED) & (far < arm.REACH) & in_view][:count]


def chase(seed, steps, **options):
    """The environment's rig and events after each step, while the hand follows the paddle."""
    env = gym.make(HANDOVER, **NO_TRACKER, **options).unwrapped
    info = env.reset(seed=seed)[1]
    for _ in range(steps):
        info = env.step([*(4 * (info["paddle"] - info["hand"])), 0])[-1]
        yield env.batch.rig, env.events(), info


@given(st.integers(0, 999), st.tuples(*(st.floats(*span) for span in SPANS)))
@example(0, (0.1, -0.6, -0.2))
@example(1, (0.1, 0.5, 0.35))
def test_the_giver_reaches_the_paddle_and_only_the_robot_hides_it(seed, paddle):
    scene = staged(seed, paddle)
    shapes, height = scene.worlds.shapes[0], scene.casts["giver"]["height"][0]
    assert far_end(shapes[10]) == pytest.approx(far_end(shapes[BLADE + 2]), abs=1e-5)
    assert 2 * shapes["half"][9:11, 2] == pytest.approx(0.18 * height, rel=0.02)
    shown = blade_pixels(scene, ARM)
    assert shown == blade_pixels(scene, np.arange(len(shapes)) != BLADE)


def test_at_a_grasp_the_hand_hides_part_of_the_blade():
    scenes = [staged(0, place, place) for place in reachable_places(40)]
    hidden = [1 - blade_pixels(scene) / blade_pixels(scene, ARM) for scene in scenes]
    assert 0.2 < min(hidden) < np.median(hidden) < 0.5
    assert max(hidden) < 0.65


def test_the_drawn_elbow_is_near_the_kinematic_one():
    def gap(place):
        drawn = far_end(staged(0, hand=place).worlds.shapes[0, ARM][0]) - (0, 0, ROOT_HEIGHT)
        return np.linalg.norm(drawn - arm.elbow_at(arm.posture(tuple(place))))

    assert np.median([gap(place) for place in reachable_places(40)]) < 0.03


def test_the_hand_moves_smoothly_within_steps_and_between_them():
    palms = []
    for step, (rig, _, _) in enumerate(chase(0, 12, delay=0)):
        for time in (step + np.arange(25) / 25) * 0.05:
            rig.scene.pose(0, time)
            palms.append(rig.scene.worlds.shapes[0, ARM]["center"][:14].copy())
    assert np.linalg.norm(palms[-1] - palms[0], axis=1).max() > 0.1
    assert np.abs(np.diff(palms, 2, axis=0)).max() < 3e-4


def test_rooms_differ_and_show_walkers_and_round_things():
    walkers = movers = alike = 0
    for seed in range(20):
        labels = np.array([seen(staged(seed, time=time)) for time in (0.0, 1.0, 2.0, 3.0)])
        walkers += (labels >= Label.WALKER).sum() - (labels == 255).sum() > 1000
        movers += (labels == Label.DISTRACTOR).sum(axis=(1, 2)).max() > 150
        fixed = shapes_of((scene := staged(seed)).worlds, 0)[MOVING:]
        fixed["label"] = (fixed["kind"] >= Kind.CYLINDER) & (fixed["half"][:, 0] > 0.04)
        scene.worlds.shapes["label"][0, :MOVING] = 0
        alike += (seen(scene) == 1).sum() > 1000
    assert walkers >= 18
    assert movers >= 12
    assert alike >= 18
    first, again, other = (seen(staged(seed), "image") for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).mean() > 0.9


def test_the_ideal_tracker_builds_no_room_until_it_is_drawn():
    env = gym.make(HANDOVER, tracker="ideal", forecaster="none", render_mode="rgb_array").unwrapped
    env.reset(seed=0)
    env.step(np.zeros(4))
    assert "worlds" not in vars(env.batch.rig.scene)
    env.render()
    assert env.batch.rig.scene.worlds.settings["shape_count"][0] > MOVING


def test_each_episode_has_a_sensor_of_its_own():
    def threshold(seed, **options):
        return next(chase(seed, 1, **options))[0].event_sensor.cameras[0].model.pos_thres

    assert threshold(0) == threshold(0) != threshold(1)
    assert threshold(0, randomize_sensor=False) == 0.2


def test_neither_saving_nor_drawing_changes_the_events():
    env = gym.make(HANDOVER, **NO_TRACKER, render_mode="rgb_array").unwrapped
    env.reset(seed=1)
    env.step([0, 1, 1, 0])
    state, runs = pickle.loads(pickle.dumps(env.get_state())), []
    for drawn in (False, True):
        env.set_state(state)
        for _ in range(5):
            env.step([0, 1, 1, 0])
            if drawn:
                env.render()
        runs.append(env.events())
        env.reset(seed=2)
    assert np.array_equal(*runs)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("motion", ["varied", "passing"])
def test_redrawn_tiles_make_up_the_whole_frame(seed, motion):
    wrong = 0
    for rig, _, _ in chase(seed, 50, motion=motion):
        whole = as_tiles(seen(rig.scene, "grey")[..., 0]).astype(int)
        wrong += (abs(whole - rig.event_sensor.tiles[0]) > 1).sum()
    assert wrong < 20  # where three outlines meet, the order of the shapes can count


@pytest.mark.parametrize(
    ("pixel", "most_moved"),
    [({}, 0.04), ({"cutoff_hz": 30, "refractory_period_s": 1e-3, "black_level": 10}, 0.15)],
)
def test_events_by_the_tile_are_those_of_whole_frames(pixel, most_moved, monkeypatch):
    def cells():
        """Counts by step, polarity and 8×8 pixels; and the events on the paddle."""
        counts, on_paddle = [], []
        for _, events, info in chase(3, 30, preset="clean", pixel=pixel, randomize_sensor=False):
            (x, y, radius), cell = info["target_px"], events["y"] // 8 * 38 + events["x"] // 8
            counts.append(np.bincount(2 * cell + events["p"], minlength=2280))
            on_paddle.append(events[np.hypot(events["x"] - x, events["y"] - y) < radius + 1])
        return np.array(counts), join(on_paddle)

    tiled, tiled_paddle = cells()
    monkeypatch.setattr(EyeSensor, "_watch", EventSensor._watch)
    whole, whole_paddle = cells()
    assert tiled.sum() == pytest.approx(whole.sum(), rel=0.04)
    assert abs(tiled - whole).sum() < most_moved * whole.sum()
    assert len(tiled_paddle) == pytest.approx(len(whole_paddle), rel=0.02)
    within_steps = (np.mean(events["t"] % 50_000) for events in (tiled_paddle, whole_paddle))
    assert abs(np.subtract(*within_steps)) < 500


@pytest.mark.parametrize("rate", [5, 80])
def test_still_tiles_are_as_noisy_as_in_whole_frames(rate, monkeypatch):
    def count():
        noisy = {"shot_noise_rate_hz": rate, "hot_pixel_fraction": 1e-3, "latency_s": 2e-3}
        events = join(events for _, events, _ in chase(0, 4, pixel=noisy))
        assert (np.diff(events["t"]) >= 0).all()
        return (events["y"] > 160).sum()

    tiled = count()
    monkeypatch.setattr(EyeSensor, "_watch", EventSensor._watch)
    assert tiled == pytest.approx(count(), rel=0.05)
