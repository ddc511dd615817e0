"""`Handover-v0`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, field_validator, model_validator

from taugym.core.arrays import Array, ByteArray, IntArray, Observation
from taugym.core.errors import UsageError, unknown
from taugym.core.settings import Parsed, field
from taugym.envs.adapters import SingleEnv, init_with
from taugym.envs.batch import BatchedEnv
from taugym.envs.event_parts import camera_maker
from taugym.envs.options import THREADS, EventOptions, MemoryName, Options, TaskOptions
from taugym.envs.vector import NativeVectorEnv
from taugym.jit.threads import available_threads, spread
from taugym.perception.tracking.forecasters import Forecaster, Oracle, load_forecaster
from taugym.perception.tracking.handover import EventCircles, HandoverPerception, TrueCircles
from taugym.robots import arm
from taugym.robots.eye import EYE
from taugym.sim.handover.eye_sensor import EyeSensor
from taugym.sim.handover.joints import JointedArms
from taugym.sim.handover.motions import motion_of
from taugym.sim.handover.rig import SUBSTEP, HandoverRig, Ranges
from taugym.sim.plan_view import PlanView
from taugym.sim.worlds.materials import Texture
from taugym.tasks import grasp
from taugym.tasks.metrics import Metrics
from taugym.tasks.runner import TaskRunner

_TORSO = np.array([[[-0.08, -0.12], [0.06, -0.12], [0.06, 0.12], [-0.08, 0.12]]])
_ROBOTS_A_THREAD = 48  # at least, or handing them over takes longer than it saves
MOTIONS = "varied", "passing", "periodic"
Delay = Annotated[float, Field(ge=0, le=arm.MAX_DELAY)]
HandSpeed = Annotated[float, Field(ge=0.02, le=1)]
Pixels = Annotated[float, Field(ge=0, le=10)]
_RANGED = {
    "delay": f"from 0 to {arm.MAX_DELAY:g} s",
    "hand_speed": "from 0.02 to 1 m/s",
    "track_noise": "from 0 to 10 px",
}


def _ends(value: float | tuple[float, float]) -> tuple[float, float]:
    return value if isinstance(value, tuple) else (value, value)


class ForecastOptions(Options):
    forecaster: Literal[
        "lstm-3d", "lstm", "linear", "quadratic", "sinusoidal", "none", "oracle"
    ] = Field(default="lstm-3d", description="what fills `forecast`")
    model: Parsed[Path | None] = field(
        default=None, description="your own LSTM, in place of a forecaster"
    )
    memory: MemoryName | None = Field(
        default=None, description="adds a memory of events: mesa, memo, ..."
    )

    @classmethod
    def check_names(cls, given: dict[str, Any]) -> None:
        if Path(name := str(given.get("forecaster", "lstm"))).exists() and name not in cls.choices(
            "forecaster"
        ):
            raise UsageError(
                f"A forecaster of your own goes in the option model, as in model={name}."
            )
        super().check_names(given)

    @model_validator(mode="after")
    def _one_forecaster(self) -> Self:
        if self.model and "forecaster" in self.model_fields_set:
            raise ValueError("give model or forecaster, not both")
        return self

    def load_forecaster(self) -> Forecaster | Oracle:
        return (
            Oracle()
            if self.forecaster == "oracle"
            else load_forecaster(self.model or self.forecaster)
        )


class HandoverOptions(EventOptions, TaskOptions, ForecastOptions):
    physics: Literal["kinematic", "joints", "bullet"] = Field(  # type: ignore[assignment]
        default="kinematic", description="a free hand, joints with limits and lag, or PyBullet"
    )
    tracker: Literal["events", "ideal"] = Field(
        default="events", description="what finds the paddle"
    )
    track_noise: Pixels | tuple[Pixels, Pixels] = Field(
        default=0, description="pixels of error for the ideal tracker, or a range"
    )
    motion: Parsed[tuple[str, ...] | Path] = field(
        default=("varied",),
        description=f"how the person moves: {', '.join(MOTIONS)}, several of them, or your tracks",
    )
    delay: Delay | tuple[Delay, Delay] = Field(
        default=0.1, description="seconds until a command acts, or a range"
    )
    hand_speed: HandSpeed | tuple[HandSpeed, HandSpeed] = Field(
        default=arm.MAX_SPEED, description="m/s at a full action, or a range"
    )
    texture: Literal["rich", "sparse", "plain"] = Field(
        default="rich", description="detail on surfaces"
    )
    max_episode_steps: int | None = Field(
        default=None, ge=1, description="by default, the whole offer"
    )
    threads: int | None = THREADS

    @field_validator("motion", mode="before")
    @classmethod
    def _names_or_tracks(cls, value: Any) -> Any:
        names = tuple(value) if isinstance(value, list | tuple) else (value,)
        if names and all(each in MOTIONS for each in names):
            return names
        if len(names) != 1 or not isinstance(value := names[0], str | Path):
            raise ValueError(f"give some of {', '.join(MOTIONS)}, or one file or folder of tracks")
        if (path := Path(value)).exists():
            return path
        if path.suffix or path.parent.name:
            raise UsageError(f"{path} (motion) does not exist.")
        raise unknown("motion", value, MOTIONS)

    @field_validator(*_RANGED, mode="wrap")
    @classmethod
    def _value_or_range(cls, value: Any, checked: Any, about: Any) -> Any:
        try:
            low, high = _ends(found := checked(value))
        except ValueError:
            low, high = 1, 0
        if low > high:
            raise ValueError(f"give a number {_RANGED[about.field_name]}, or a rising pair of them")
        return found

    @model_validator(mode="after")
    def _used(self) -> Self:
        if self.track_noise and self.tracker != "ideal":
            raise ValueError('track_noise needs tracker="ideal"')
        stray = EventOptions.model_fields.keys() & self.model_fields_set
        if stray and not self.has_events:
            raise ValueError(f'{min(stray)} needs tracker="events"')
        return self

    @property
    def has_events(self) -> bool:
        return self.tracker == "events" or self.memory is not None

    @property
    def varies_sensor(self) -> bool:
        return self.randomize_sensor is not False

    @property
    def for_policies(self) -> dict[str, Any]:
        fixed = {"delay": self.delay, "hand_speed": self.hand_speed}
        return {name: value for name, value in fixed.items() if not isinstance(value, tuple)}

    @property
    def useful_batch_size(self) -> int:
        return 8 if self.has_events or self.physics == "bullet" else super().useful_batch_size


class Handover(BatchedEnv):
    options_type = HandoverOptions
    options: HandoverOptions
    metrics = Metrics.of(grasp.Grasp)
    shipped_agent = "ppo-handover.onnx"
    usual_policies = "intercept", "reactive", "ppo", "still"

    def __init__(self, count: int, drawn: bool = False, **given: Any) -> None:
        super().__init__(count, drawn)
        self.options = options = self.options_type.checked(given)
        threads, texture = options.threads or available_threads(), Texture[options.texture.upper()]
        ranges = Ranges(*(_ends(getattr(options, name)) for name in _RANGED))
        self.rig = rig = HandoverRig(count, motion_of(options.motion), int(texture), ranges)
        if options.has_events:
            rig.event_sensor = EyeSensor(
                rig.scene, *camera_maker(options, EYE.camera.size, threads)
            )
        if options.physics == "bullet":
            from taugym.sim.bullet.icub import BulletArms

            rig.limbs = BulletArms(count, SUBSTEP, threads)
        elif options.physics == "joints":
            rig.limbs = JointedArms(count, SUBSTEP, threads)
        tracker = EventCircles(count, threads) if options.tracker == "events" else TrueCircles()
        rig.shows_future = isinstance(forecaster := options.load_forecaster(), Oracle)
        self.perception = HandoverPerception(tracker, forecaster, count, options.memory)
        self._threads = 1 if options.has_events else threads  # or else the cameras share them
        self.observation_space, self.action_space = self.perception.space(), spaces.Box(-1, 1, (4,))
        self._endings = np.zeros(count, grasp.OUTCOME)
        task = options.task or "grasp"
        self.task = TaskRunner(grasp.Grasp, task, options.reward_weights, self.seeds)
        self.metrics, self._actions = self.task.metrics, np.zeros((count, 4))
        self._latest: dict[int, tuple[Observation, Array]] = {}

    def _reset(self, ids: IntArray, seeds: IntArray, options: dict[str, Any]) -> None:
        for name in options:
            raise unknown("reset option", name, [])
        self.rig.reset(ids, seeds)
        self.task.reset(ids, seeds)
        self._actions[ids] = 0

    def act(self, ids: IntArray, actions: Array) -> None:
        commands = arm.hand_commands(actions, self.rig.hand_speeds(ids)[:, None])
        self.rig.command(ids, commands)
        self.perception.commanded(ids, commands)
        if self.task.is_custom:
            self._actions[ids] = actions.clip(-1, 1)

    def _observe_rows(
        self, start: int, stop: int, ids: IntArray, outcomes: Array, parts: dict[int, Observation]
    ) -> None:
        rig, ids, outcomes = self.rig, ids[start:stop], outcomes[start:stop]
        reading = rig.read(ids)
        parts[start] = observation = self.perception.observe(ids, reading)
        if rig.event_sensor:
            self.events.update(zip(ids.tolist(), reading.channels["events"], strict=True))
        step_limit = self.options.max_episode_steps or 0
        grasp.evaluate(rig.robots, rig.scripts, ids, step_limit, self._endings, outcomes)
        outcomes["seed"], outcomes["target_px"] = self.seeds[ids], reading.channels["target_px"]
        outcomes["tracked_px"] = observation["target"][:, :3]

    def observe(self, ids: IntArray) -> tuple[Observation, Array]:
        outcomes, parts = np.zeros(len(ids), grasp.OUTCOME), dict[int, Observation]()
        threads = min(self._threads, len(ids) // _ROBOTS_A_THREAD)
        spread(self._observe_rows, len(ids), threads, ids, outcomes, parts)
        observation, *more = (parts[start] for start in sorted(parts))
        for key, first in observation.items() if more else ():
            observation[key] = np.concatenate([first, *(each[key] for each in more)])
        if self.task.changes_outcomes:
            time = self.rig.robots["steps"][ids] * self.period
            outcomes = self.task.apply(ids, outcomes, time, self._actions[ids])
        if self.drawn:
            self.keep_for_drawing(ids, observation, outcomes)
        return observation, outcomes

    def keep_for_drawing(self, ids: IntArray, observations: Observation, outcomes: Array) -> None:
        for row, index in enumerate(ids.tolist()):
            seen = {key: value[row].copy() for key, value in observations.items()}
            self._latest[index] = seen, outcomes[row].copy()

    def plan_view(self, index: int) -> PlanView:
        times = np.linspace(0, self.rig.scripts["end"][index], 200)[None]
        path = self.rig.paddles(self.everyone[index : index + 1], times)[0, :, :2]
        return PlanView(_TORSO, path, margin=0.25)

    def draw(self, index: int) -> ByteArray:
        from taugym.envs import handover_display

        image = self.rig.photograph(index, handover_display.CAMERA_SIZE)
        return handover_display.compose(image, self.events.get(index), *self._latest[index])

    def close(self) -> None:
        self.rig.close()


class HandoverEnv(SingleEnv):
    """Take a paddle from a person with an iCub's hand, watching through its event camera.

    ## Spaces
    `track` (5, 4) and `forecast` (15, 4) hold (x, y, radius, dt) in pixels and seconds, and
    `spread` the forecast's expected errors. `target` is (x, y, radius, its rate, confidence, age of
    the last sample). `hand` is position and velocity, `hand_ahead` the same after the delay, and
    `limits` (delay, hand_speed). The action, in [-1, 1], is the hand's velocity as a share of
    `hand_speed`, and then the grasp: above 0.5, the hand closes.

    ## Reward
    10 for taking the paddle, up to 2 for a near miss and -2 for a hard hit, with small terms for
    staying near the offered paddle and for effort. `info` has each term.

    ## Start
    The hand rests before the chest, and the person shows the paddle out of its reach.

    ## End
    Terminated when the hand closes, at a hard hit, or once the giver's motion is over. A grasp
    succeeds within 5 cm, at under 0.25 m/s of relative speed, during a true approach or its hold.
    Steps after the end earn nothing, and report the same ending.

    ## Arguments
    `help(HandoverEnv)` and `taugym list` give each option with its default.
    """

    batch_type = Handover

    @init_with(HandoverOptions)
    def __init__(self) -> None: ...


class HandoverVectorEnv(NativeVectorEnv):
    batch_type = Handover
