"""The networks beside PyTorch, and whole steps with each perception."""

import importlib.util
import itertools
import statistics
import time

import gymnasium as gym
import numpy as np

import taugym
from benchmarks.peers import BulletPeer
from benchmarks.simulator import ATIS, CORRIDOR, VINEYARD, vector_rate
from benchmarks.sweep import OpenCvSweep
from benchmarks.timing import SEEDS, at_least, at_most, one_core, rate, tour, versus
from taugym import events, perception
from taugym.core.camera import Camera
from taugym.core.timing import CONTROL_PERIOD

HANDOVER = "Handover-v0"


def real_time(env_id, policy_name, steps=200, **options):
    """Simulated seconds in a second, with the policy and resets, on one core."""
    with one_core():
        env = gym.make(env_id, threads=1, **options)
        policy, done, spent = taugym.load_policy(policy_name, env), 0, 0.0
        env.reset(seed=0), env.step(env.action_space.sample())
        for seed in SEEDS:
            started, state = time.perf_counter(), None
            observation, _ = env.reset(seed=seed)
            for _ in range(steps):
                action, state = policy.predict(observation, state)
                observation, _, terminated, truncated, _ = env.step(action)
                done += 1
                if terminated or truncated:
                    break
            spent += time.perf_counter() - started
    return done * CONTROL_PERIOD / spent


def eager_rate(model, *inputs):
    import torch

    torch.set_num_threads(1)
    with torch.inference_mode():
        return rate(model.eval(), [tuple(map(torch.from_numpy, inputs))])


def frames():
    import torch

    from taugym.learning.depth.network import load_weights
    from taugym.learning.depth.training import WEIGHTS
    from taugym.perception.frames import as_planes
    from taugym.perception.mobilenettt import DepthNetwork

    env = gym.make(CORRIDOR, observe=["image"])
    pair = env.reset(seed=SEEDS[0])[0]["image"], env.step([0])[0]["image"]
    ours, model, planes = DepthNetwork(), load_weights(WEIGHTS), as_planes(*pair)[None]
    with one_core():
        yield versus("MobileNeTTT", rate(ours, [pair]), "PyTorch", eager_rate(model, planes), 4)
    expected = torch.cat(model(torch.from_numpy(planes))).detach().numpy()
    yield at_most("MobileNeTTT, difference", np.abs(ours(*pair) - expected).max(), "m", 1e-3)
    for name, target in ("mobilenettt", 20), ("flow", 10), ("flow-derotated", 10):
        pace = real_time(CORRIDOR, "tau-balancing", perception=name)
        yield at_least(f"Corridor loop, {name}", pace, "× real time", target)
    pace = real_time(VINEYARD, "tau-rows", perception="mobilenettt")
    yield at_least("Vineyard loop, mobilenettt", pace, "× real time")


def posed_frames(size, count=60):
    """What `estimate` takes along a simulated drive: frames, seconds, velocities and poses."""
    env = gym.make(CORRIDOR, layout="clutter", observe=["image"], image_size=size)
    policy, (seen, _), steps = (
        taugym.load_policy("tau-balancing", env),
        env.reset(seed=SEEDS[0]),
        [],
    )
    for _ in range(count):
        seen, *_, info = env.step(policy.predict(seen)[0])
        (x, y, heading), pose = info["pose"], np.eye(4)
        cos, sin = np.cos(heading), np.sin(heading)
        pose[:3] = [[sin, 0, cos, x], [-cos, 0, sin, y], [0, -1, 0, 0.4]]
        steps.append((seen["image"], CONTROL_PERIOD, *seen["velocity"].tolist(), pose))
    return steps


def depth_from_motion():
    with one_core():
        for size in (160, 120), (640, 480), (1242, 376):
            steps, camera = posed_frames(size), Camera(size)
            peer = rate(OpenCvSweep(camera).estimate, steps)
            for name, target in ("parallax", 5), ("fused", None):
                estimator, ticks = perception.TauEstimator(name), itertools.count()

                def ours(frame, period, *motion, estimator=estimator, ticks=ticks):
                    estimator.step(frame, next(ticks) * period, *motion)

                label = "{}, {}×{} frames".format(name, *size)
                yield versus(label, rate(ours, steps), "OpenCV sweep", peer, target)
    for name, target in ("parallax", None), ("fused", 15):
        pace = real_time(CORRIDOR, "tau-gap", perception=name, randomize=True)
        yield at_least(f"Corridor loop, {name}, randomize=True", pace, "× real time", target)
    pace = real_time(CORRIDOR, "tau-gap", perception="fused")
    yield at_least("Corridor loop, fused", pace, "× real time", 15)
    pace = vector_rate(CORRIDOR, 16, perception="fused")
    yield at_least("make_vec, 16 envs, fused", pace, " steps/s")


def driven_events(size, count=60):
    """Each step's events, and its velocity."""
    env = gym.make(CORRIDOR, layout="clutter", perception="event-parallax", sensor_size=size)
    env.reset(seed=SEEDS[0])
    velocities = (env.step([0.3 * np.cos(step / 5)])[0]["velocity"] for step in range(count))
    return [(env.unwrapped.events(), *each.tolist()) for each in velocities]


def depth_from_events():
    with one_core():
        for size in (160, 120), (640, 480):
            steps = driven_events(size)
            for name in "event-parallax", "event-fused":
                estimator, seconds = perception.TauEstimator(name, sensor_size=size), []
                for _ in range(4):
                    estimator.reset()
                    started = time.perf_counter()
                    for index, (batch, *velocity) in enumerate(steps, 1):
                        estimator.step(batch, index * CONTROL_PERIOD, *velocity)
                    seconds.append(time.perf_counter() - started)
                lasts = len(steps) * CONTROL_PERIOD
                millions = sum(len(step[0]) for step in steps) / lasts / 1e6
                label = "{}, {}×{}, {:.1f} million events/s".format(name, *size, millions)
                yield at_least(label, lasts / min(seconds), "× real time", 2)
    pace = real_time(CORRIDOR, "tau-gap", perception="event-fused")
    yield at_least("Corridor loop, event-fused", pace, "× real time")


def atis_rates(seed):
    """Rendering and then emulating, along a drive at 200 frames a second: ours, and the peers'."""
    env, poses = tour(CORRIDOR, seed, count=4)
    batch, creep = env.unwrapped.batch, [*range(8), *range(8, 0, -1)]

    def pace(emulator, picture, seconds):
        def both(pose):
            tick = next(ticks) // len(poses)
            cameras[tuple(pose)].step(picture(ahead(pose, creep[tick % 16])), tick / 200)

        cameras = {tuple(pose): emulator(ATIS) for pose in poses}
        ticks = itertools.count(len(poses) - 1)  # `rate` starts with one call of its own
        return rate(both, [(pose,) for pose in poses], seconds)

    def ahead(pose, steps):
        x, y, heading = pose
        return x + np.cos(heading) * steps / 200, y + np.sin(heading) * steps / 200, heading

    def ours(pose):
        viewpoint = batch.rig.viewpoints[0]
        viewpoint["position"][:2], viewpoint["yaw"] = pose[:2], pose[2]
        return batch.rig.photograph(batch.everyone, ATIS, ["grey"])["grey"][0, ..., 0]

    def theirs(pose):
        return np.asarray(bullet.picture(pose, ATIS)[0], np.uint8).reshape(*ATIS[::-1], 4)[..., :3]

    bullet, found = BulletPeer(batch.rig.worlds), [pace(events.EventCamera, ours, 0.4)]
    return found + (
        [pace(events.V2eCamera, theirs, 0.01)] if importlib.util.find_spec("v2ecore") else []
    )


def event_loops():
    with one_core():
        ours, *peer = map(statistics.harmonic_mean, zip(*map(atis_rates, SEEDS), strict=True))
    yield at_least("ATIS in the corridor, rendered and emulated", ours, " frames/s", 1000)
    if peer:
        yield versus("The same", ours, "PyBullet then v2e", peer[0], 25)
        pace = real_time("EventCorridor-v0", "tau-balancing", 20, emulator="v2e")
        yield at_least("EventCorridor-v0, emulator=v2e", pace, "× real time")
    yield at_least(
        "EventCorridor-v0", real_time("EventCorridor-v0", "tau-balancing"), "× real time", 10
    )
    pace = real_time("EventVineyard-v0", "tau-rows", 50)
    yield at_least("EventVineyard-v0", pace, "× real time", 20)


def tracking_seconds(seed):
    """Time to track, alone and with a forecast after every update; and the number of updates."""
    env, lstm = (
        gym.make(HANDOVER, preset="noisy", tracker="ideal", memory="none"),
        perception.load_forecaster("lstm-3d"),
    )
    env.reset(seed=seed)
    batches = []
    while not env.step(np.zeros(4))[2]:
        batches.append(env.unwrapped.events())
    stream, tracker = events.join(batches), perception.CircleTracker(ATIS)
    ends = np.arange(5000, stream["t"][-1], 5000)
    parts, history = (
        np.split(stream, stream["t"].searchsorted(ends, "right")),
        np.float32([[[150, 100, 20, 0.03]] * lstm.w_in]),
    )
    found = []
    for forecasting in False, False, True:
        tracker.reset(0)
        started = time.perf_counter()
        for part, end in zip(parts, ends.tolist(), strict=False):
            tracker.step(part, end)
            if forecasting:
                lstm.forecast(history)
        found.append(time.perf_counter() - started)
    return *found[1:], len(ends)


def handover():
    from taugym.learning.tracks.network import TrackLstm

    with one_core():
        alone, both, updates = np.sum([*map(tracking_seconds, SEEDS)], axis=0)
        track, lstm = np.float32([[[150, 100, 20, 0.03]] * 5]), perception.load_forecaster("lstm")
        yield versus(
            "LSTM, 5 in and 15 out",
            rate(lstm.run, [(track,)]),
            "PyTorch",
            eager_rate(TrackLstm(15, False), track),
            5,
        )
    yield at_least("Tracker, noisy events", updates * 0.005 / alone, "× real time", 10)
    yield at_most("Tracker update and forecast", 1e3 * both / updates, "ms", 0.4)
    yield at_least("Handover loop, events", real_time(HANDOVER, "intercept"), "× real time", 12)
    pace = real_time(HANDOVER, "intercept", preset="noisy", physics="bullet")
    yield at_least("Handover loop, noisy events and bullet", pace, "× real time")
    yield at_least(
        "Handover make_vec, 256 envs, ideal tracker",
        vector_rate(HANDOVER, tracker="ideal"),
        " steps/s",
        20_000,
    )
