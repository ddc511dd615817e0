"""The generalists' network, which acts the opposite way in a mirrored scene, and how it learns."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples
from torch import Tensor, nn
from torch.nn.functional import mse_loss, smooth_l1_loss

from taugym.agents.generalist.teacher import PRIVILEGED
from taugym.learning.muon import Muon
from taugym.trained.generalist.surroundings import SIZE, SURROUNDINGS

_ACTOR, _CRITIC = (384, 192, 128), (192, 128)
_NOISE = 0.28, 0.12  # of actions, at a run's start and end. A learned one dies away too soon
_EVEN, _ODD = SIZE, SIZE + PRIVILEGED["even"].shape[0]
_LABELS = [_ODD, _EVEN]
# The actor also learns to guess the way on, the clearance, and how people move.
_GUESSED = [*range(_ODD, _ODD + 4), _EVEN + 1, _EVEN + 2, _EVEN + 6, _EVEN + 7]
_CLIP, _IMITATION_RATE = 0.2, 2e-3


def _fast_products() -> torch.autocast:
    """Where the processor has bfloat16, it multiplies matrices several times as fast."""
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


def mirror_of(*records: np.dtype[np.void]) -> tuple[Tensor, Tensor]:
    """The order and the signs that turn these records, side by side, into their mirror image."""
    order: list[int] = []
    signs: list[float] = []
    for record in records:
        for name in record.names or ():
            places = range(len(order), len(order) + record[name].shape[0])
            order += places if name in ("even", "odd") else reversed(places)
            signs += [-1.0 if name == "odd" else 1.0] * len(places)
    return torch.tensor(order), torch.tensor(signs)


def _reversal(size: int) -> tuple[Tensor, Tensor]:
    return torch.arange(size).flip(0), torch.ones(size)


class _Paired(nn.Module):
    """Each unit has a twin that sees the mirror image, so mirroring the input reverses the output.

    Unlike running a network on both images, this costs nothing.
    """

    def __init__(self, mirror: tuple[Tensor, Tensor], size: int) -> None:
        super().__init__()
        self.order, self.signs = map(nn.Buffer, mirror)
        self.own = nn.Linear(len(self.order), size // 2)
        nn.init.orthogonal_(self.own.weight, 1.2)

    def forward(self, values: Tensor) -> Tensor:
        weight, bias = self.own.weight, self.own.bias
        weights = torch.cat([weight, (weight[:, self.order] * self.signs).flip(0)])
        return nn.functional.linear(values, weights, torch.cat([bias, bias.flip(0)])).relu_()


def _layers(mirror: tuple[Tensor, Tensor], sizes: tuple[int, ...]) -> nn.Sequential:
    later = (_Paired(_reversal(before), size) for before, size in pairwise(sizes))
    return nn.Sequential(_Paired(mirror, sizes[0]), *later)


class _Head(nn.Module):
    """Outputs that a mirror multiplies by `signs`."""

    def __init__(self, size: int, signs: list[float], scale: float) -> None:
        super().__init__()
        self.signs, self.scale = nn.Buffer(torch.tensor(signs)), scale
        self.own = nn.Linear(size // 2, len(signs))

    def forward(self, values: Tensor) -> Tensor:
        own, twins = values.chunk(2, dim=1)
        return torch.as_tensor(self.scale * (self.own(own) + self.signs * self.own(twins.flip(1))))


class _Trunks(nn.Module):
    """Only the critic sees the privileged values."""

    latent_dim_pi, latent_dim_vf = _ACTOR[-1], _CRITIC[-1]

    def __init__(self) -> None:
        super().__init__()
        self.actor = _layers(mirror_of(SURROUNDINGS), _ACTOR)
        self.critic = _layers(mirror_of(SURROUNDINGS, PRIVILEGED), _CRITIC)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        with _fast_products():
            return self.forward_actor(features).float(), self.forward_critic(features).float()

    def forward_actor(self, features: Tensor) -> Tensor:
        return torch.as_tensor(self.actor(features[:, :SIZE]))

    def forward_critic(self, features: Tensor) -> Tensor:
        return torch.as_tensor(self.critic(features))


class GeneralistNetwork(ActorCriticPolicy):
    def _build(self, lr_schedule: Any) -> None:
        size = self.action_space.shape[0]  # type: ignore[index]
        self.mlp_extractor = _Trunks()  # type: ignore[assignment]
        self.action_net = _Head(_ACTOR[-1], [-1.0, 1.0][:size], 0.5)
        self.value_net = _Head(_CRITIC[-1], [1.0], 2.0)  # type: ignore[assignment]
        self.guess_net = _Head(_ACTOR[-1], [1.0 - 2 * (at >= _ODD) for at in _GUESSED], 1.0)
        self.log_std = nn.Parameter(torch.full([size], math.log(_NOISE[0])), requires_grad=False)
        self.optimizer = Muon(self.parameters(), lr_schedule(1))

    def actor(self) -> nn.Module:
        """From `SURROUNDINGS` to the mean action."""
        return nn.Sequential(self.mlp_extractor.actor, self.action_net)  # type: ignore[arg-type]


class DaggerPPO(PPO):
    """For its first `imitation_steps` it learns the teacher's labels on its own drives (DAgger)."""

    imitation_steps = 0

    def train(self) -> None:
        policy: Any = self.policy
        self._update_learning_rate(policy.optimizer)
        if imitates := self.num_timesteps <= self.imitation_steps:
            policy.optimizer.param_groups[0]["lr"] = _IMITATION_RATE
        for _ in range(self.n_epochs):
            for batch in self.rollout_buffer.get(self.batch_size // (1 + imitates)):
                policy.optimizer.zero_grad()
                self._loss(policy, batch, imitates).backward()
                with _fast_products():
                    policy.optimizer.step()
        self._n_updates += 1
        left = max(self._current_progress_remaining, 0)
        policy.log_std.fill_(math.log(_NOISE[1] + left * (_NOISE[0] - _NOISE[1])))

    @staticmethod
    def _loss(policy: Any, batch: RolloutBufferSamples, imitates: bool) -> Any:
        seen = batch.observations
        acting, judging = policy.mlp_extractor(seen)
        mean = policy.action_net(acting)
        loss = mse_loss(policy.value_net(judging)[:, 0], batch.returns)
        # Where two ways are as good, a squared error would aim between them.
        loss += smooth_l1_loss(policy.guess_net(acting), seen[:, _GUESSED], beta=0.3)
        if imitates:
            return loss + 2 * smooth_l1_loss(mean, seen[:, _LABELS[: mean.shape[1]]], beta=0.2)
        chances = policy.action_dist.proba_distribution(mean, policy.log_std)
        ratio = (chances.log_prob(batch.actions) - batch.old_log_prob).exp()
        gain = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)
        return loss - torch.min(gain * ratio, gain * ratio.clamp(1 - _CLIP, 1 + _CLIP)).mean()
