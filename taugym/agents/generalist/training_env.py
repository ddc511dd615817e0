"""The generalists' training environment: every speed and mount, in every kind of world."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn

from taugym.agents.generalist.cost_to_go import COST_MAP, survey
from taugym.agents.generalist.depth_noise import DEPTH_NOISE, add_noise, draw_noise
from taugym.agents.generalist.teacher import PRIVILEGED, TEACHER_STATE, teach
from taugym.agents.generalist.thickets import THICKETS
from taugym.agents.layouts import FAMILIES, spelled_out
from taugym.controllers.fitting import Embodiment
from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.camera import FIELD_OF_VIEW
from taugym.core.grid import MIN_SPEED
from taugym.core.seeds import following
from taugym.robots.wheeled import JACKAL
from taugym.sim.rig import RigConfig, SimulatedRig
from taugym.sim.worlds.materials import Texture
from taugym.tasks.navigate import NavigationTerms
from taugym.trained.generalist import speed_share
from taugym.trained.generalist.memory import MEMORY, ROBOT_SPEC, spec_of
from taugym.trained.generalist.surroundings import SIZE, SURROUNDINGS, scan_surroundings

PERIOD = 0.1  # seconds. Twice the usual step gives twice the driving for the same work
WIDTH = SIZE + PRIVILEGED.itemsize // 4
_SPEEDS = [0.3, 0.5, 0.75, 1, 1.5, 2], [0.04, 0.05, 0.06, 0.47, 0.13, 0.25]  # m/s, and shares
# Shares of episodes.
_ESTIMATED, _REMOUNTED, _SHAKEN, _DELAYED, _FORGETFUL, _RETRIED = 0.25, 0.25, 0.15, 0.4, 0.05, 0.5


class _LayoutBatch:
    """Robots that share a layout: "thickets", or one such as "corridor/L"."""

    def __init__(self, layout: str, count: int, sets_speed: bool) -> None:
        source: Any = THICKETS
        self.layouts, (family, _, name) = {layout}, layout.partition("/")
        if name:
            source = FAMILIES[family].source([name], Texture.RICH, 20.0)
            self.layouts = spelled_out(family, [name])
        channels = ["cell_depth"] + ["goal"] * sets_speed
        varied = {"delay": (0.0, 0.2), "odometry_noise": (0.0, 0.05)}
        self.rig = SimulatedRig(source, count, RigConfig(period=PERIOD), channels, varied)
        self.sets_speed, self.everyone = sets_speed, np.arange(count)
        self.terms = NavigationTerms(count, 1.0, sets_speed, 2000, latch=True)
        self.specs = np.full(count, spec_of(Embodiment(), FIELD_OF_VIEW, 1.0), ROBOT_SPEC)
        self.memory, self.noise = np.zeros(count, MEMORY), np.zeros(count, DEPTH_NOISE)
        self.maps, self.teacher = np.zeros(count, COST_MAP), np.zeros(count, TEACHER_STATE)
        self.forgetful, self.returns = np.zeros(count, bool), np.zeros(count)
        self.seeds = np.zeros(count, np.int64)

    def _fit_out(self, index: int) -> None:
        """Draw the robot from its episode's seed. What it is told of its mount is a little off."""
        random = np.random.default_rng(self.seeds[index])
        spec, drawn = self.specs[index], self.rig.randomization.drawn[index]
        shares = _ESTIMATED, _REMOUNTED, _SHAKEN, _DELAYED, _FORGETFUL
        estimated, remounted, shaken, delayed, forgetful = random.random(5) < shares
        height, pitch, fov = JACKAL.camera_height, 0.0, FIELD_OF_VIEW
        if remounted:
            height = random.choice([height, random.uniform(0.12, 0.3), random.uniform(0.2, 1.0)])
            pitch = random.uniform(-0.1, 0.3) * (random.random() < 0.6)
            fov += random.uniform(-0.4, 0.3) * (random.random() < 0.3)
        spec["camera_height"], spec["pitch"], spec["exact_grid"] = height, pitch, not estimated
        spec["spread"], spec["spread_up"] = np.tan(fov / 2) * np.array([1, Embodiment().aspect])
        spec["top_speed"] = speed = random.choice(_SPEEDS[0], p=_SPEEDS[1])
        off = random.uniform(-1, 1, 3) * shaken
        drawn["camera_height"], drawn["fov"] = height * (1 + 0.1 * off[0]), fov + 0.07 * off[1]
        drawn["camera_pitch"] = pitch + 0.05 * off[2]
        drawn["delay"] *= delayed
        drawn["odometry_noise"] *= shaken
        self.rig.bodies["speed"][index] = speed * (not self.sets_speed)
        self.forgetful[index] = forgetful

    def reset(self, ids: IntArray) -> None:
        left = ids
        while len(left):
            self.rig.reset(left, self.seeds[left], float(not self.sets_speed))
            left = left[~survey(self.rig.worlds, left, self.maps)]
            self.seeds[left] = following(self.seeds[left])
        for index in ids.tolist():
            self._fit_out(index)
        self.memory[ids], self.returns[ids] = 0, 0
        draw_noise(self.noise, ids, self.seeds[ids], self.specs["exact_grid"][ids])

    def observe(self, ids: IntArray) -> tuple[FloatArray, Array]:
        """Surroundings and privileged values side by side, and the outcomes."""
        rig, whole = self.rig, len(ids) == len(self.everyone)
        elapsed, velocity, channels = rig.read(ids)
        add_noise(self.noise, ids, PERIOD, tau := channels["cell_depth"])
        tau /= np.maximum(velocity[:, :1, None], MIN_SPEED)
        self.memory[self.forgetful & whole] = 0  # as in a program that drops the state
        memory = self.memory if whole else self.memory[ids]
        seen, hints = np.empty(len(ids), SURROUNDINGS), np.empty(len(ids), PRIVILEGED)
        goals = channels.get("goal", np.empty((len(ids), 0), np.float32))
        scan_surroundings(tau, velocity, elapsed, goals, self.specs[ids], memory, seen)
        if not whole:
            self.memory[ids] = memory
        outcomes = self.terms.measure(rig.worlds, rig.bodies, self.seeds, ids)
        truth = rig.worlds, rig.bodies, rig.people, self.maps
        own = self.specs["top_speed"].copy(), rig.randomization.drawn["delay"].copy()
        teach(*truth, ids, *own, outcomes, self.teacher, hints)
        return np.hstack([each[:, None].view(np.float32) for each in (seen, hints)]), outcomes

    def step(
        self, actions: FloatArray, failure_cost: float, random: np.random.Generator
    ) -> tuple[Any, ...]:
        speeds = self.specs["top_speed"]
        if self.sets_speed:
            speeds = speeds * speed_share(actions[:, 1], speeds)
        turn_rates = actions[:, 0].clip(-1, 1) * JACKAL.full_turn_rate
        self.rig.command(self.everyone, np.column_stack([speeds, turn_rates]))
        seen, outcomes = self.observe(self.everyone)
        failed = outcomes["terminated"] & ~outcomes["is_success"]
        rewards = (self.teacher["reward"] - failure_cost * failed).astype(np.float32)
        self.returns += rewards
        done = outcomes["terminated"] | outcomes["truncated"] | self.teacher["given_up"]
        infos: list[dict[str, Any]] = [{}] * len(done)
        if len(ended := done.nonzero()[0]):
            for index in ended.tolist():
                infos[index] = {
                    "is_success": outcomes["is_success"][index],
                    "terminal_observation": seen[index].copy(),
                    "TimeLimit.truncated": not outcomes["terminated"][index],
                    "episode": {"r": self.returns[index], "l": self.rig.bodies["steps"][index]},
                }
            # Failures are rare and teach the most, so some are tried again.
            moving_on = ended[
                outcomes["is_success"][ended] | (random.random(len(ended)) > _RETRIED)
            ]
            self.seeds[moving_on] = following(self.seeds[moving_on])
            self.reset(ended)
            seen[ended] = self.observe(ended)[0]
        return seen, rewards, done, infos


class TrainingEnv(VecEnv):
    """An observation is `SURROUNDINGS` and then `PRIVILEGED`. An action is as the network gives it.

    Args:
        batches: The number of robots in each layout.
        sets_speed: Whether the control is `turn+speed`.
    """

    failure_cost = 10.0  # a second of progress at the top speed earns 1

    def __init__(self, batches: Mapping[str, int], sets_speed: bool) -> None:
        self.batches = [
            _LayoutBatch(layout, count, sets_speed) for layout, count in batches.items()
        ]
        self.layouts = {name for each in self.batches for name in each.layouts}
        self._ends = np.cumsum(list(batches.values()))
        self.render_mode = None
        actions = spaces.Box(-JACKAL.max_speed, JACKAL.max_speed, (1 + sets_speed,))
        super().__init__(int(self._ends[-1]), spaces.Box(-np.inf, np.inf, (WIDTH,)), actions)

    def seed(self, seed: int | None = None) -> Sequence[int]:
        seeds, self._random = (seed or 0) + np.arange(self.num_envs), np.random.default_rng(seed)
        for each, own in zip(self.batches, np.split(seeds, self._ends[:-1]), strict=True):
            each.seeds[:] = own
        return list(seeds)

    def reset(self) -> FloatArray:
        for each in self.batches:
            each.reset(each.everyone)
        return np.concatenate([each.observe(each.everyone)[0] for each in self.batches])

    def step_async(self, actions: FloatArray) -> None:
        self._actions = np.split(actions, self._ends[:-1])

    def step_wait(self) -> VecEnvStepReturn:
        pairs = zip(self.batches, self._actions, strict=True)
        steps = (each.step(own, self.failure_cost, self._random) for each, own in pairs)
        *arrays, infos = zip(*steps, strict=True)
        seen, rewards, done = map(np.concatenate, arrays)
        return seen, rewards, done, [info for each in infos for info in each]

    def close(self) -> None:
        """Kinematic rigs hold nothing open."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("This has no separate environments.")

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        raise NotImplementedError("This has no separate environments.")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
