import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from taugym import events, perception
from taugym.core.errors import UsageError
from taugym.experiments.grasps import tracker_scores
from taugym.learning.tracks.recordings import read_fixes
from taugym.learning.tracks.simulated import watch
from taugym.learning.tracks.training import split
from taugym.learning.tracks.windows import errors_of, tracks_of
from taugym.perception.tracking.fits import FITS
from taugym.perception.tracking.fix import FIX
from taugym.perception.tracking.forecasters import NETWORKS, PUBLISHED
from tests.perception.discs import filmed
from tests.scenes import HANDOVER


def fixes_of(t, x, y, radius=20.0):
    fixes = np.ones(len(t), FIX)
    fixes["t"], fixes["x"], fixes["y"], fixes["radius"] = t, x, y, radius
    return fixes


@pytest.fixture(scope="module")
def periodic():
    return list(watch([0], motion="periodic", preset="noisy"))


def test_the_tracker_and_the_lstm_meet_their_targets(periodic):
    scores = tracker_scores(periodic)
    assert scores["median centre error, px"] <= 2
    assert scores["locked"] >= 0.98
    tracks = tracks_of([periodic[0].fixes], False)
    lstm, *fits = (
        errors_of(perception.load_forecaster(name), tracks).summary() for name in PUBLISHED
    )
    assert lstm["px, all"] <= 0.75 * min(each["px, all"] for each in fits)
    assert lstm["px after a turn"] <= 20


@given(arrays(float, (30, 3), elements=st.floats(-8, 8)), st.booleans())
def test_samples_are_three_pixels_apart(steps, with_radius):
    (track,) = perception.sampled(
        fixes_of(np.arange(30) / 200, *(100 + steps.cumsum(0)).T), with_radius
    )
    apart = np.diff(track[:, :3], axis=0) * (1, 1, 3 * with_radius)
    assert np.linalg.norm(apart, axis=1) == pytest.approx(3, abs=1e-3)
    assert track[:, 3].sum() <= 29 / 200 + 1e-3


def test_a_sample_has_the_time_of_its_crossing_and_a_loss_starts_a_new_track():
    t = np.arange(200) / 200
    fixes = fixes_of(t, 70 * t, 0 * t)
    fixes["confidence"][100] = 0
    first, second = perception.sampled(fixes)
    assert first[1:, 3] == pytest.approx(3 / 70, rel=1e-4)
    assert second[0] == pytest.approx((70 * 101 / 200, 0, 20, 0))


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("linear", lambda t: 5 + 40 * t, lambda t: 200 - 30 * t),
        ("quadratic", lambda t: 5 + 9 * t * t, lambda t: 200 - 30 * t + 7 * t * t),
        ("sinusoidal", lambda t: 5 + 4 * t, lambda t: 100 + 60 * np.sin(2.9 * t + 1)),
    ],
)
def test_each_fit_carries_its_own_curve_on(name, x, y):
    t = np.arange(115) * 0.03
    points = np.c_[x(t), y(t), 10 + 3 * t, np.sign(t) * 0.03]
    found = perception.load_forecaster(name).forecast(points[None, :100])[0]
    np.testing.assert_allclose(found, points[100:], atol=0.3 if name == "sinusoidal" else 1e-3)


@pytest.mark.parametrize("name", [*NETWORKS, *FITS])
@pytest.mark.parametrize("dt", [0, 1e-6, 0.02, 500])
@pytest.mark.parametrize("length", [1, 2, 3, 100])
def test_short_odd_or_repeated_histories_give_finite_forecasts(name, dt, length):
    history = np.random.default_rng(0).uniform(10, 200, (3, length, 4))
    history[..., 3], history[0, :, :3] = dt, 50
    found = perception.load_forecaster(name).forecast(history)
    assert found.shape == (3, 15, 4)
    assert np.isfinite(found).all()
    assert (found[..., 3] > 0).all()


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y\n0,1.5,2\n0.5,3,4\n",
        "t\tx\ty\tx_vel\tr\tg\tb\n0\t1,5\t2\t9\t1\t2\t3\n0,5\t3\t4\t9\t1\t2\t3\n",
        "\ufeffTrial 3;;\r\n;;\r\nY;Time (s);X\r\n2;7,0;1,5\r\n;;\r\n4;7,5;3\r\n",
        'note\t"t_ms"\tx [px]\ty [px]\nfirst\t100\t1.5\t2\nsecond\t600\t3\t4',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "track.CSV").write_bytes(text.encode())
    assert read_fixes(tmp_path)[0].tolist() == [(0, 1.5, 2, 0, 1), (0.5, 3, 4, 0, 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,2\n1,2,3\n", "no header that names t, x and y"),
        ("t,x,y\n", "no rows"),
        ("t,x,y\n0,1,2\n0.1,#N/A,3\n", "Line 3 is not a row of numbers"),
        ("t,x,y\n0,1,2\n0.1,nan,3\n", "x is nan in row 2"),
        ("t,x,y\n0.2,1,2\n0.1,1,3\n", "backwards, from 0.2 to 0.1"),
        ("t,x,y\n0,1,2\n5000,1,3\n", "Name their unit"),
        ("t,x,y\n0,020,152,4,169,9\n", "more cells than the header"),
        ("t (min),x,y\n0,1,2\n", "in seconds and pixels"),
        ("t,x (m),y (m)\n0,1,2\n", "in seconds and pixels"),
        ("t,x,y\n0,1,2\n###,1,2\n", "Line 3 is not a row"),
        ("t,id,x,y\n0,1,1,2\n0,2,9,9\n0.1,1,1,2\n0.1,2,9,9\n", "one target"),
        ("t,x,y,radius\n0,1,2,-3\n", "radius is -3"),
        ("t,x,y,X\n0,1,2,3\n", "Two of its columns are named x"),
    ],
)
def test_a_bad_table_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "track.csv").write_text(text)
    with pytest.raises(UsageError, match=f"track.csv: .*{cause}"):
        read_fixes(tmp_path / "track.csv")


def test_validation_shares_no_time_with_training():
    recordings = [fixes_of(np.arange(10) + 100 * k, 0, 0) for k in range(6)]
    for some in recordings, recordings[:2]:
        taught, held_out = (np.concatenate(part)["t"] for part in split(some))
        assert sorted([*taught, *held_out]) == np.concatenate(some)["t"].tolist()
        assert len(held_out) >= 4


def test_train_and_evaluate_on_a_users_table_and_recording(cli, tmp_path):
    t = np.arange(6000) / 100
    np.savetxt(
        "swing.csv", np.c_[t, 150 + 50 * np.cos(2 * t), 120 + 50 * np.sin(2 * t)], header="t x y"
    )
    assert cli("train lstm --data swing.csv --w-in 4 --w-out 8 --steps 300 --out mine")[0] == 0
    tracks, mine = (
        tracks_of(read_fixes(tmp_path / "swing.csv"), False),
        perception.load_forecaster("mine"),
    )
    assert errors_of(mine, tracks).summary()["px, all"] < 2
    assert gym.make(HANDOVER, model="mine", tracker="ideal").reset()[0]["forecast"].shape == (8, 4)
    assert "needs a radius column" in cli("train lstm-3d --data swing.csv")[2]
    events.write("disc.h5", filmed([(20 + tick * 0.6, 40, 14) for tick in range(140)]), (160, 120))
    code, out, _ = cli("evaluate forecasters linear mine --data disc.h5")
    assert (code, float(out.splitlines()[2].split()[1]) < 5) == (0, True)


def test_collect_writes_tables_that_training_reads(cli, tmp_path):
    assert cli("collect Handover-v0 --samples 2 --set tracker=ideal --out tracks")[0] == 0
    assert [
        len(fixes) > 400 and fixes["radius"].min() > 9 for fixes in read_fixes(tmp_path / "tracks")
    ] == [True] * 2
