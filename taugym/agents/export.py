"""Exports an agent with everything that `predict` does round its network."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BaseModel
from torch import Tensor
from torch.nn.functional import linear

from taugym.agents.checkpoints import read_agent
from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.io.files import check_unused
from taugym.learning.export import export_checked
from taugym.trained.agents import STATES, AgentPolicy
from taugym.trained.fit import METADATA_KEY, PLAIN, TrainedOn, keyed
from taugym.trained.generalist.surroundings import SIZE
from taugym.trained.normalization import Scale, files_beside

TOLERANCE = 1e-4


class _Normalize(torch.nn.Module):
    """In double precision, as VecNormalize is: a value that hardly varies has a tiny deviation."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.mean, self.deviation = (torch.nn.Buffer(torch.from_numpy(a)) for a in scale[:2])
        self.clip = float(scale.clip)

    def forward(self, value: Tensor) -> Tensor:
        return ((value.double() - self.mean) / self.deviation).float().clamp(-self.clip, self.clip)


class _Actor(torch.nn.Module):
    def __init__(self, policy: Any, fitted: AgentPolicy) -> None:
        super().__init__()
        self.policy, self.keys, self.turned = policy, list(fitted.spaces), fitted.turned
        self.scalers = torch.nn.ModuleList(
            _Normalize(fitted.scales[key]) if key in fitted.scales else torch.nn.Identity()
            for key in self.keys
        )

    def _recur(self, seen: Any, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        """One step of sb3-contrib's policy, whose own code branches on values."""
        policy, after = self.policy, []
        flow = BaseModel.extract_features(policy, seen, policy.pi_features_extractor)
        for layer, weights in enumerate(policy.lstm_actor.all_weights):
            gates = linear(flow, *weights[::2]) + linear(hidden[:, layer], *weights[1::2])
            admit, keep, fresh, show = gates.chunk(4, dim=1)
            held = keep.sigmoid() * cell[:, layer] + admit.sigmoid() * fresh.tanh()
            after.append((flow := show.sigmoid() * held.tanh(), held))
        action = policy._get_action_dist_from_latent(policy.mlp_extractor.forward_actor(flow))
        return action.mode(), *(torch.stack(each, dim=1) for each in zip(*after, strict=True))

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        observation = {
            key: scaler(value.permute(0, 3, 1, 2) if key in self.turned else value)
            for key, scaler, value in zip(self.keys, self.scalers, values, strict=False)
        }
        policy, space = self.policy, self.policy.action_space
        has_keys = isinstance(policy.observation_space, gym.spaces.Dict)
        seen = observation if has_keys else observation[PLAIN]
        if state := values[len(self.keys) :]:
            action, *after = self._recur(seen, *state)
        else:
            action, after = policy._predict(seen, deterministic=True), []
        if isinstance(space, gym.spaces.Box):
            low, high = (torch.tensor(bound.tolist()) for bound in (space.low, space.high))
            if policy.squash_output:
                action = (high + low) / 2 + action * (high - low) / 2
            action = action.clamp(low, high)
        return action, *after


def _examples(space: gym.spaces.Box, shape: tuple[int, ...], count: int = 64) -> Array:
    """Values from all over a key's range, with small ones as common as large ones."""
    random = np.random.default_rng(0)
    bounds = space.low.clip(-1e3), space.high.clip(max=1e3)
    low, high = bounds if space.shape == shape else (bounds[0].min(), bounds[1].max())
    scale = np.geomspace(0.01, 1, count).reshape(-1, *[1] * len(shape))
    return (random.uniform(low, high, (count, *shape)) * scale).astype(space.dtype)


def _predicted(fitted: AgentPolicy, policy: Any) -> tuple[dict[str, Array], dict[str, Array]]:
    """Inputs for an export, and what `predict` makes of them."""
    seen = fitted.fed({k: _examples(s, fitted.shapes[k]) for k, s in fitted.spaces.items()})[0]
    if not fitted.recurrent:
        return seen, {"action": fitted.predict(seen)[0]}
    # Eight steps of eight robots. The export gets each step's state, or zeros at a start.
    state, steps = np.zeros((2, policy.lstm_actor.num_layers, 8, policy.lstm_output_dim), "f4"), []
    for step, starts in enumerate(np.random.default_rng(0).random((8, 8)) < 0.25):
        before = state.swapaxes(1, 2) * ~starts[:, None, None]
        now = {key: value[8 * step : 8 * step + 8] for key, value in seen.items()}
        action, after = fitted.predict(now, state, starts)
        steps.append((*before, action, *(state := np.array(after)).swapaxes(1, 2)))
    columns = [np.concatenate(each) for each in zip(*steps, strict=True)]
    outputs = zip(["action", *(f"next_{name}" for name in STATES)], columns[2:], strict=True)
    return seen | dict(zip(STATES, columns[:2], strict=True)), dict(outputs)


def _export_generalist(policy: Any, trained_on: TrainedOn, path: Path) -> float:
    """Only the actor. `GeneralistPolicy` feeds it, and turns its output into an action."""
    seen = np.random.default_rng(0).uniform(-1, 1, (64, *policy.observation_space.shape))
    with torch.no_grad():
        actions = policy.get_distribution(torch.tensor(seen).float()).mode().numpy()
    record = trained_on.model_copy(update={"normalized": False, "action_bounds": (-1, 1)})
    inputs = {"surroundings": seen[:, :SIZE].astype(np.float32)}
    metadata = {METADATA_KEY: record.model_dump_json(exclude_none=True)}
    return export_checked(policy.actor(), inputs, {"action": actions}, path, TOLERANCE, metadata)


def check_exportable(observations: gym.Space[Any]) -> None:
    for key, space in keyed(observations).items():
        if not isinstance(space, gym.spaces.Box) or key in ("action", *STATES):
            raise UsageError(f"An export cannot take {key!r}. Wrap it in FlattenObservation.")


def files_of(agent: Any, vec_normalize: Any) -> list[Path]:
    """Those that an export reads, and so must not replace."""
    named = [Path(each) for each in (agent, vec_normalize) if isinstance(each, str | Path)]
    return named + [each for path in named for each in files_beside(path)]


def export_agent(
    agent: BaseAlgorithm | Path | str, path: Path | str, vec_normalize: Any = None
) -> float:
    """Write an agent as ONNX. Returns the largest difference from `predict`.

    Args:
        agent: A model, or the .zip that it saved.
        path: The file to write.
        vec_normalize: The `VecNormalize` that it was trained behind, or the file that this saved.
            By default, the one that is attached to the model or lies beside the .zip.
    """
    check_unused(Path(path), True, files_of(agent, vec_normalize))
    if isinstance(agent, BaseAlgorithm):
        fitted, policy = AgentPolicy(agent, vec_normalize), agent.policy
    else:
        policy = (fitted := read_agent(Path(agent), vec_normalize)).agent
    if fitted.trained_on.inputs:
        return _export_generalist(policy, fitted.trained_on, Path(path))
    check_exportable(policy.observation_space)
    inputs, expected = _predicted(fitted, policy)
    metadata = {METADATA_KEY: fitted.trained_on.model_dump_json(exclude_none=True)}
    device, validating = policy.device, torch.distributions.Distribution._validate_args
    # A distribution's checks branch on values, which a trace cannot follow.
    torch.distributions.Distribution.set_default_validate_args(False)
    try:
        actor = _Actor(policy.cpu(), fitted)
        return export_checked(actor, inputs, expected, Path(path), TOLERANCE, metadata)
    finally:
        torch.distributions.Distribution.set_default_validate_args(validating)
        policy.to(device)
