"""Checks that the hot loops compile to vector instructions."""

import json
import tempfile

from benchmarks.timing import at_least, in_new_process

# Cached code has no assembly to show, so this runs with an empty cache.
COUNT = r"""
import json, re
import gymnasium as gym, taugym
from taugym.controllers import gap
from taugym.events import pixels
from taugym.perception import rsnn, tau
from taugym.sim.render import cells, frames

env = gym.make("TTTCorridor-v0", observe=["spikes"])
env.reset()
seen = env.step([0.0])[0]
for name in ("rsnn", "tau-gap"):
    taugym.load_policy(name).predict(seen)
loops = {"τ grid": cells._render, "Frames": frames._render, "Depth to τ": tau.make_tau,
         "Event pixels": pixels.sense, "Spiking network": rsnn._run, "tau-gap": gap._steer}
on_x86 = r"\bv?(?:(?:add|sub|mul|div|min|max|fn?m(?:add|sub)\d+)p[sd]|p(?:add|sub|mull)[dq])\b"
packed = re.compile(on_x86 + r"|\.(?:4s|2d)\b")
print(json.dumps({
    name: len(packed.findall("".join(loop.inspect_asm().values()))) for name, loop in loops.items()
}))
"""


def vectors():
    with tempfile.TemporaryDirectory() as folder:
        counts = json.loads(in_new_process("-c", COUNT, NUMBA_CACHE_DIR=folder)[1])
    for name, count in counts.items():
        yield at_least(f"{name}: vector arithmetic", count, " instructions", 1)
