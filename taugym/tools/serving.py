"""Publishes the simulator on real middleware, in real time, to rehearse without a robot."""

import contextlib
import shlex
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, Observation
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.core.timing import CONTROL_PERIOD
from taugym.envs.batch import BatchedEnv
from taugym.envs.handover import Handover
from taugym.envs.navigation import Navigation
from taugym.envs.navigation_options import EVENT_OPTIONS
from taugym.envs.sources import simulated_source
from taugym.evaluation.report import set_arguments
from taugym.events import Events, join
from taugym.hardware.lens import Lens
from taugym.hardware.rig import paced
from taugym.hardware.ros.server import JackalServer
from taugym.hardware.yarp.server import FINGER, FINGER_SHUT, SERVED_FORMAT, EventPort, FakeArm
from taugym.perception.memory import windows
from taugym.perception.registry import PERCEPTIONS, channels_of
from taugym.robots.eye import EYE
from taugym.robots.wheeled import JACKAL

NAMESPACE = "taugym_sim"  # not a real robot's, so that a rehearsal cannot move one
_STEP_US, _PACKETS, _UNHURRIED = round(CONTROL_PERIOD * 1e6), 5, 10**9
_PAUSE = 10  # steps before each offer
_PERCEIVING = "perception", "model", "memory"  # options that are for whoever drives


def _verdict(batch: BatchedEnv, outcome: Array) -> str:
    return f"Seed {outcome['seed']}: {batch.metrics.ending(outcome)}."


def _invitation(env_id: str, settings: dict[str, Any]) -> str:
    words = "taugym", "drive", env_id, *set_arguments(settings)
    return f"Serving. Drive it with: {shlex.join(words)}"


def _warm_up(batch: BatchedEnv) -> None:
    batch.reset(batch.everyone)
    batch.act(batch.everyone, np.zeros((1, *batch.action_space.shape)))
    batch.observe(batch.everyone)


def icub_settings(namespace: str) -> dict[str, Any]:
    """The options with which `HandoverICub-v0` meets the served robot."""
    return SERVED_FORMAT | {
        "events_port": f"/{namespace}/AE:o",
        "arm_port": f"/{namespace}/right_arm",
        "intrinsics": [round(each, 2) for each in Lens.of(EYE.camera).intrinsics],
        "eye_position": EYE.position,
        "eye_angles": [round(each, 4) for each in EYE.angles],
        "paddle_radius": EYE.paddle_radius,
        "grasp_joints": {FINGER: FINGER_SHUT},
    }


class _EventsOnly:
    """It has the simulator make events, and leaves the perceiving to whoever drives."""

    channels, has_grid = ("events",), False

    def __init__(self, camera: Camera) -> None:
        """It does not look."""

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        return {}


def _reads_events(options: dict[str, Any]) -> bool:
    if "perception" not in options:
        return not options.keys().isdisjoint(EVENT_OPTIONS)
    return "events" in channels_of(PERCEPTIONS.load(options["perception"]))


def _jackal_settings(batch: Navigation, given: dict[str, Any]) -> dict[str, Any]:
    """The options with which `TTTJackal-v0` meets the served robot, but for its topics."""
    settings = {k: v for k, v in given.items() if k in ("robot", "rate", "camera_yaw")}
    if batch.rig.event_sensor:
        settings |= {"perception": "events"} | {k: given[k] for k in _PERCEIVING if k in given}
    elif batch.options.robot != JACKAL or batch.options.camera_yaw:
        settings["perception"] = "flow-derotated"  # the shipped network knows one mount
    return settings | ({"stale_after": round(2.5 * batch.period, 2)} if batch.period > 0.1 else {})


def _serve_jackal(
    batch: Navigation, ros: str, namespace: str, seeds: Iterable[int], given: dict[str, Any]
) -> Iterator[str]:
    """The robot starts each episode at rest."""
    ids, ticks, options = batch.everyone, paced(batch.period), batch.options
    on_events = batch.rig.event_sensor is not None
    served = JackalServer(ros, namespace, batch.pipeline.camera, options.lidar, on_events)
    with contextlib.closing(served) as server:
        settings = {"ros": ros, "namespace": namespace} | _jackal_settings(batch, given)
        yield _invitation("TTTJackal-v0", settings)
        for seed in seeds:
            batch.reset(ids, batch.seed(seed))
            batch.rig.bodies["speed"] = 0
            while True:
                seen, (outcome,) = batch.observe(ids)
                server.publish(seen, outcome["pose"], seconds := next(ticks) * batch.period)
                if on_events:
                    clock = round(float(batch.rig.viewpoints["time"][0]) * 1e6)
                    server.publish_events(batch.events[0], clock, seconds)
                if outcome["terminated"]:
                    break
                time.sleep(batch.period / 2)  # for the answer to this frame to come
                batch.rig.command(ids, np.array([server.command()]))
            yield _verdict(batch, outcome)


class _ServedLimbs:
    """Puts the simulated hand wherever the control board says that the real one is."""

    def __init__(self, arm: FakeArm) -> None:
        self._arm, self._place, self.close = arm, arm.state()[0], arm.close

    def reset(self, index: int, hand_speed: float) -> None:
        self._place = self._arm.state()[0]

    def follow(self, ids: IntArray, hands: FloatArray) -> None:
        [hand] = hands
        earlier, self._place = self._place, self._arm.state()[0]
        hand[:, :3] = np.linspace(earlier, self._place, len(hand) + 1)[1:]
        hand[:, 3:] = (self._place - earlier) / CONTROL_PERIOD


def _send_step(port: EventPort, events: Events, tick: int) -> None:
    """One control period's events, whose times count from its start, as a few packets."""
    span = _STEP_US // _PACKETS
    for part, start, end in windows(events, 0, _PACKETS, span)[:-1]:
        shifted = part.copy()
        shifted["t"] += tick * _STEP_US
        port.send(shifted, tick * _STEP_US + end, end - start)


def _serve_icub(batch: Handover, namespace: str, seeds: Iterable[int]) -> Iterator[str]:
    """Each offer starts once someone listens and the hand is open."""
    ids, ticks, settings = batch.everyone, paced(CONTROL_PERIOD), icub_settings(namespace)
    batch.rig.limbs = _ServedLimbs(arm := FakeArm(settings["arm_port"]))
    with contextlib.closing(EventPort(settings["events_port"])) as port:
        yield _invitation("HandoverICub-v0", settings)
        for seed in seeds:
            ready = 0
            while ready < _PAUSE:
                _send_step(port, join([]), next(ticks))
                ready = ready + 1 if port.listeners and not arm.state()[1] else 0
            batch.reset(ids, batch.seed(seed))
            outcome = batch.observe(ids)[1][0]
            while not outcome["terminated"]:
                started = _STEP_US * int(batch.rig.robots["steps"][0])
                batch.act(ids, np.array([[0, 0, 0, float(arm.state()[1])]]))
                outcome = batch.observe(ids)[1][0]
                batch.events[0]["t"] -= started
                _send_step(port, batch.events[0], next(ticks))
            yield _verdict(batch, outcome)
        for _ in range(2 * _PAUSE):  # while the hand closes
            _send_step(port, join([]), next(ticks))


def serve(
    env_id: str, ros: str, namespace: str, seeds: Iterable[int], options: dict[str, Any]
) -> Iterator[str]:
    """Yields the command to drive with, once all is up, and then each episode's ending."""
    fixed: dict[str, Any] = {"forecaster": "none", "physics": "kinematic", "delay": 0}
    if issubclass((kind := simulated_source(env_id)).batch_type, Navigation):
        fixed = {"observe": ["lidar"], "perception": _EventsOnly}
        if not _reads_events(options := kind.defaults | options):
            fixed = {"observe": ["image", "lidar"], "perception": "geometric"}
            options = {"image_size": (640, 480)} | options
        fixed["max_episode_steps"] = _UNHURRIED
    simulated = {name: value for name, value in options.items() if name != "model"} | fixed
    with contextlib.closing(kind(1, False, **simulated)) as batch:
        _warm_up(batch)
        if isinstance(batch, Navigation):
            yield from _serve_jackal(batch, ros, namespace, seeds, options)
        elif isinstance(batch, Handover) and batch.options.has_events:
            yield from _serve_icub(batch, namespace, seeds)
        else:
            raise UsageError('A served handover needs tracker="events".')
