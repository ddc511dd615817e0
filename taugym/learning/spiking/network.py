"""Equations 11.1 to 11.5 in PyTorch. snnTorch's `Leaky` is the neuron of 11.1 to 11.3."""

from typing import Any, NamedTuple

import snntorch
import torch
from torch import nn
from torch.nn import functional

from taugym.core.spiking import INPUTS
from taugym.perception.rsnn import ALPHA, KAPPA, NEURONS, THRESHOLD, WEIGHT_ONE, Rsnn

GAMMA = 0.3


class Heaviside(torch.autograd.Function):
    """With the pseudo-derivative γ max(0, 1 - |v - θ|)."""

    @staticmethod
    def forward(context: Any, excess: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(excess)
        return (excess > 0).to(excess.dtype)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> torch.Tensor:
        [excess] = context.saved_tensors
        slope: torch.Tensor = (1 - excess.abs()).clamp_(min=0).mul_(GAMMA)
        return slope.mul_(gradient)


class Activity(NamedTuple):
    outputs: torch.Tensor  # (steps, n, outputs)
    fired: torch.Tensor  # (steps, n, neurons)
    state: torch.Tensor  # (n, neurons + outputs), as in `Rsnn`

    def busyness(self) -> torch.Tensor:
        """The sparsity term: the L2 norm of the spikes, averaged over time."""
        norms: torch.Tensor = torch.linalg.vector_norm(self.fired, dim=2)
        return norms.mean()


class SpikingNetwork(nn.Module):
    """With `quantised`, each forward pass rounds the weights to the 8 bits that are exported."""

    def __init__(self, outputs: int, quantised: bool = True, input_scale: float = 0.02) -> None:
        super().__init__()
        self.quantised = quantised
        self.inputs = nn.Parameter(torch.randn(INPUTS, NEURONS) * input_scale)
        self.recurrent = nn.Parameter(torch.randn(NEURONS, NEURONS) * 0.01)
        self.outputs = nn.Parameter(torch.randn(NEURONS, outputs) * 0.01)
        self.neurons = snntorch.Leaky(ALPHA, THRESHOLD, Heaviside.apply, reset_mechanism="none")
        self._others = nn.Buffer(1 - torch.eye(NEURONS), persistent=False)

    def _weights(self, quantised: bool) -> list[torch.Tensor]:
        weights = [self.inputs, self.recurrent * self._others, self.outputs]
        levels = 1 / WEIGHT_ONE, 0, -WEIGHT_ONE, WEIGHT_ONE - 1
        return [
            torch.fake_quantize_per_tensor_affine(w, *levels) if quantised else w for w in weights
        ]

    def forward(self, spikes: torch.Tensor, state: torch.Tensor | None = None) -> Activity:
        """`spikes` is (steps, n, 578)."""
        inputs, recurrent, outputs = self._weights(self.quantised)
        if state is None:
            state = inputs.new_zeros(spikes.shape[1], NEURONS + outputs.shape[1])
        # snnTorch's own reset passes no gradient, and then the recurrence makes gradients explode.
        recurrent = recurrent - THRESHOLD * (1 - self._others)
        v, y = state[:, :NEURONS], state[:, NEURONS:]
        fired = [(v > THRESHOLD).float()]
        for current in (spikes.float() @ inputs).unbind():
            z, v = self.neurons(torch.addmm(current, fired[-1], recurrent), v)
            fired.append(z)
        trains = torch.stack(fired)
        # Equation 11.4 for all steps at once: each is a sum of earlier drives, faded by κ.
        ages = torch.arange(len(trains), device=v.device)
        fading = (KAPPA ** (ages[:, None] - ages).clamp(min=0)).tril()[1:]
        drives = torch.cat([y[None], functional.linear(trains[:-1], outputs.T)])
        potentials = torch.einsum("ts,sno->tno", fading, drives)
        return Activity(potentials, trains[1:], torch.cat([v, potentials[-1]], dim=1).detach())

    def in_integers(self) -> Rsnn:
        weights = (each.detach().cpu() * WEIGHT_ONE for each in self._weights(True))
        return Rsnn(*(each.round().to(torch.int8).numpy() for each in weights))
