"""Agents as policies: exported ones, and Stable-Baselines3's own."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import ValidationError

from taugym.core.arrays import Array, BoolArray
from taugym.core.errors import UsageError, invalid_fields
from taugym.core.policy import State
from taugym.io.networks import open_network
from taugym.trained.feeding import TrainedPolicy
from taugym.trained.fit import METADATA_KEY, PLAIN, TrainedOn, bounds_of, is_unbounded, keyed
from taugym.trained.normalization import find_scales

STATES = "lstm_hidden", "lstm_cell"  # inputs of (n, layers, size); outputs have "next_" before
_TYPES = {"float": "float32", "double": "float64"}


class OnnxPolicy(TrainedPolicy):
    """An exported agent. Its inputs are observation keys, and its first output is the action.

    Args:
        path: The .onnx file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._session, metadata = open_network(path)
        try:
            self.trained_on = TrainedOn.model_validate_json(metadata.get(METADATA_KEY, "{}"))
        except ValidationError as error:
            raise invalid_fields(f"{METADATA_KEY} in {path}", error) from None
        inputs, action = self._session.get_inputs(), self._session.get_outputs()[0]
        self.shapes = {each.name: tuple(each.shape[1:]) for each in inputs}
        self.shapes["action"] = tuple(action.shape[1:])
        self._states = {name: self.shapes.pop(name) for name in STATES if name in self.shapes}
        self._outputs = [action.name, *(f"next_{name}" for name in self._states)]
        self.recurrent = bool(self._states)
        kinds = {each.name: each.type.removeprefix("tensor(").rstrip(")") for each in inputs}
        self._types = {key: np.dtype(_TYPES.get(kinds[key], kinds[key])) for key in self.keys}

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxPolicy, (self.path,), {"trained_on": self.trained_on}

    def predict(
        self,
        observation: Any,
        state: State = None,
        episode_start: BoolArray | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, State]:
        seen, single = self.fed(observation)
        inputs = {key: np.asarray(seen[key], kind) for key, kind in self._types.items()}
        for index, (name, shape) in enumerate(self._states.items()):
            inputs[name] = np.zeros((count := len(seen[self.keys[0]]), *shape), np.float32)
            if state is not None:
                inputs[name][:] = state[index]
                inputs[name][np.broadcast_to(np.asarray(episode_start, bool), count)] = 0
        action, *after = self._session.run(self._outputs, inputs)
        if action.dtype.kind == "f" and not self.trained_on.action_bounds:
            action = action.clip(-1, 1).astype(np.float32)  # another exporter may have left it
        return action[0] if single else action, tuple(after) or None


class AgentPolicy(TrainedPolicy):
    """A Stable-Baselines3 model or policy, given only the keys that it was trained on.

    Args:
        agent: The model or the policy.
        vec_normalize: The `VecNormalize` that it was trained behind, or the file that this saved.
        saved: The path and the data of the .zip that the policy came from.
    """

    def __init__(
        self,
        agent: Any,
        vec_normalize: Any = None,
        saved: tuple[Path, dict[str, Any]] | None = None,
    ) -> None:
        path, model = saved or (None, vars(agent))
        self.agent, self.scales = agent, find_scales(model, vec_normalize, path)
        self.spaces: dict[str, Any] = dict(keyed(agent.observation_space))
        for key, scale in self.scales.items():  # VecNormalize redeclares pictures as floats
            shape = self.spaces[key].shape
            if len(shape) == 3 and self.spaces[key] == gym.spaces.Box(
                -scale.clip, scale.clip, shape
            ):
                self.spaces[key] = gym.spaces.Box(0, 255, shape, np.uint8)
        self.shapes = {key: _channels_last(space) for key, space in self.spaces.items()}
        self.turned = {key for key, space in self.spaces.items() if space.shape != self.shapes[key]}
        self.shapes["action"] = agent.action_space.shape
        self.settings = model.get("policy_kwargs", {})  # that its network was made with
        self.recurrent = hasattr(getattr(agent, "policy", agent), "lstm_actor")
        # `taugym train` leaves its record on the model. Training it elsewhere outdates that.
        updates, record = model.get("trained_on", (None, {}))
        self.trained_on = known = TrainedOn(**record if updates == model.get("_n_updates") else {})
        known.normalized = is_unbounded(agent.observation_space)
        known.action_bounds = bounds_of(agent.action_space)
        last: Any = [self.scales[PLAIN].mean] if PLAIN in self.scales else model.get("_last_obs")
        if np.ndim(last) == 2 and len(last[0]) < 20_000 and not record:
            known.example = np.mean(last, axis=0).tolist()

    def misfits(self, observations: Any, actions: Any, adapting: bool = True) -> list[str]:
        if self.trained_on.inputs:
            raise UsageError(
                "That is a generalist's checkpoint. Run what `taugym export` makes of it, or "
                "fine-tune it with `taugym train generalist --from`."
            )
        return super().misfits(observations, actions, adapting)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: BoolArray | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        known, single = self.fed(observation)
        for key, scale in self.scales.items():
            known[key] = scale(
                np.moveaxis(known[key], -1, -3) if key in self.turned else known[key]
            )
        given = known if isinstance(self.agent.observation_space, gym.spaces.Dict) else known[PLAIN]
        action, state = self.agent.predict(given, state, episode_start, deterministic)
        return action[0] if single else action, state


def _channels_last(space: gym.Space[Any]) -> tuple[int, ...]:
    """A key's shape in the environment; Stable-Baselines3 stores images with channels first."""
    shape = space.shape or ()
    if space.dtype == np.uint8 and len(shape) == 3 and np.argmin(shape) == 0:
        return shape[1:] + shape[:1]
    return shape
