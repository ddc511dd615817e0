"""The event camera beside v2e and EventCV, representations beside tonic, and peak memory."""

import importlib.util
import itertools
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import taugym
from benchmarks.simulator import ATIS, CORRIDOR
from benchmarks.timing import SEEDS, Row, at_most, in_new_process, one_core, rate, versus
from taugym import events, perception
from taugym.evaluation.video import write_video

CONTROL_HZ = 20
PEAK_MEMORY = """
import contextlib, pathlib, taugym.cli
with contextlib.suppress(SystemExit): taugym.cli.main()
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def corridor_frames(size, fps, count, env_id=CORRIDOR, **options):
    """Grey frames from 3 s into a drive."""
    env = gym.make(env_id, threads=1, **options)
    policy, poses = taugym.load_policy("tau-balancing", env), []
    observation, _ = env.reset(seed=SEEDS[0])
    for _ in range(6 * CONTROL_HZ):
        observation, *_, info = env.step(policy.predict(observation)[0])
        poses.append(info["pose"].tolist())
    batch, frames = env.unwrapped.batch, []
    for step in CONTROL_HZ * (3 + np.arange(count) / fps):
        x, y, yaw = (np.interp(step, range(len(poses)), each) for each in np.transpose(poses))
        viewpoint = batch.rig.viewpoints[0]
        viewpoint["position"][:2], viewpoint["yaw"] = (x, y), yaw
        frames.append(
            batch.rig.photograph(batch.everyone, size, ["grey"])["grey"][0, ..., 0].copy()
        )
    return frames


def frame_rate(emulator, frames, fps, preset):
    """The frames play forwards and backwards, so that the scene never jumps."""
    camera, ticks = emulator(frames[0].shape[::-1], preset=preset), itertools.count()
    there_and_back = [(frame,) for frame in frames + frames[-2:0:-1]]
    return rate(lambda frame: camera.step(frame, next(ticks) / fps), there_and_back)


def event_rates(frames, fps, preset):
    """Events a second, ours and EventCV's, from the same frames and with the same noise.

    EventCV undoes sRGB first, and so makes more events. Its time to set up is not counted.
    """
    import eventcv

    clip, ticks = np.array(frames + frames[-2::-1]), itertools.count()
    camera = events.EventCamera(frames[0].shape[::-1], preset=preset)
    shared = {"pos_thres", "neg_thres", "sigma_thres", "cutoff_hz"}
    shared |= {"leak_rate_hz", "shot_noise_rate_hz"}
    settings = camera.model.model_dump(include=shared) | {"refractory_us": 0}
    theirs = partial(eventcv.simulate, fps=fps, upsample="off", **settings)

    def ours():
        return sum(len(camera.step(frame, next(ticks) / fps)) for frame in clip[1:])

    ours()
    seconds = 1 / rate(theirs, [(clip,)]) - 1 / rate(theirs, [(clip[:1],)], 0.2)
    return ours() * rate(ours), len(theirs(clip)) / seconds


def camera():
    has_v2e = importlib.util.find_spec("v2ecore") is not None
    cases = [
        (ATIS, 200, None, 40),
        (ATIS, CONTROL_HZ, None, 40),
        (ATIS, 200, "noisy", 40),
        ((160, 120), 200, "noisy", 40),
        ((640, 480), 200, None, 10),
        ((1280, 720), 200, None, 6),
    ]
    for size, fps, preset, count in cases:
        work = "{}×{} frames to events, {} Hz, {}".format(
            *size, fps, f"`{preset}`" if preset else "default noise"
        )
        frames = corridor_frames(size, fps, count)
        measure = partial(frame_rate, frames=frames, fps=fps)
        with one_core():
            ours = measure(events.EventCamera, preset=preset)
            if has_v2e:
                import torch

                torch.set_num_threads(1)
                yield versus(work, ours, "v2e", measure(events.V2eCamera, preset=preset), 35)
            else:
                yield Row(work, f"{ours:,.0f}/s", "v2e is not importable")
            ours, theirs = event_rates(frames, fps, preset)
            figures = f"{ours / 1e6:.1f} million/s", f"EventCV {theirs / 1e6:.1f} million/s"
            row = versus(f"{work}: events", ours, "EventCV", theirs, 5)
            yield row._replace(ours=figures[0], peer=figures[1])


def representations():
    import tonic

    sensor, frames = events.EventCamera(ATIS), corridor_frames(ATIS, 200, 201)
    second = events.join(sensor.step(frame, tick / 200) for tick, frame in enumerate(frames))
    for ms, target in ((5, None), (50, 10), (1000, 10)):
        ours = second[second["t"] <= ms * 1000]
        theirs = tonic.io.make_structured_array(*(ours[field] for field in "xytp"))
        start, end = ours["t"][[0, -1]].tolist()
        pairs = {
            "Time surface": (
                partial(perception.time_surface, ours, ATIS, end, 3000),
                tonic.transforms.ToTimesurface((*ATIS, 2), dt=end - start, tau=3000),
            ),
            "Voxel grid": (
                partial(perception.voxel_grid, ours, ATIS, start, end, 3),
                tonic.transforms.ToVoxelGrid((*ATIS, 2), n_time_bins=3),
            ),
        }
        for name, (draw, peer) in pairs.items():
            with one_core():
                rates = rate(draw), rate(peer, [(theirs,)])
            work = f"{name} of {ms} ms, {len(ours):,} events"
            yield versus(work, rates[0], "tonic", rates[1], target)


def peak_memory(frames, length, folder):
    """Kilobytes that each command takes, on a video of `length` frames and on its events."""
    there_and_back = itertools.cycle(frames + frames[-2:0:-1])
    pictures = (np.dstack([frame] * 3) for frame in itertools.islice(there_and_back, length))
    write_video(folder / "drive.mp4", pictures, 200)
    chain = ["drive.mp4", "a.aedat4", "a.h5", "a.npz", "a.csv", "a.npy"]
    commands = {}
    for old, new in itertools.pairwise(folder / name for name in chain):
        verb = "emulate" if old.suffix == ".mp4" else "convert"
        commands[f"{verb}, {old.suffix} to {new.suffix}"] = verb, old, new
    commands["show, .npy"] = "show", new, "--size", "ATIS", "--out", folder / "shown.mp4"
    run = partial(in_new_process, "-c", PEAK_MEMORY, "events")
    peaks = {name: run(*words, "--overwrite")[1].split() for name, words in commands.items()}
    assert all(len(printed) > 1 for printed in peaks.values()), "a command failed"
    return {name: int(printed[-1]) for name, printed in peaks.items()}


def memory():
    frames = corridor_frames(ATIS, 200, 100)
    with tempfile.TemporaryDirectory() as folder:
        _compiling, short, long = (peak_memory(frames, n, Path(folder)) for n in (10, 200, 2000))
    for name in short:
        work = f"Peak memory of {name}, at ten times the length"
        yield at_most(work, long[name] / short[name], "times", 1.15)
