"""The giver's motions, the hand's limits, and what a forecast knows."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taugym
from taugym.controllers.forecast_path import ForecastPath
from taugym.core.errors import UsageError
from taugym.robots import arm
from taugym.robots.eye import EYE
from taugym.sim.handover.captured import read_tracks
from tests.envs.test_handover import IDEAL, rig_of
from tests.scenes import HANDOVER, drive


def arc(times):
    """A circle of 0.4 m at 0.25 m/s, which is nearest to the robot after 2 s."""
    angle = (np.asarray(times) - 2) * 0.25 / 0.4
    return np.c_[0.68 - 0.4 * np.cos(angle), -0.12 + 0.4 * np.sin(angle), 0.03 * angle]


TIMES = np.arange(401) / 100
TRACK = np.c_[TIMES, arc(TIMES)]


def table(rows=TRACK, header="t,x,y,z", separator=","):
    return "\n".join([header, *(separator.join(f"{each:.5f}" for each in row) for row in rows), ""])


def test_a_passing_paddle_crosses_the_workspace_once_on_a_curve_and_never_stops():
    rig = rig_of(200, motion="passing")
    times = np.linspace(0, rig.scripts["end"], 200, axis=1).copy()
    places = rig.paddles(np.arange(200), times)
    steps = np.diff(places, axis=1)
    lengths = np.linalg.norm(steps, axis=2)
    speeds = lengths / np.diff(times)
    assert 0.149 < speeds.min() < 0.16 < 0.39 < speeds.max() < 0.401
    inside = np.linalg.norm(places - arm.SHOULDER, axis=2) < arm.REACH
    assert (np.diff(inside, axis=1).sum(axis=1) == 2).all()
    assert (lengths * inside[:, 1:]).sum(axis=1).min() > 0.14
    turns = np.ptp(np.unwrap(np.arctan2(steps[..., 1], steps[..., 0]), axis=1), axis=1)
    radii = lengths.sum(axis=1) / turns
    assert 0.24 < radii.min() < radii.max() < 0.73
    assert 0.4 < (places[:, -1, 1] > places[:, 0, 1]).mean() < 0.6


def test_a_seed_gives_a_motion_the_same_in_a_mixture():
    found = {}
    for motion in "varied", "passing", ("varied", "passing"):
        envs = gym.make_vec(HANDOVER, 40, motion=motion, **IDEAL)
        envs.reset(seed=0)
        found[motion] = envs.step(np.zeros((40, 4)))[4]["paddle"]
    varied, passing, mixed = found.values()
    is_passing = (mixed == passing).all(axis=1)
    np.testing.assert_array_equal(mixed[~is_passing], varied[~is_passing])
    assert 10 < is_passing.sum() < 30


def test_a_captured_track_is_replayed_and_can_be_caught(tmp_path):
    (path := tmp_path / "take.csv").write_text(table())
    env = gym.make(HANDOVER, motion=path, **IDEAL)
    env.reset(seed=0)
    infos = [env.step(np.zeros(4))[4] for _ in range(80)]
    assert [each["paddle"] for each in infos] == pytest.approx(arc(TIMES[5::5]), abs=1e-4)
    assert [each["missed"] for each in infos] == [False] * 79 + [True]
    noisy = {"tracker": "ideal", "track_noise": 0.3, "motion": str(path)}
    assert taugym.compare(HANDOVER, ["intercept"], 20, **noisy).trials[0].success.value >= 0.9


def test_the_seeds_take_a_folders_tracks_in_turn(tmp_path):
    lifts = 0, 0.02, 0.04
    tracks = [np.add(TRACK, (100, 0, 0, lift)) for lift in lifts]
    rows = np.vstack([np.c_[track, np.full(401, n)] for n, track in enumerate(tracks[:2])])
    (tmp_path / "take2.csv").write_text(table(rows, "t,x,y,z,trial"))
    np.save(tmp_path / "take10.npy", tracks[2])
    heights = gym.make_vec(HANDOVER, 4, motion=tmp_path, **IDEAL).reset(seed=0)[1]["paddle"][:, 2]
    assert heights - TRACK[0, 3] == pytest.approx([*lifts, 0], abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "Take 4\n\n" + table(TRACK * 1000, "Time (ms);X [mm];Y [mm];Z [mm]", ";").replace(".", ","),
        table(np.c_[TRACK, TRACK], "# timestamp tx ty tz qx qy qz qw", " "),
        table(TRACK * (1, 100, 100, 100), "time\tpose.position.x_cm\tPos Y (cm)\tz_cm", "\t"),
        table().replace("\n1.00000,", "\n0.995,,,\n0.996,NaN,NaN,NaN\n0.997,0,0,0\n\n1.00000,"),
    ],
)
def test_tracks_read_as_users_save_them(tmp_path, text):
    (path := tmp_path / "take.txt").write_text(text)
    assert np.array(read_tracks(path)) == pytest.approx(TRACK[None], abs=1e-5)


def test_a_long_recording_is_cut_round_each_visit(tmp_path):
    times = np.arange(0, 99, 0.05)
    np.save(path := tmp_path / "laps.npy", np.c_[times, arc(times) * (1, 1, 0)])
    tracks = read_tracks(path)
    assert len(tracks) == 10
    assert max(np.ptp(each[:, 0]) for each in tracks) < 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(TRACK * (1, 1000, 1000, 1000)), "seems to be in millimetres"),
        (table(TRACK * (1, 100, 100, 100)), "seems to be in centimetres"),
        (table(np.add(TRACK, (0, 0, 0, 1))), "never enters the workspace"),
        (table(TRACK * (1, -1, -1, 1)), "never enters the workspace"),
        (table(TRACK * (1000, 1, 1, 1)), "too far apart for seconds"),
        (table(TRACK[::-1]), "Time runs backwards"),
        (table(np.delete(TRACK, slice(100, 200), 0)), "unseen for 1.01 s from 0.99"),
        (table(TRACK + (TIMES == 1)[:, None] * (0, 0, 1, 0)), "leaps"),
        (table(TRACK[:, :3], "t,x,y"), "no header that names t, x, y and z"),
        (table(np.c_[TRACK, TRACK[:, 1:]], "t,x,y,z,x,y,z"), "Two of its columns"),
        ("t,x,y,z\n", "no row"),
    ],
)
def test_a_bad_track_says_why(tmp_path, text, cause):
    (path := tmp_path / "take.csv").write_text(text)
    with pytest.raises(UsageError, match=f"take.csv: .*{cause}"):
        gym.make(HANDOVER, motion=path, **IDEAL)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"motion": "pasing"}, "passing"),
        ({"motion": "absent.csv"}, "does not exist"),
        ({"hand_speed": 100}, "from 0.02 to 1 m/s"),
        ({"delay": (0.3, 0.1)}, "rising pair"),
    ],
)
def test_a_bad_option_says_why(options, cause):
    with pytest.raises(UsageError, match=cause):
        gym.make(HANDOVER, **options)


def test_resuming_notices_that_the_tracks_have_changed(tmp_path):
    (path := tmp_path / "take.csv").write_text(table())
    given = {"motion": path, "out": tmp_path / "out", **IDEAL}
    taugym.compare(HANDOVER, ["still"], 1, **given)
    path.write_text(table(TRACK[:-1]))
    with pytest.raises(UsageError, match="motion"):
        taugym.compare(HANDOVER, ["still"], 1, resume=True, **given)


def test_each_episode_draws_its_limits_and_the_hand_keeps_them():
    envs = gym.make_vec(HANDOVER, 64, delay=(0, 0.3), hand_speed=(0.1, 0.3), **IDEAL)
    delays, speeds = envs.reset(seed=0)[0]["limits"].T
    assert 0 <= delays.min() < 0.05 < 0.25 < delays.max() <= 0.3
    assert 0.1 <= speeds.min() < 0.13 < 0.27 < speeds.max() <= 0.3
    hands = [envs.step(np.tile([0, 1, 1, 0], (64, 1)))[0]["hand"] for _ in range(9)]
    paces = np.linalg.norm(np.array(hands)[..., 3:], axis=2)
    assert paces.max(axis=0) == pytest.approx(speeds, rel=0.01)
    assert 0.05 * (paces == 0).sum(axis=0) == pytest.approx(delays - 0.025, abs=0.03)


@pytest.mark.parametrize("steps", [0, 2, 6])
def test_hand_ahead_is_where_the_hand_then_is(steps):
    env = gym.make(HANDOVER, delay=0.05 * steps, motion="periodic", **IDEAL).unwrapped
    env.reset(seed=0)
    ways = np.random.default_rng(0).uniform(-1, 1, (20, 3)).repeat(3, axis=0)
    seen = [env.step([*way, 0])[0] for way in ways]
    ahead, later = (np.array([each[key][:3] for each in seen]) for key in ("hand_ahead", "hand"))
    assert ahead[: len(seen) - steps] == pytest.approx(later[steps:], abs=0.002)


def test_the_oracles_forecast_is_the_samples_that_follow():
    env = gym.make(HANDOVER, tracker="ideal", forecaster="oracle", motion="passing")
    first = env.reset(seed=3)[0]
    later = np.vstack([env.step(np.zeros(4))[0]["track"] for _ in range(20)])
    apart = np.abs(first["forecast"][:, None] - later).min(axis=1)
    assert (apart.max(axis=0) < (0.05, 0.05, 0.02, 0.002)).all()
    assert not first["spread"].any()


def test_the_lstms_spread_is_about_its_error():
    given = {"tracker": "ideal", "track_noise": 0.3, "motion": ["varied", "passing"]}
    both = [gym.make_vec(HANDOVER, 64, forecaster=name, **given) for name in ("lstm-3d", "oracle")]
    errors, spreads = [], []
    for envs in both:
        envs.reset(seed=0)
    for step in range(28):
        guess, truth = (envs.step(np.zeros((64, 4)))[0] for envs in both)
        if step > 4:
            errors.append(np.abs(guess["forecast"] - truth["forecast"])[:, -1, :2])
            spreads.append(guess["spread"][:, -1, :2])
    errors, spreads = np.ravel(errors), np.ravel(spreads)
    wide = spreads > np.median(spreads)
    for part in wide, ~wide:
        assert errors[part].mean() == pytest.approx(spreads[part].mean(), rel=0.35)
    assert errors[wide].mean() > 2 * errors[~wide].mean()


@given(st.tuples(*[st.floats(-1, 1)] * 3), st.floats(0, 0.02), st.floats(0, 2))
def test_an_even_forecast_is_a_straight_path_in_time(velocity, age, time):
    places = np.outer(0.02 * np.arange(16), velocity)[None]
    path = ForecastPath(places, np.full((1, 15), 0.02), np.array([[age]]))
    assert path.at(np.array([[time]]))[0, 0] == pytest.approx(np.multiply(velocity, age + time))


def test_a_forecast_pays_when_the_paddle_passes():
    given = {"tracker": "ideal", "track_noise": 0.3, "motion": "passing", "delay": 0.2}
    trials = taugym.compare(HANDOVER, ["intercept", "reactive"], 200, **given).trials
    with_forecast, without = (each.success.value for each in trials)
    assert with_forecast >= max(0.85, without + 0.15)


def test_intercept_catches_passing_paddles_on_events():
    env = gym.make(HANDOVER, motion="passing", delay=0.2, preset="noisy")
    ends = [drive(env, taugym.load_policy("intercept", env), seed)[-1] for seed in range(8)]
    assert sum(each["is_success"] for each in ends) >= 6


@pytest.mark.parametrize("name", ["reactive", "intercept", "ppo"])
def test_in_doubt_the_shipped_policies_hold_still(name):
    env = gym.make(HANDOVER, tracker="ideal")
    policy, seen = taugym.load_policy(name, env), env.reset(seed=0)[0]
    assert EYE.places(seen["target"])[0] > 0.5
    assert policy.predict(seen)[0].any()
    seen["target"][4] = 0.45
    assert not policy.predict(seen)[0].any()
