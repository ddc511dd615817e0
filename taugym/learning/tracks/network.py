"""The LSTM encoder-decoder of Monforte, Arriandiaga, Glover and Bartolozzi."""

import torch
from torch import nn

from taugym.perception.tracking.sampling import DT, RADIUS_WEIGHT, SPACING

UNITS = 25  # the paper's
_USUAL_STEP, _LEAST_STEP = 0.03, 0.002  # seconds


class TrackLstm(nn.Module):
    """From (n, w_in, 4) samples to (n, w_out, 4), as (x, y, radius, dt).

    Each position goes in twice, as it is and as a step from the one before, since 3 pixels are lost
    beside the image's width. Times go in and out as logarithms, and positions come out as steps.
    With a spread, a second output has the mean error to expect of each point.
    """

    def __init__(
        self, w_out: int, with_radius: bool, units: int = UNITS, with_spread: bool = False
    ) -> None:
        super().__init__()
        self.w_out, self._count = w_out, 3 if with_radius else 2
        self.middle, self.spread = nn.Buffer(torch.zeros(3)), nn.Buffer(torch.ones(3))
        step = torch.tensor([SPACING, SPACING, SPACING / RADIUS_WEIGHT * with_radius])
        self._step = nn.Buffer(step, persistent=False)
        self._units = nn.Buffer(torch.cat([step, torch.tensor([0.3])]), persistent=False)
        self.encoder = nn.LSTM(2 * self._count + 1, units, batch_first=True)
        self.decoder = nn.LSTM(units, units, batch_first=True)
        self.out = nn.Linear(units, 8 if with_spread else 4)

    def forward(self, track: torch.Tensor) -> tuple[torch.Tensor, ...]:
        count, circles = self._count, track[..., : self._count]
        steps = circles - torch.cat([circles[:, :1], circles[:, :-1]], dim=1)
        times = ((track[..., DT:].clamp(max=1.0) + _LEAST_STEP) / _USUAL_STEP).log()
        places = (circles - self.middle[:count]) / self.spread[:count]
        encoded, state = self.encoder(torch.cat([places, steps / self._step[:count], times], -1))
        found = self.out(self.decoder(encoded[:, -1:].expand(-1, self.w_out, -1), state)[0])
        ahead = track[:, -1:, :DT] + (found[..., :DT] * self._step).cumsum(dim=1)
        forecast = torch.cat([ahead, _USUAL_STEP * found[..., DT:4].clamp(max=20).exp()], dim=-1)
        if found.shape[-1] == 4:
            return (forecast,)
        return forecast, (found[..., 4:].clamp(max=4).exp() + 0.02) * self._units

    def loss(self, track: torch.Tensor, future: torch.Tensor) -> torch.Tensor:
        """Of positions in samples and of the logarithms of times.

        It is their squared error, or with a spread, the likelihood of a Laplace distribution.
        """
        (found, *spread), count = self(track), self._count
        steps = torch.stack([found[..., DT], future[..., DT]]) + _LEAST_STEP
        each, due = (times.log().diff(dim=0)[0] for times in (steps, steps.cumsum(dim=-1)))
        if spread:
            errors = torch.cat([(found - future)[..., :DT], due[..., None]], dim=-1).abs()
            return torch.mean(errors / spread[0] + spread[0].log()) + torch.mean(each.abs()) / 10
        places = ((found - future)[..., :count] / self._step[:count]).square().sum(dim=-1)
        return torch.mean(places) / 10 + torch.mean(each.square() + due.square())
