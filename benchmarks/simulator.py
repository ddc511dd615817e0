"""Stepping, rendering and starting up."""

import itertools
import statistics
import tempfile
import time

import gymnasium as gym
import numpy as np

import taugym
from benchmarks.peers import BulletPeer, DoomPeer, MujocoPeer, bare_step_rate
from benchmarks.timing import SEEDS, at_least, at_most, in_new_process, one_core, rate, tour, versus
from taugym.core.lidar import Lidar

CORRIDOR, VINEYARD = "TTTCorridor-v0", "TTTVineyard-v0"
ATIS = (304, 240)
FIELD = {"layout": "field", "control": "turn+speed"}
FIRST_STEP = f"""
import gymnasium as gym, taugym
env = gym.make("{CORRIDOR}"); env.reset(seed=0); env.step(env.action_space.sample())
"""
FIRST_USE = """
import gymnasium as gym, sys, taugym
env = gym.make(sys.argv[1], **dict(each.split("=") for each in sys.argv[3:]))
env.step(taugym.load_policy(sys.argv[2], env).predict(env.reset(seed=0)[0])[0])
"""
FEATURES = [
    (CORRIDOR, "tau-gap"),
    (CORRIDOR, "tau-balancing", "perception=mobilenettt"),
    ("Handover-v0", "intercept"),
]
PEAK_MEMORY = """
import gymnasium as gym, pathlib, sys, taugym
envs = gym.make_vec(sys.argv[1], 256); envs.reset(seed=0)
for _ in range(1000): envs.step(envs.action_space.sample())
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def random_actions(space):
    """They crash within a few seconds, so resets weigh more than under a good policy."""
    actions = np.random.default_rng(0).uniform(-1, 1, (200, *space)).astype(np.float32)
    actions[..., 3:] = 0  # a grasp would end a handover before it starts
    return [(action,) for action in actions]


def single_rate(env_id, **options):
    env = gym.make(env_id, **options)
    env.reset(seed=SEEDS[0])

    def step(action):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    return rate(step, random_actions(env.action_space.shape))


def vector_rate(env_id, count=256, **options):
    envs = gym.make_vec(env_id, count, **options)
    envs.reset(seed=SEEDS[0])
    return count * rate(envs.step, random_actions(envs.action_space.shape))


def sb3_rate(env_id, count=256):
    venv = taugym.agents.make_vec_env(env_id, count, seed=SEEDS[0])
    venv.reset()
    return count * rate(venv.step, random_actions((count, 1)))


def bullet_ray_rate(env_id):
    rates = []
    for seed in SEEDS:
        env, poses = tour(env_id, seed)
        peer = BulletPeer(env.unwrapped.batch.rig.worlds)
        rates.append(rate(peer.client.rayTestBatch, [peer.rays(pose) for pose in poses], 0.3))
    return statistics.harmonic_mean(rates)


def frame_rates(env_id, size, texture="rich", with_mujoco=True):
    """Ours, PyBullet's and MuJoCo's, on the same worlds from the same poses."""
    rates = []
    for seed in SEEDS:
        env, poses = tour(env_id, seed, texture=texture)
        batch, arguments = env.unwrapped.batch, [(pose,) for pose in poses]

        def photograph(pose, batch=batch):
            viewpoint = batch.rig.viewpoints[0]
            viewpoint["position"][:2], viewpoint["yaw"] = pose[:2], pose[2]
            batch.rig.photograph(batch.everyone, size, ["grey", "depth"])

        bullet = BulletPeer(batch.rig.worlds)
        found = [
            rate(photograph, arguments, 0.3),
            rate(bullet.picture, [(pose, size) for pose in poses], 0.01),
        ]
        if with_mujoco:
            mujoco = MujocoPeer(batch.rig.worlds, size, textured=texture != "plain")
            found.append(rate(mujoco.picture, arguments, 0.3))
            mujoco.close()
        rates.append(found)
    return [statistics.harmonic_mean(column) for column in zip(*rates, strict=True)]


def steps():
    peer = "PyBullet, 200 rays", bullet_ray_rate(CORRIDOR)
    yield versus("gym.make", single_rate(CORRIDOR), *peer, 10)
    yield versus("make_vec, 16 envs", vector_rate(CORRIDOR, 16), *peer)
    yield versus("make_vec, 256 envs", vector_rate(CORRIDOR), *peer, 200)
    yield versus("make_vec, 4,096 envs", vector_rate(CORRIDOR, 4096), *peer)
    yield versus("SB3 VecEnv, 256 envs", sb3_rate(CORRIDOR), *peer)
    yield versus("gym.make, crowd", single_rate(CORRIDOR, layout="crowd"), *peer)
    yield versus("make_vec, 256 envs, field", vector_rate(CORRIDOR, **FIELD), *peer)
    kilobytes = int(in_new_process("-c", PEAK_MEMORY, CORRIDOR)[1])
    yield at_most("make_vec, 256 envs, peak memory", kilobytes / 1000, "MB", 500)


def bullet():
    """The peer is given the velocities that ours reached, as the solver works harder in a skid."""
    env, drive = gym.make(CORRIDOR, physics="bullet"), []
    env.reset(seed=SEEDS[0])
    for action in random_actions(env.action_space.shape):
        observation, _, terminated, truncated, _ = env.step(*action)
        drive.append(observation["velocity"].tolist())
        if terminated or truncated:
            env.reset()
    with one_core():
        rounds = [
            (single_rate(CORRIDOR, physics="bullet"), bare_step_rate(drive)) for _ in range(3)
        ]
    ours, bare = np.median(rounds, axis=0)
    yield versus("gym.make, bullet physics", ours, "`stepSimulation` alone", bare, 0.8)


def lidar():
    for layout in "mixed", "field":
        rates = []
        for seed in SEEDS:
            env, poses = tour(CORRIDOR, seed, layout=layout)
            peer = BulletPeer(env.unwrapped.batch.rig.worlds)
            beams = [peer.beams(pose, Lidar().angles, Lidar.range) for pose in poses]
            rates.append(rate(peer.client.rayTestBatch, beams, 0.3))
        peer = "PyBullet, the same rays", statistics.harmonic_mean(rates)
        given = {"layout": layout, "observe": "lidar"}
        yield versus(
            f"gym.make, grid and 720 beams, {layout}", single_rate(CORRIDOR, **given), *peer, 20
        )
        yield versus(
            f"make_vec, 256 envs, the same, {layout}", vector_rate(CORRIDOR, **given), *peer, 20
        )


class KeepRight(taugym.Task):
    metrics = {"lane_error": "rms"}  # noqa: RUF012

    def evaluate(self, step):
        error = np.abs(step["offset"] + 0.4)
        reward = step["reward_progress"] - 0.05 * error + step["reward_outcome"]
        return {
            "reward": reward,
            "terminated": step["terminated"] | (error > 2),
            "lane_error": error,
        }


def own_task():
    for count in 16, 256:
        ours, usual = vector_rate(CORRIDOR, count, task=KeepRight), vector_rate(CORRIDOR, count)
        work = f"make_vec, {count} envs, a NumPy task"
        yield versus(work, ours, "the built-in task", usual, 0.5)


def frames():
    with one_core():
        for size, texture in (
            ((160, 120), "rich"),
            (ATIS, "rich"),
            (ATIS, "plain"),
            ((640, 480), "rich"),
        ):
            ours, bullet, mujoco = frame_rates(CORRIDOR, size, texture)
            work = "{}×{} grey and depth, {}".format(*size, texture)
            yield versus(work, ours, "PyBullet", bullet, 30 if size == ATIS else None)
            yield versus(work, ours, "MuJoCo", mujoco, 4 if size == ATIS else None)


def image_steps():
    """Whole steps with resets. ViZDoom's engine is a process of its own, held to the same core."""
    for rgb, size in itertools.product((False, True), ((160, 120), (320, 240), (640, 480))):
        options = {
            "observe": ["image" if rgb else "grey", "depth"],
            "image_size": size,
            "threads": 1,
        }
        with one_core(), DoomPeer(size, rgb) as doom:
            actions = np.random.default_rng(0).integers(doom.buttons, size=(200, 1)).tolist()
            rounds = [
                (
                    single_rate(CORRIDOR, **options),
                    vector_rate(CORRIDOR, 4, **options),
                    rate(doom.step, actions),
                )
                for _ in range(3)
            ]
        (single, batched, peer), target = np.median(rounds, axis=0), 2.5
        work = "{}×{} {} and depth".format(*size, "RGB" if rgb else "grey")
        yield versus(f"gym.make, {work}", single, "ViZDoom", peer, target)
        yield versus(f"make_vec, 4 envs, {work}", batched, "ViZDoom", peer, target)


def policies():
    """Through `taugym.compare`, which is a closed loop with all its book-keeping."""
    for policy, options in (
        ("tau-balancing", {}),
        ("ppo", {}),
        ("tau-gap", {}),
        ("tau-gap", FIELD),
    ):
        taugym.compare(CORRIDOR, [policy], 20, **options)  # enough to compile for every layout
        started = time.perf_counter()
        [trial] = taugym.compare(CORRIDOR, [policy], 100, seed=SEEDS[0], **options).trials
        times = trial.episodes["seconds"].sum() / (time.perf_counter() - started)
        work = f"compare, {policy}, {options.get('layout', 'mixed')}"
        yield at_least(work, times, "× real time", 1000 if options else None)


def vineyard():
    peer = "PyBullet, 200 rays", bullet_ray_rate(VINEYARD)
    yield versus("Vineyard gym.make", single_rate(VINEYARD), *peer)
    yield versus("Vineyard make_vec, 256 envs", usual := vector_rate(VINEYARD), *peer, 20)
    cost = usual / vector_rate(VINEYARD, length=200)
    yield at_most("Vineyard step, 200 m row over 20 m row", cost, "times", 1.5)
    with one_core():
        ours, bullet = frame_rates(VINEYARD, ATIS, with_mujoco=False)
    yield versus("Vineyard 304×240 grey and depth", ours, "PyBullet", bullet, 20)


def start_up():
    for env_id, policy, *options in FEATURES:
        with tempfile.TemporaryDirectory() as folder:
            cold, _ = in_new_process(
                "-c", FIRST_USE, env_id, policy, *options, NUMBA_CACHE_DIR=folder
            )
        yield at_most(", ".join([f"First use of {env_id}", policy, *options]), cold, "s", 10)
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (in_new_process("-c", FIRST_STEP, NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
        yield at_most("Import to first step, cold", cold, "s", 10)
        yield at_most("Import to first step, warm", warm, "s", 2)
        command = "-m", "taugym", "compare", "--out", f"{folder}/report", "--overwrite"
        seconds = [in_new_process(*command, NUMBA_CACHE_DIR=folder)[0] for _ in range(2)]
        yield at_most("Default `taugym compare`, warm", seconds[1], "s", 30)
