"""What a second core adds to a batch, and what threads cost when the cores are busy."""

import contextlib
import itertools
import subprocess
import sys
import time

import cv2
import gymnasium as gym

from benchmarks.perception import HANDOVER
from benchmarks.simulator import CORRIDOR, VINEYARD, random_actions
from benchmarks.timing import SEEDS, at_most, versus

BATCHES = [
    (CORRIDOR, 256, {}),
    (CORRIDOR, 256, {"layout": "crowd"}),
    (CORRIDOR, 256, {"observe": "lidar"}),
    (CORRIDOR, 16, {"observe": "image"}),
    (CORRIDOR, 16, {"physics": "bullet"}),
    *((CORRIDOR, 16, {"perception": name}) for name in ("flow", "flow-derotated", "mobilenettt")),
    *((CORRIDOR, 16, {"perception": name}) for name in ("parallax", "fused")),
    *((CORRIDOR, 16, {"perception": name}) for name in ("event-parallax", "event-fused")),
    (VINEYARD, 256, {}),
    ("EventCorridor-v0", 16, {}),
    ("EventVineyard-v0", 16, {}),
    (HANDOVER, 16, {}),
    (HANDOVER, 256, {"tracker": "ideal"}),
    (HANDOVER, 1024, {"tracker": "ideal"}),
    (HANDOVER, 64, {"tracker": "ideal", "physics": "bullet"}),
]


def rates(env_id, count, options, seconds=3):
    """Steps a second with the default threads and with one, through the same episodes in turn."""
    batches = [gym.make_vec(env_id, count, threads=threads, **options) for threads in (None, 1)]
    actions = itertools.cycle(random_actions(batches[0].action_space.shape))
    for envs in batches:
        envs.reset(seed=SEEDS[0])
    spent, steps, spell = [0, 0], 0, 2
    for number in itertools.count():
        if number == 3:  # until now it has compiled, and found how many steps make a spell
            spent, steps = [0, 0], 0
        own = list(itertools.islice(actions, spell))
        for side, envs in enumerate(batches):
            # OpenCV has threads of its own, which would lend the second core to the first.
            cv2.setNumThreads(1 if side else -1)
            started = time.perf_counter()
            for action in own:
                envs.step(*action)
            spent[side] += (lasted := time.perf_counter() - started)
        steps, spell = steps + spell, max(int(spell * 0.25 / lasted), 2)
        if number > 3 and sum(spent) > seconds:
            break
    return [count * steps / each for each in spent]


def title(env_id, count, options):
    return ", ".join([f"{count:,} of {env_id}", *(f"{k}={v}" for k, v in options.items())])


def second_core():
    for batch in BATCHES:
        shared, alone = rates(*batch)
        yield versus(title(*batch), shared, "one thread", alone, 1.7)


@contextlib.contextmanager
def busy_program():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as program:
        try:
            yield
        finally:
            program.kill()


def busy():
    with contextlib.ExitStack() as programs:
        for count in 1, 2:
            programs.enter_context(busy_program())
            for batch in BATCHES[0], BATCHES[3]:
                shared, alone = rates(*batch, seconds=8)
                work = f"{title(*batch)}, beside {count} busy program{'s' * (count > 1)}"
                yield at_most(work, alone / shared, "× one thread's time", 1.05)
