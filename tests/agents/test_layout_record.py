"""An agent's record names the layouts that it met."""

import taugym
from tests.scenes import CORRIDOR, VINEYARD


def test_fine_tuning_adds_its_layouts_to_the_record(tmp_path):
    given = {"steps": 8, "n_envs": 2}
    first = taugym.agents.train(CORRIDOR, layout=["L", "U"], out=tmp_path / "a", **given)
    assert taugym.load_policy(first).trained_on.layouts == ["corridor/L", "corridor/U"]
    second = taugym.agents.train(VINEYARD, start=first.parent, out=tmp_path / "b", **given)
    found = taugym.load_policy(second).trained_on.layouts
    assert {"corridor/L", "corridor/U", "vineyard/straight", "vineyard/gaps"} <= set(found)
    assert "vineyard/mixed" not in found
