"""PPO's speed and what it learns, beside the last release; and the default run, by seed."""

import tempfile

import taugym
from benchmarks.simulator import CORRIDOR
from benchmarks.timing import ROOT, at_least, at_most, in_new_process, release_tree, versus

SHORT_RUN = """
import sys, time
sys.path.insert(0, sys.argv[1])
import taugym
from stable_baselines3 import PPO

def timed(model, *arguments, learn=PPO.learn, **keywords):
    started = time.perf_counter()
    learn(model, *arguments, **keywords)
    print(model.num_timesteps / (time.perf_counter() - started))

taugym.compare("TTTCorridor-v0", ["straight"], 256, layout="mixed")  # compiles outside the clock
PPO.learn = timed
taugym.agents.train("TTTCorridor-v0", steps=2**18, out=sys.argv[2])
"""


def success(run):
    return 100 * taugym.compare(CORRIDOR, [run], 500, layout="mixed").trials[0].mean("success")


def ppo():
    with tempfile.TemporaryDirectory() as top, release_tree() as release:
        trees = {f"{top}/ours": ROOT, f"{top}/release": release}
        ours, theirs = (
            float(in_new_process("-c", SHORT_RUN, tree, run)[1]) for run, tree in trees.items()
        )
        yield versus("PPO's steps", ours, "the last release", theirs, 2)
        ours, theirs = map(success, trees)
        row = at_least("Its success on `mixed` after 262,144 steps", ours, " %")
        yield row._replace(peer=f"the last release {theirs:.1f} %")
        runs = [f"{top}/{seed}" for seed in range(5)]
        seconds = [
            in_new_process("-m", "taugym", "train", "ppo", "--seed", str(seed), "--out", run)[0]
            for seed, run in enumerate(runs)
        ]
        yield at_most("Default `taugym train ppo`, slowest of 5 seeds", max(seconds), "s", 30)
        yield at_least("Success on `mixed`, worst of those", min(map(success, runs)), " %", 99)
