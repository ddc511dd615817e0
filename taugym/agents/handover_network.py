"""The handover agent's network. Checkpoints name this module, so it keeps its path."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor
from torch import nn

from taugym.controllers.forecast_path import ForecastPath
from taugym.robots import arm
from taugym.robots.eye import CONFIDENT, EYE


def _constant(value: Any) -> torch.Tensor:
    return nn.Buffer(torch.tensor(value, dtype=torch.float32), persistent=False)


def _length(vectors: torch.Tensor) -> torch.Tensor:
    return (vectors.square().sum(dim=-1, keepdim=True) + 1e-8).sqrt()


class HandoverFeatures(BaseFeaturesExtractor):
    """Restates pixels as places and speeds about the hand. The last feature is 1 if it is sure.

    An agent whose observation has no `hand_ahead` gets only the features that need none.
    """

    def __init__(self, observation_space: spaces.Dict) -> None:
        self._looks_ahead = "hand_ahead" in observation_space.spaces
        super().__init__(observation_space, 60 + 58 * self._looks_ahead)
        self.later = _constant([0, -0.06, 0.06, 0.2, 0.4, 0.8])
        self.axes, self.center = _constant(EYE.axes), _constant(EYE.camera.center)
        self.eye, self.shoulder = _constant(EYE.position), _constant(arm.SHOULDER)
        last = (observation_space["forecast"].shape or (0,))[0] - 1
        self._picked = [last // 7, last // 3, 2 * last // 3, last]

    def _places(self, circles: torch.Tensor) -> torch.Tensor:
        """As `Eye.places`."""
        radius = circles[..., 2:3].clamp(min=4.0)
        rays = torch.cat([circles[..., :2] - self.center, 0 * radius + EYE.camera.focal], dim=-1)
        return rays * (EYE.paddle_radius / radius) @ self.axes + self.eye

    def _cover(self, paddle: torch.Tensor, hand: torch.Tensor) -> torch.Tensor:
        """Near 1 when the hand lies on the line from the eye to the paddle."""
        rays = [(each - self.eye) / _length(each - self.eye) for each in (paddle, hand)]
        return (-(_length(rays[0] - rays[1]) / 0.2).square()).exp()

    def _after_delay(self, observations: dict[str, torch.Tensor]) -> list[torch.Tensor]:
        """How the paddle will stand to the hand when this step's command acts, and from then on."""
        target, forecast, limits = (observations[k] for k in ("target", "forecast", "limits"))
        hand, hand_velocity = torch.split(observations["hand_ahead"], 3, dim=1)
        delay, hand_speed = limits[:, :1], limits[:, 1:].clamp(min=0.02)
        samples = self._places(torch.cat([observations["track"][:, -1:], forecast], dim=1))
        places = ForecastPath(samples, forecast[..., 3], target[:, 5:]).at(delay + self.later)
        gaps, velocity = places - hand[:, None], (places[:, 2] - places[:, 1]) / 0.12
        gap, slip = gaps[:, 0], velocity - hand_velocity
        pursuit = 5 * gaps[:, 3:] / hand_speed[:, None]
        moves = _length(places[:, 2:] - self._places(target)[:, None]).flatten(1)
        return [
            5 * (hand - self.shoulder) - 0.5,
            12 * (_length(hand - self.shoulder) - arm.REACH) + 0.7,
            4 * hand_velocity,
            (20 * gap).tanh(),
            5 * gap,
            2 * (-(_length(gap) / 0.045).square()).exp(),
            4 * velocity,
            4 * slip,
            2 * (-(_length(slip) / 0.2).square()).exp(),
            (4 * (gap * slip).sum(dim=-1, keepdim=True) / _length(gap)).tanh(),
            (pursuit / _length(pursuit).clamp(min=1)).flatten(1),
            (10 * (_length(places - self.shoulder).flatten(1) - arm.REACH)).tanh(),
            (moves + 0.005).log() + 3,
            (observations["spread"][:, self._picked, 1:] + 0.05).log().flatten(1) / 2,
            10 * delay - 1.5,
            2 * (hand_speed / 0.35).log(),
            2 * (-(_length(gap) / 0.045).square() - (moves[:, 1:] / 0.025).square()).exp(),
        ]

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        target, track, forecast, hand = (
            observations[k] for k in ("target", "track", "forecast", "hand")
        )
        paddle, age, seen = (
            self._places(target),
            target[:, 5:],
            (target[:, 4:5] >= CONFIDENT).float(),
        )
        gap = paddle - hand[:, :3]
        steps = track[..., 3:]
        ago = steps.sum(dim=1, keepdim=True) - steps.cumsum(dim=1) + age[:, None]
        velocities = (paddle[:, None] - self._places(track)) / (ago + 0.02)
        coming = self._places(forecast[:, self._picked]) - paddle[:, None]
        due = forecast[..., 3:].cumsum(dim=1)[:, self._picked] - age[:, None]
        features = [
            5 * (hand[:, :3] - self.shoulder) - 0.5,
            3 * hand[:, 3:],
            5 * gap,
            (20 * gap).tanh(),
            2 * (-_length(gap) / 0.06).exp(),
            8 * (_length(paddle - self.shoulder) - arm.REACH),
            3 * velocities.flatten(1),
            (_length(velocities[:, 1:]).flatten(1) + 0.03).log() + 1.5,
            (ago.flatten(1) + 0.02).log() / 1.5 + 1,
            12 * coming.flatten(1),
            (2 * due.flatten(1)).tanh(),
            (target[:, 3:4] / 30).tanh(),
            (age / 0.15).clamp(max=2) - 0.5,
            2 * (_length(gap) < 0.04).float() * (age / 0.15).clamp(max=1),
            (10 * (gap * velocities[:, 3]).sum(dim=-1, keepdim=True) / _length(gap)).tanh(),
            self._cover(paddle, hand[:, :3]) if self._looks_ahead else target[:, 4:5] - 1,
            *(self._after_delay(observations) if self._looks_ahead else ()),
            seen,
        ]
        return torch.cat(features, dim=1).clamp(-5, 5) * seen


class _GatedLayers(MlpExtractor):
    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward_actor(features) * features[:, -1:]


class HandoverPolicy(MultiInputActorCriticPolicy):
    """Holds still unless it is sure of its target, whatever it has learned."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        settings["features_extractor_class"] = HandoverFeatures
        super().__init__(*arguments, **settings)
        self.action_net.bias.requires_grad_(False)
        self.log_std.data[-1] -= 0.4  # or stray grasps would end every early episode at once

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _GatedLayers(
            self.features_dim, self.net_arch, self.activation_fn, self.device
        )
