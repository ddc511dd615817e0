import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taugym
from taugym import events
from taugym.core.errors import UsageError
from taugym.evaluation.code_digests import code_digest
from taugym.events import EventCamera, V2eCamera
from taugym.events.readout import MAX_WAIT_US
from taugym.perception import counts
from taugym.sim.sensor_randomization import USUAL
from taugym.wrappers import EventObservation
from tests.events.test_event_camera import EPOCH, IDEAL, film, flat, needs_v2e, stripes

STEP = [flat(100, (100, 100))] + [flat(130, (100, 100))] * 40  # one event from each pixel
TIMES = np.r_[0, 1e-6, np.arange(1, 40) * 0.003]
HOT = {"hot_pixels": [[3, 2, 400], [39, 19, 200]], "pos_thres": 0.3}


def still(seconds, size=(40, 20), **settings):
    times = np.linspace(0, seconds, 51)
    return film([flat(90, size[::-1])] * 51, times, **IDEAL | settings)


def sensor_of(env, seed):
    env.reset(seed=seed)
    return env.unwrapped.batch.rig.event_sensor.cameras[0].model


@pytest.mark.parametrize("preset", [None, *events.PRESETS])
def test_they_are_off_in_v2es_presets(preset):
    assert not EventCamera((4, 4), preset=preset).model.has_readout


def test_hot_pixels_are_that_share_and_fire_at_their_rates():
    found = still(10, hot_pixel_fraction=0.05, hot_pixel_rate_hz=50, **HOT)
    rates = counts(found, (40, 20)).sum(axis=0) / 10
    assert np.count_nonzero(rates) == 40
    assert (rates[2, 3], rates[19, 39]) == pytest.approx((400, 200), rel=0.08)
    assert rates[(rates > 0) & (rates < 100)].mean() == pytest.approx(50, rel=0.03)
    gaps = np.diff(found["t"])
    assert gaps.std() == pytest.approx(gaps.mean(), rel=0.05)  # as in a Poisson process


def test_latency_shifts_every_event_and_loses_none():
    frames, times = stripes()
    prompt, late = (film(frames, times + EPOCH, latency_s=s) for s in (0, 0.0123))
    prompt["t"] += 12_300
    due = prompt[prompt["t"] <= EPOCH * 10**6 + 145_000]
    assert np.array_equal(np.sort(late), np.sort(due))


def test_jitter_has_the_stated_deviation():
    delays = film(STEP, TIMES, latency_s=0.01, jitter_s=0.002, **IDEAL)["t"]
    assert (len(delays), delays.mean(), delays.std()) == pytest.approx((1e4, 1e4, 2e3), rel=0.02)


def test_jitter_keeps_each_pixels_events_in_order():
    frames = [flat(100 + 60 * (index % 2)) for index in range(200)] + [flat(160)]
    times = np.r_[np.arange(200) / 1000, 1]
    plain, shaken = (film(frames, times, jitter_s=s, **IDEAL) for s in (0, 0.002))
    alone = np.diff(shaken["t"], prepend=0, append=10**7) > 0
    alone = alone[1:] & alone[:-1]
    assert alone.sum() > 20
    assert np.array_equal(shaken["p"][alone], plain["p"][alone])


@pytest.mark.parametrize("rate", [2e5, 4e6])
def test_a_burst_leaves_at_the_readouts_rate_and_the_rest_is_dropped(rate):
    found = film(STEP, TIMES + EPOCH, max_event_rate_hz=rate, **IDEAL)
    sent = min(int(MAX_WAIT_US * 1e-6 * rate) + 1, 10_000)
    assert found["t"] - EPOCH * 10**6 == pytest.approx(1 + np.arange(sent) * 1e6 / rate, abs=1)


@given(
    gaps=st.lists(st.integers(1, 80_000), min_size=2, max_size=8),
    latency=st.sampled_from([0, 1e-6, 0.004, 0.1]),
    jitter=st.sampled_from([0, 0.003]),
    rate=st.sampled_from([0, 300, 1e5]),
    hot=st.sampled_from([0, 0.1]),
)
def test_events_stay_sorted_and_inside_their_interval(gaps, latency, jitter, rate, hot):
    real = {"latency_s": latency, "jitter_s": jitter, "max_event_rate_hz": rate}
    camera = EventCamera((37, 21), hot_pixel_fraction=hot, hot_pixel_rate_hz=500, **real)
    before, total = -1, 0
    for frame, now in zip(stripes()[0][::3], np.cumsum(gaps).tolist(), strict=False):
        found = camera.step(frame, now / 1e6)
        assert (np.diff([before + 1, *found["t"], now]) >= 0).all()
        before, total = now, total + len(found)
    assert not rate or total <= rate * before * 1e-6 + 1


@needs_v2e
def test_they_act_on_v2es_events_too():
    plain, late = (film(STEP, TIMES, V2eCamera, latency_s=s, **IDEAL)["t"] for s in (0, 0.01))
    assert np.array_equal(late, plain + 10_000)


def test_a_preset_file_gives_the_sensor_that_was_written(tmp_path):
    path = events.write_preset(tmp_path / "mine.json", HOT, (40, 20))
    assert json.loads(path.read_text()) == {"format": 1, "size": [40, 20], "pixel": HOT}
    assert np.array_equal(still(1, preset=str(path)), still(1, **HOT))
    assert EventCamera((40, 20), preset=path, pos_thres=0.5).model.pos_thres == 0.5
    with pytest.raises(UsageError, match="already exists"):
        events.write_preset(path, {})


def test_another_size_keeps_the_share_and_mean_rate_of_known_hot_pixels(tmp_path):
    path = events.write_preset(tmp_path / "mine.json", HOT, (40, 20))
    rates = counts(still(5, (30, 80), preset=path), (30, 80)) / 5
    assert rates[rates > 0] == pytest.approx([300] * 6, rel=0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no preset file"),
        ("pos_thres: 0.3", "is JSON"),
        ('{"pos_thres": 0.3}', "pixel: Field required"),
        ('{"format": 2, "pixel": {}}', "format"),
        ('{"pixel": {"pos_thresh": 0.3}}', "did you mean 'pos_thres'"),
        ('{"pixel": {"latency_s": NaN}}', "latency_s"),
        ('{"pixel": {"hot_pixel_fraction": 0.1}}', "needs hot_pixel_rate_hz"),
        ('{"pixel": {"hot_pixels": [[500, 0, 1]]}}', "x=500, y=0 lies outside"),
    ],
)
def test_a_bad_preset_file_is_named(tmp_path, text, cause):
    if text:
        (tmp_path / "bad.json").write_text(text, encoding="utf-8-sig")
    with pytest.raises(UsageError, match=cause):
        gym.make("EventCorridor-v0", preset=tmp_path / "bad.json")


@pytest.mark.parametrize("env_id", ["EventVineyard-v0", "Handover-v0"])
def test_an_environment_takes_a_preset_file(tmp_path, env_id):
    path = events.write_preset(tmp_path / "mine.json", HOT, (40, 20))
    model = sensor_of(gym.make(env_id, preset=str(path), randomize_sensor=False), 0)
    assert (model.pos_thres, model.hot_pixel_fraction) == (0.3, 2 / 800)


def test_a_stored_comparison_knows_a_preset_by_its_contents(tmp_path):
    def digests(name, threshold):
        path = events.write_preset(tmp_path / name, {"pos_thres": threshold}, overwrite=True)
        how = {"preset": str(path), "max_episode_steps": 1}
        return taugym.compare("EventCorridor-v0", ["straight"], 1, **how).trials[0].digests

    assert digests("a.json", 0.3) == digests("b.json", 0.3) != digests("a.json", 0.4)


def test_a_wrappers_code_counts_the_contents_of_its_preset(tmp_path, monkeypatch):
    def wrap(env):
        return EventObservation(env, preset="mine.json")

    monkeypatch.chdir(tmp_path)
    found = []
    for threshold in (0.3, 0.3, 0.4):
        events.write_preset("mine.json", {"pos_thres": threshold}, overwrite=True)
        found.append(code_digest(wrap))
    assert found[0] == found[1] != found[2]


def test_randomize_draws_each_episodes_sensor_from_its_seed():
    env = gym.make("EventCorridor-v0", randomize=True, lamps=0, gloss=0)
    drawn = [dict(sensor_of(env, seed)) for seed in (*range(20), 0)]
    assert drawn[0] == drawn.pop()
    for name, (low, high) in USUAL.items():
        units = {"max_event_rate_hz": 160 * 120, "neg_thres": [d["pos_thres"] for d in drawn]}
        values = np.array([each[name] for each in drawn]) / units.get(name, 1)
        assert low <= values.min() < values.max() <= high
    for off in {"randomize": "basic"}, {"randomize": True, "randomize_sensor": False}:
        assert dict(sensor_of(gym.make("EventCorridor-v0", **off), 3)) == dict(events.PixelModel())


def test_a_preset_is_the_centre_of_the_draws_and_pixel_wins():
    pixel = {"pos_thres": 0.6, "latency_s": [0.01, 0.02], "hot_pixel_fraction": 0}
    env = gym.make("EventCorridor-v0", randomize_sensor=True, preset="noisy", pixel=pixel)
    for model in (sensor_of(env, seed) for seed in range(8)):
        assert (model.pos_thres, model.hot_pixel_fraction) == (0.6, 0)
        assert 0.01 < model.latency_s < 0.02
        assert 0.48 <= model.neg_thres <= 0.75
        assert 25 <= model.cutoff_hz <= 36


def test_a_saved_state_holds_the_events_on_their_way():
    pixel = {"latency_s": 0.02, "max_event_rate_hz": 3e4}
    env = gym.make("EventCorridor-v0", randomize_sensor=True, pixel=pixel).unwrapped
    env.reset(seed=1)
    env.step([0.5])
    state, runs = env.get_state(), []
    for _ in range(2):
        env.step([0.5])
        runs.append(env.events().tobytes())
        env.set_state(state)
    assert runs[0] == runs[1] != b""
