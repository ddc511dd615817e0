import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taugym
from taugym.core.errors import UsageError
from taugym.envs.handover import HandoverEnv
from taugym.robots import arm
from taugym.robots.eye import EYE
from taugym.sim.bullet.icub import BulletArms
from taugym.sim.handover.gestures import Phase
from taugym.sim.handover.motions import motion_of
from taugym.sim.handover.rig import HandoverRig, Ranges
from taugym.sim.render.frames import render_frames
from tests.scenes import FIRST, HANDOVER, drive

IDEAL = {"tracker": "ideal", "forecaster": "none"}


def rig_of(count, first_seed=0, motion="varied"):
    rig = HandoverRig(count, motion_of([motion]), 0, Ranges())
    rig.reset(np.arange(count), first_seed + np.arange(count))
    return rig


def stages(script, phase):
    """(start, end) of each stage of a phase."""
    own = script["stages"][: script["stage_count"]]
    spans = np.c_[own["start"], np.r_[own["start"][1:], script["end"]]]
    return spans[own["phase"] == phase]


def test_offers_are_as_varied_and_as_quick_as_stated():
    rig, ids = rig_of(200), np.arange(200)
    approaches, holds = (
        np.array([stages(s, p)[0] for s in rig.scripts]) for p in (Phase.APPROACH, Phase.HOLD)
    )
    feints = sum(len(stages(script, Phase.FEINT)) for script in rig.scripts)
    times = np.linspace(*approaches.T, 600, axis=1).copy()
    places = rig.paddles(ids, times)
    peaks = (np.linalg.norm(np.diff(places, axis=1), axis=2) / np.diff(times)).max(axis=1)
    assert 0.3 <= peaks.min() < 0.4 < 0.9 < peaks.max() <= 1
    assert 0.3 <= np.diff(holds).min() < np.diff(holds).max() <= 0.8
    assert feints / (feints + 200) >= 0.25
    assert (np.ptp(places[:, -1], axis=0) >= (0.25, 0.3, 0.25)).all()
    for end in places[:, -1]:
        assert arm.hand_at(arm.posture(tuple(end))) == pytest.approx(end, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_true_circle_is_where_the_paddle_is_drawn(seed):
    scene, time = (rig := rig_of(1, seed)).scene, 1.0 + seed / 2
    scene.pose(0, time)
    labels = render_frames(scene.worlds, scene.viewpoints, FIRST, (304, 240), ["labels"])["labels"][
        0
    ]
    rows, columns = np.nonzero(labels == 2)
    x, y, radius = EYE.circles(rig.paddles(FIRST, np.array([[time]])))[0, 0]
    assert (columns.mean(), rows.mean()) == pytest.approx((x, y), abs=1)
    assert np.sqrt(len(rows) / np.pi) == pytest.approx(radius, rel=0.07)
    assert (labels == 1).mean() > 0.03  # the person, who makes the clutter


@given(st.tuples(st.floats(0.25, 0.8), st.floats(-0.4, 0.4), st.floats(-0.3, 0.3)))
def test_a_circle_gives_its_place_back(place):
    assert EYE.places(EYE.circles(np.array(place))) == pytest.approx(place)


def test_the_arms_kinematics_are_those_of_the_icub_model():
    real = BulletArms(1, 0.005, 1)
    for angles in np.random.default_rng(0).uniform(arm.LOWEST, arm.HIGHEST, (50, arm.COUNT)):
        real.set(0, angles)
        assert arm.hand_at(angles) == pytest.approx(real.hand(0), abs=1e-4)


@pytest.mark.parametrize("delay", [0, 0.1, 0.27])
def test_the_hand_starts_late_and_keeps_its_limits(delay):
    env = gym.make(HANDOVER, delay=delay, motion="periodic", **IDEAL)
    env.reset(seed=0)
    hands = [env.step([0, 0, 1, 0])[0]["hand"] for _ in range(8)]
    expected = np.clip(3 * (0.05 * np.arange(1, 9) - delay), 0, 0.5)
    assert np.array(hands)[:3, 5] == pytest.approx(expected[:3], abs=1e-4)
    for way in np.random.default_rng(0).uniform(-9, 9, (12, 3)).repeat(15, axis=0):
        hands.append(env.unwrapped.step([*way, 0])[0]["hand"])
    places, velocities = np.hsplit(np.array(hands), 2)
    assert np.linalg.norm(velocities, axis=1).max() == pytest.approx(0.5, abs=0.005)
    assert np.linalg.norm(np.diff(velocities, axis=0), axis=1).max() <= 3 * 0.05 + 1e-5
    assert np.linalg.norm(places - arm.SHOULDER, axis=1).max() == pytest.approx(
        arm.REACH, abs=0.015
    )


def test_the_bullet_arm_follows_the_kinematic_hand_and_prints_nothing(capfd):
    ends = []
    for physics in "kinematic", "bullet":
        env = gym.make(HANDOVER, physics=physics, **IDEAL)
        env.reset(seed=0)
        ends.append([env.step([0.3, 0.2, 0.6, 0])[0]["hand"] for _ in range(12)][-1])
    assert ends[1][:3] == pytest.approx(ends[0][:3], abs=0.01)
    assert np.linalg.norm(ends[1][:3] - arm.REST) > 0.12
    assert capfd.readouterr().out == ""


def test_jointed_arms_move_as_those_in_pybullet_do():
    ways = np.random.default_rng(0).uniform(-1, 1, (4, 16, 4)) * [1, 1, 1, 0]
    places = {}
    for physics in "kinematic", "joints", "bullet":
        envs = gym.make_vec(HANDOVER, 16, physics=physics, **IDEAL)
        envs.reset(seed=0)
        places[physics] = np.array([envs.step(way)[0]["hand"][:, :3] for way in ways.repeat(6, 0)])
    apart = {name: np.linalg.norm(each - places["bullet"], axis=2) for name, each in places.items()}
    assert np.percentile(apart["joints"], 90) < 0.0005 < np.median(apart["kinematic"])


def staged(phase, share, offset, slip, grasp):
    """An environment and its step, with the hand put beside the paddle during a phase."""
    env = gym.make(HANDOVER, delay=0, **IDEAL).unwrapped
    seed = next(
        s for s, script in enumerate(rig_of(20).scripts) if len(stages(script, Phase.FEINT))
    )
    env.reset(seed=seed)
    rig = env.batch.rig
    start, end = stages(rig.scripts[0], phase)[0]
    rig.robots["steps"] = int((start + share * (end - start)) / 0.05)

    class Placed:
        def reset(self, index, hand_speed):
            rig.limbs = None

        def follow(self, index, hand):
            times = 0.05 * (rig.robots["steps"][0] - 1) + 0.005 * np.arange(11)
            places = rig.paddles(FIRST, times[None])[0]
            hand[:] = np.c_[places[1:] + offset, np.diff(places, axis=0) / 0.005 + slip]

    rig.limbs = Placed()
    return env, env.step([0, 0, 0, grasp])


def endings(info):
    return [key for key in ("is_success", "false_grasp", "collision", "missed") if info[key]]


def reward_terms(info):
    return {key[7:]: value for key, value in info.items() if key.startswith("reward_")}


@pytest.mark.parametrize(
    ("phase", "offset", "slip", "grasp", "ending"),
    [
        (Phase.HOLD, 0.045, 0.2, 1, ["is_success"]),
        (Phase.APPROACH, 0.0, 0.0, 1, ["is_success"]),
        (Phase.HOLD, 0.045, 0.2, 0.4, []),
        (Phase.HOLD, 0.055, 0.0, 1, ["false_grasp"]),
        (Phase.HOLD, 0.0, 0.3, 1, ["false_grasp"]),
        (Phase.FEINT, 0.0, 0.0, 1, ["false_grasp"]),
        (Phase.WITHDRAWAL, 0.0, 0.0, 1, ["false_grasp"]),
        (Phase.HOLD, -0.04, 0.6, 0, ["collision"]),
        (Phase.HOLD, 0.04, 0.6, 0, []),
    ],
)
def test_what_counts_as_a_grasp(phase, offset, slip, grasp, ending):
    _, (_, _, terminated, _, info) = staged(phase, 0.5, (offset, 0, 0), (slip, 0, 0), grasp)
    assert (endings(info), terminated) == (ending, bool(ending))


@pytest.mark.parametrize(
    ("phase", "offset", "slip", "grasp", "closeness", "outcome"),
    [
        (Phase.HOLD, 0.0, 0.0, 0, 1, 0),
        (Phase.HOLD, 0.2, 0.3, 0, 1 / 5, 0),
        (Phase.APPROACH, 0.1, 0.0, 0, 1 / 2, 0),
        (Phase.FEINT, 0.1, 0.0, 0, 0, 0),
        (Phase.HOLD, 0.025, 0.1, 1, 16 / 17, 10),
        (Phase.HOLD, 0.1, 0.0, 1, 1 / 2, 2 / 2),
        (Phase.HOLD, 0.2, 0.5, 1, 1 / 5, 2 / 5 / 5),
        (Phase.WITHDRAWAL, 0.1, 0.0, 1, 0, 0),
        (Phase.HOLD, -0.025, 0.6, 0, 16 / 17, -2),
    ],
)
def test_each_reward_term_has_its_stated_value(phase, offset, slip, grasp, closeness, outcome):
    _, (seen, reward, *_, info) = staged(phase, 0.5, (offset, 0, 0), (slip, 0, 0), grasp)
    effort = -0.4 * np.square(seen["hand"][3:]).sum()
    expected = {"closeness": 0.05 * closeness, "effort": 0.05 * effort, "outcome": outcome}
    assert reward_terms(info) == pytest.approx(expected, rel=0.01, abs=1e-9)
    assert reward == pytest.approx(sum(reward_terms(info).values()))


def test_effort_grows_with_the_square_of_the_speed():
    env = gym.make(HANDOVER, delay=0, **IDEAL)
    assert not any(reward_terms(env.reset(seed=0)[1]).values())
    efforts = [env.step([0, 0, 0.6, 0])[4]["reward_effort"] for _ in range(3)]
    assert efforts == pytest.approx(-0.4 * 0.05 * np.square([0.15, 0.3, 0.3]))  # at 3 m/s²


def assert_stays_ended(env, last):
    for grasp in 1, 0, 1:
        _, reward, *flags, info = env.step([0, 0, 1, grasp])
        assert (reward, *reward_terms(info).values()) == (0, 0, 0, 0)
        assert (flags, endings(info)) == ([*last[2:4]], endings(last[4]))
        assert info["time_to_grasp"] == last[4]["time_to_grasp"]
    assert not endings(env.reset(seed=0)[1])
    assert not any(env.step([0, 0, 0, 0])[2:4])


@pytest.mark.parametrize(
    ("phase", "share", "offset", "slip", "grasp", "ending"),
    [
        (Phase.HOLD, 0.1, 0.0, 0.0, 1, "is_success"),
        (Phase.HOLD, 0.1, 0.1, 0.0, 1, "false_grasp"),
        (Phase.HOLD, 0.1, -0.04, 0.6, 0, "collision"),
        (Phase.WITHDRAWAL, 1.0, 0.2, 0.0, 0, "missed"),
    ],
)
def test_steps_after_the_end_pay_nothing(phase, share, offset, slip, grasp, ending):
    env, last = staged(phase, share, (offset, 0, 0), (slip, 0, 0), grasp)
    assert endings(last[4]) == [ending]
    assert_stays_ended(env, last)


def test_steps_after_a_truncation_pay_nothing():
    env = HandoverEnv(max_episode_steps=2, delay=0, **IDEAL)
    env.reset(seed=0)
    last = [env.step([0, 0, 1, 0]) for _ in range(2)][-1]
    assert last[2:4] == (False, True)
    assert_stays_ended(env, last)


@pytest.mark.parametrize(
    ("policy", "least", "most"),
    [
        ("intercept", 0.85, 1),
        ("ppo", 0.95, 1),
        ("reactive", 0.5, 1),
        ("still", 0, 0.05),
        ("random", 0, 0.05),
    ],
)
def test_success_with_the_ideal_tracker(policy, least, most):
    trial = taugym.compare(HANDOVER, [policy], 200, tracker="ideal").trials[0]
    assert least <= trial.success.value <= most


def test_ppo_takes_the_paddle_on_events_with_the_bullet_arm():
    env = gym.make(HANDOVER, physics="bullet")
    policy = taugym.load_policy("ppo", env)
    ends = [drive(env, policy, seed)[-1] for seed in range(10)]
    errors = [np.abs(np.subtract(end["tracked_px"], end["target_px"])).max() for end in ends]
    assert np.mean([end["is_success"] for end in ends]) >= 0.8
    assert np.median(errors) < 2.5


@pytest.mark.parametrize("name", ["reactive", "intercept", "ppo"])
def test_with_no_target_the_hand_holds_still(name):
    env = gym.make(HANDOVER, pixel={"pos_thres": 9, "neg_thres": 9, "shot_noise_rate_hz": 5})
    policy, state, (observation, _) = taugym.load_policy(name, env), None, env.reset(seed=0)
    for _ in range(8):
        action, state = policy.predict(observation, state)
        observation, *_ = env.step(action)
        assert not action.any()
    assert len(env.unwrapped.events()) > 10_000
    assert observation["target"][4] == 0


def test_compare_reports_grasps_and_the_results_load(tmp_path):
    results = taugym.compare(HANDOVER, ["intercept", "still"], 5, out=tmp_path, tracker="ideal")
    assert "grasp" in (tmp_path / "report.html").read_text()
    assert "nan" not in (tmp_path / "summary.csv").read_text() + str(results)
    np.testing.assert_array_equal(
        taugym.load_results(tmp_path).trials[0].episodes, results.trials[0].episodes
    )
    assert 0.5 < results.trials[0].mean("time_to_grasp") < 4


def test_a_policy_for_another_task_is_refused():
    with pytest.raises(UsageError, match="tau-balancing is for another task"):
        taugym.load_policy("tau-balancing", gym.make(HANDOVER, **IDEAL))


def test_a_seed_gives_the_same_forecasts_in_any_batch():
    found = []
    for count in 1, 2, 7, 100:
        envs = gym.make_vec(HANDOVER, count, tracker="ideal")
        envs.reset(seed=0)
        found.append([envs.step(np.zeros((count, 4)))[0]["forecast"][0] for _ in range(40)])
    np.testing.assert_array_equal(found[1:], [found[0]] * 3)


def test_a_large_ideal_batch_is_the_same_on_any_number_of_threads():
    found, options = [], {"tracker": "ideal", "physics": "joints", "track_noise": 1}
    for threads in 1, 3:
        envs = gym.make_vec(HANDOVER, 150, threads=threads, **options)
        envs.reset(seed=0)
        for action in np.random.default_rng(0).uniform(-1, 0.52, (30, 150, 4)):
            seen, reward, *_ = envs.step(action)
        found.append(np.concatenate([reward, *(each.ravel() for each in seen.values())]))
    assert np.array_equal(*found)
