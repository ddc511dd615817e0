import numpy as np
import torch

from taugym.learning.fused import films
from taugym.learning.fused.network import Estimate, loss
from taugym.learning.muon import Muon
from taugym.perception import TauEstimator
from tests.posed import poster_view


def test_a_films_poses_are_those_of_its_frames():
    """Parallax can agree with the true depth only if they are."""
    options = {"layout": "straight", "control": "turn+speed"}
    crew, errors = films.Crew("TTTCorridor-v0", options, 2**40), []
    for _ in range(2):
        for example in [*crew.film(films.SIZES[0], carried=True)][-12:]:
            errors.append(np.median(abs(example.evidence[0] - np.log(example.depth))))
    assert np.median(errors) < 0.1


def test_open_space_may_be_any_further_and_a_near_wall_may_not():
    def cost(depth, truth):
        found, true, most = (torch.full((1, 1, 3, 2), each).log() for each in (depth, truth, 10.0))
        return loss(Estimate(found, 0 * found, 0 * found), found, true, most).item()

    assert cost(30.0, 10.0) == cost(12.0, 10.0) < cost(8.0, 10.0)
    assert cost(2.0, 1.0) > cost(0.5, 1.0) > cost(1.0, 1.0)


def test_muon_solves_least_squares_as_the_closed_form_does():
    torch.manual_seed(0)
    inputs, wanted, layer = torch.randn(200, 12), torch.randn(200, 9), torch.nn.Linear(12, 9)
    optimizer = Muon(layer.parameters(), 0)
    for step in range(300):
        optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / 300)
        optimizer.zero_grad()
        (layer(inputs) - wanted).square().mean().backward()
        optimizer.step()
    best = torch.linalg.lstsq(torch.cat([inputs, torch.ones(200, 1)], 1), wanted).solution
    assert torch.allclose(layer.weight.T, best[:12], atol=0.02)


def test_a_trained_model_runs_on_frames_of_any_shape(cli):
    assert cli("train fused --films 1 --steps 2 --batch-size 2 --out run")[0] == 0
    for frame in poster_view(2)[0], poster_view(2)[0][:48]:
        own, shipped = (TauEstimator("fused", model=m).step(frame, 0, 1).ttt for m in ("run", None))
        assert own.all()
        assert (own != shipped).any()
    code, _, error = cli("run --set perception=mobilenettt --set model=run/fused.onnx")
    assert (code, 'perception="fused"' in error) == (1, True)
