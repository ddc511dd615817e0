import cv2
import numpy as np
import pytest

from taugym import events, perception
from taugym.core.errors import UsageError
from taugym.robots.eye import CONFIDENT
from tests.perception.discs import filmed


def test_it_follows_holds_while_still_and_finds_the_circle_again():
    way = (
        np.linspace(0, 1, 100)[:, None] ** 0.5
        * (1 - np.cos(np.linspace(0, np.pi, 100)))[:, None]
        / 2
    )
    moving = (30, 30, 12) + way * (40, 40, 8)
    gone = np.full((60, 3), (-99, -99, 1))
    circles = np.vstack([moving, moving[[-1] * 200], gone, (30, 90, 15) + way * (40, -20, 0)])
    tracker = perception.CircleTracker((160, 120))
    tracker.reset(0)
    fixes = tracker.step(filmed(circles), 5000 * (len(circles) - 1))
    errors = np.abs(np.c_[fixes["x"], fixes["y"], fixes["radius"]] - circles[1:]).max(axis=1)
    assert errors[40:290].max() < 2.5
    assert fixes["confidence"][40:290].min() > 0
    assert errors[-50:].max() < 2.5


def test_noise_and_clutter_alone_are_no_circle():
    fixes = perception.CircleTracker((160, 120)).step(filmed([(-99, -99, 1)] * 300), 1_500_000)
    assert (len(fixes), fixes["confidence"].max()) == (299, 0)


def test_how_events_are_batched_changes_nothing():
    stream = filmed([(30 + tick / 2, 40, 14) for tick in range(60)])
    stream["t"] += 1_700_000_000 * 10**6
    whole, parts = (perception.CircleTracker((160, 120)) for _ in range(2))
    found = [parts.step(each, each["t"][-1]) for each in np.array_split(stream, 23)]
    np.testing.assert_allclose(
        np.concatenate(found)["x"], whole.step(stream, stream["t"][-1])["x"], atol=0.5
    )
    with pytest.raises(UsageError, match="backwards"):
        whole.step(stream, stream["t"][-1])


def tracked(stream, size, slowed=1, mirrored=False):
    stream = stream.copy()
    stream["t"] = (stream["t"] - stream["t"][0]) * slowed
    if mirrored:
        stream["x"] = size[0] - 1 - stream["x"]
    return stream, perception.CircleTracker(size).step(stream, stream["t"][-1])


@pytest.mark.parametrize("slowed", [1, 3])
@pytest.mark.parametrize(
    ("files", "size"),
    [
        ("events/sample.aedat4", (320, 240)),
        ("events/evt2.raw", (640, 480)),
        ("pedro/numpy/*/*.npy", (346, 260)),
    ],
)
def test_real_recordings_with_no_paddle_give_no_confident_fix(data, files, size, slowed):
    streams = [events.read(path, size=size).events for path in data.glob(files)]
    runs = [tracked(each, size, slowed, flip)[1] for each in streams for flip in (False, True)]
    assert np.mean(np.concatenate(runs)["confidence"] >= CONFIDENT) <= 0.02


@pytest.mark.parametrize("mirrored", [False, True])
def test_it_stays_on_a_real_dot_at_1300_pixels_a_second(data, mirrored):
    size = 640, 480
    spinner = events.read(data / "events/spinner.raw", size=size).events
    stream, fixes = tracked(spinner, size, 10, mirrored)
    leading, on_dot = stream[stream["p"] == 0], []
    for fix in fixes:
        now = leading[np.abs(leading["t"] - fix["t"] * 1e6) < 1000]
        apart = np.hypot(np.median(now["x"]) - fix["x"], np.median(now["y"]) - fix["y"])
        on_dot.append(fix["confidence"] >= CONFIDENT and apart < fix["radius"] < 20)
    assert np.mean(on_dot) >= 0.95


def film(draw, ticks=120):
    camera, found = events.EventCamera((160, 120), preset="noisy"), []
    for tick in range(ticks):
        draw(frame := np.full((120, 160), 70, np.uint8), tick)
        found.append(camera.step(frame, tick / 200))
    return events.join(found)


def ellipse(frame, x, y, axes, shade=220, sweep=360, width=-1):
    center, axes = (round(16 * x), round(16 * y)), tuple(16 * each for each in axes)
    cv2.ellipse(frame, center, axes, 0, 0, sweep, shade, width, cv2.LINE_AA, 4)


NO_PADDLES = {
    "an ear's arc": lambda frame, t: ellipse(frame, 40 + t / 2, 30 + t / 3, (16, 16), 220, 200, 4),
    "a head's oval": lambda frame, t: ellipse(frame, 40 + t / 2, 40 + t / 3, (17, 25)),
    "a square": lambda frame, t: cv2.rectangle(frame, (t, t // 2), (t + 30, t // 2 + 30), 220, -1),
    "a blinking lamp": lambda frame, t: ellipse(frame, 80, 60, (16, 16), 70 + 150 * (t // 10 % 2)),
}


@pytest.mark.parametrize("name", NO_PADDLES)
def test_only_a_whole_moving_rim_is_a_paddle(name):
    assert tracked(film(NO_PADDLES[name]), (160, 120))[1]["confidence"].max() < CONFIDENT


@pytest.mark.parametrize("is_known", [False, True])
def test_it_holds_a_disc_that_passes_behind_a_bar(is_known):
    def draw(frame, tick):
        ellipse(frame, 25 + tick * 0.6, 50 + tick * 0.1, (18, 18))
        frame[:, 78:92] = 140

    tracker = perception.CircleTracker((160, 120))
    tracker.reset(0)
    bar = [[(84.5, 0, 8), (84.5, 120, 8)]] if is_known else None
    fixes = tracker.step(film(draw, 181), 900_000, bar)[20:]
    assert fixes["confidence"].min() >= CONFIDENT
    assert np.hypot(fixes["x"] - 25 - 120 * fixes["t"], fixes["y"] - 50 - 20 * fixes["t"]).max() < 2


def test_a_disc_that_vanishes_in_flight_is_soon_in_doubt():
    circles = [(20 + tick, 60, 14) for tick in range(60)] + [(-99, -99, 1)] * 40
    confidence = tracked(filmed(circles), (160, 120))[1]["confidence"]
    assert confidence[20:55].min() >= CONFIDENT > confidence[85:].max()


def test_nothing_is_seen_in_the_blind_spot():
    stream, tracker = filmed([(30 + tick, 60, 14) for tick in range(40)]), perception.CircleTracker
    everything = [[(0, 60, 40), (160, 60, 40)]]
    assert tracker((160, 120)).step(stream, 200_000, everything)["confidence"].max() == 0
    with pytest.raises(UsageError, match="capsules, 2, 3"):
        tracker((160, 120)).step(stream, 200_000, [(0, 60, 40)])
