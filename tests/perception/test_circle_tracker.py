import numpy as np
import pytest

from taugym import perception
from taugym.core.errors import UsageError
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
