"""Publishes the simulator on real middleware, in real time, to rehearse without a robot."""

import contextlib
import itertools
import shlex
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from taugym.core.arrays import Array, FloatArray
from taugym.core.errors import UsageError
from taugym.core.eye import EYE
from taugym.core.lens import Lens
from taugym.core.robot import CONTROL_PERIOD
from taugym.envs.adapters import batch_type
from taugym.envs.batch import Batch
from taugym.envs.handover import Handover
from taugym.envs.navigation import Navigation
from taugym.evaluation.report import set_arguments
from taugym.hardware.ros.server import JackalServer
from taugym.hardware.yarp.server import FINGER, FINGER_SHUT, SERVED_FORMAT, EventPort, FakeArm

NAMESPACE = "taugym_sim"  # not a real robot's, so that a rehearsal cannot move one
_STEP_US, _PACKETS, _UNHURRIED = round(CONTROL_PERIOD * 1e6), 5, 10**9
Say = Callable[[str], None]


def _ticks() -> Iterator[float]:
    """The time of each control step, as it comes. A late step delays those after it."""
    due = time.monotonic()
    for count in itertools.count():
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due, time.monotonic() - CONTROL_PERIOD) + CONTROL_PERIOD
        yield count * CONTROL_PERIOD


def _verdict(batch: Batch, outcome: Array) -> str:
    ending = next(text for key, text in batch.scorecard.endings.items() if outcome[key])
    return f"Seed {outcome['seed']}: {ending}."


def jackal_settings(ros: str, namespace: str) -> dict[str, Any]:
    return {"ros": ros, "namespace": namespace}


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


def _serve_jackal(batch: Navigation, server: JackalServer, seeds: Iterator[int], say: Say) -> None:
    """The robot starts each episode at rest."""
    ids, ticks, started = batch.everyone, _ticks(), time.time()
    for seed in seeds:
        batch.reset(ids, batch.seed(seed))
        batch.rig.bodies["speed"] = 0
        while True:
            seen, (outcome,) = batch.observe(ids)
            server.publish(
                seen["image"][0], seen["velocity"][0], outcome["pose"], started + next(ticks)
            )
            if outcome["terminated"]:
                break
            time.sleep(CONTROL_PERIOD / 2)  # for the answer to this frame to come
            batch.rig.command(ids, np.array([server.command()]))
        say(_verdict(batch, outcome))


class _ServedLimbs:
    """Puts the simulated hand wherever the control board says that the real one is."""

    def __init__(self, arm: FakeArm) -> None:
        self._arm, self._place, self.close = arm, arm.state()[0], arm.close

    def reset(self, index: int) -> None:
        self._place = self._arm.state()[0]

    def follow(self, index: int, hand: FloatArray) -> None:
        earlier, self._place = self._place, self._arm.state()[0]
        hand[:, :3] = np.linspace(earlier, self._place, len(hand) + 1)[1:]
        hand[:, 3:] = (self._place - earlier) / CONTROL_PERIOD


def _serve_icub(
    batch: Handover, port: EventPort, arm: FakeArm, seeds: Iterator[int], say: Say
) -> None:
    """Each offer starts once someone listens and the hand is open."""
    ids, ticks, batch.rig.limbs = batch.everyone, _ticks(), _ServedLimbs(arm)

    def send(fresh: bool) -> None:
        now, events = (
            round(next(ticks) * 1e6) + _STEP_US,
            batch.events[0][: None if fresh else 0].copy(),
        )
        events["t"] += now - _STEP_US * int(batch.rig.robots["steps"][0])
        ends = now - _STEP_US // _PACKETS * np.arange(_PACKETS)[::-1]
        for part, end in zip(
            np.split(events, events["t"].searchsorted(ends, "right")), ends.tolist(), strict=False
        ):
            port.send(part, end, _STEP_US // _PACKETS)

    for seed in seeds:
        batch.reset(ids, batch.seed(seed))
        outcome = batch.observe(ids)[1][0]
        for _ in range(10):
            send(False)
            while not port.listeners or arm.state()[1]:
                send(False)
        while not outcome["terminated"]:
            batch.act(ids, np.array([[0, 0, 0, float(arm.state()[1])]]))
            outcome = batch.observe(ids)[1][0]
            send(True)
        say(_verdict(batch, outcome))
    for _ in range(20):  # while the hand closes
        send(False)


def serve(
    env_id: str,
    ros: str,
    namespace: str,
    seed: int,
    episodes: int | None,
    say: Say,
    options: dict[str, Any],
) -> None:
    """`say` gets the options to drive with, once all is up, and then each episode's ending."""
    kind, seeds = batch_type(env_id), itertools.islice(itertools.count(seed), episodes)
    with contextlib.ExitStack() as stack:

        def warmed(batch: Any) -> Any:
            stack.callback(batch.close)
            batch.reset(batch.everyone)
            batch.act(batch.everyone, np.zeros((1, *batch.action_space.shape)))
            batch.observe(batch.everyone)
            return batch

        if issubclass(kind, Navigation):
            fixed = {
                "observe": ["image"],
                "perception": "geometric",
                "max_episode_steps": _UNHURRIED,
            }
            driven = warmed(kind(1, False, **{"image_size": (640, 480)} | options | fixed))
            server = stack.enter_context(
                contextlib.closing(JackalServer(ros, namespace, driven.options.camera))
            )
            say(drive_command("TTTJackal-v0", jackal_settings(ros, namespace)))
            _serve_jackal(driven, server, seeds, say)
        elif kind is Handover:
            settings = icub_settings(namespace)
            fixed = {"forecaster": "none", "physics": "kinematic", "delay": 0, "tracker": "events"}
            offered = warmed(Handover(1, False, **options | fixed))
            port = stack.enter_context(contextlib.closing(EventPort(settings["events_port"])))
            arm = stack.enter_context(contextlib.closing(FakeArm(settings["arm_port"])))
            say(drive_command("HandoverICub-v0", settings))
            _serve_icub(offered, port, arm, seeds, say)
        else:
            raise UsageError(f"{env_id} is not simulated, so it cannot be served.")


def drive_command(env_id: str, settings: dict[str, Any]) -> str:
    words = "taugym", "drive", env_id, *set_arguments(settings)
    return f"Serving. Drive it with: {shlex.join(words)}"
