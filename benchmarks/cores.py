"""What a second core adds to a batch, and what threads cost when the cores are busy."""

from benchmarks.perception import HANDOVER
from benchmarks.simulator import CORRIDOR, VINEYARD

BATCHES = [
    (CORRIDOR, 256, {}),
    (CORRIDOR, 256, {"layout": "crowd"}),
    (CORRIDOR, 256, {"observe": "lidar"}),
    (CORRIDOR, 16, {"observe": "image"}),
    (CORRIDOR, 16, {"physics": "bullet"}),
    *((CORRIDOR, 16, {"perception": name}) for name in ("flow", "flow-derotated", "mobilenettt")),
    *((CORRIDOR, 16, {"perception": name}) for name in ("parallax", "fused")),
    *((CORRIDOR, 16, {"perception": name}) for name in ("event-parallax", "event-fused")),
    (VINEYARD, 256, {}),
    ("EventCorridor-v0", 16, {}),
    ("EventVineyard-v0", 16, {}),
    (HANDOVER, 16, {}),
    (HANDOVER, 256, {"tracker": "ideal"}),
    (HANDOVER, 16, {"tracker": "ideal", "physics": "bullet"}),
]
