"""Events as a spiking network's input (thesis 11.2): 17×17 cells, two polarities, 1 ms steps."""

import numpy as np

from taugym.core.arrays import ByteArray
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.core.spiking import CONTROL_STEPS, INPUTS, SIDE, STEP_US
from taugym.events.columns import as_events, check_inside
from taugym.events.types import Events, Size, sensor_size

MAX_STEPS = 1_000_000


def spike_grid(ev: Events, size: Size | str, start_us: int, steps: int) -> ByteArray:
    """(steps, 578): 1 where a cell had an event in that millisecond after `start_us`.

    The inputs run along each row of cells, and the 289 for OFF come before those for ON.
    """
    if not 1 <= steps <= MAX_STEPS:
        raise UsageError(f"steps must be 1 to {MAX_STEPS:,}, not {steps}.")
    width, height = size = sensor_size(size)
    ev = as_events(ev, size)
    x, y, step = ev["x"].astype(np.int32), ev["y"].astype(np.int32), ev["t"] - (start_us + 1)
    check_inside(x, y, size)
    step //= STEP_US
    places = step * INPUTS + ((ev["p"] * SIDE + y * SIDE // height) * SIDE + x * SIDE // width)
    grid = np.zeros((steps, INPUTS), np.uint8)
    grid.ravel()[places[(step >= 0) & (step < steps)]] = 1
    return grid


def observed_spikes(reading: Reading, size: Size) -> ByteArray:
    """The `spikes` observation: each camera's last control period."""
    events, clocks = reading.channels["events"], reading.channels["event_clock"]
    starts = (clocks - CONTROL_STEPS * STEP_US).tolist()
    grids = (spike_grid(ev, size, at, CONTROL_STEPS) for ev, at in zip(events, starts, strict=True))
    return np.stack([*grids])
