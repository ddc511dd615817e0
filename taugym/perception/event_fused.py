"""`perception="event-fused"`: `event-parallax`, joined to a prior as `fused` is."""

import numpy as np

from taugym.core.arrays import ByteArray, FloatArray
from taugym.perception.fused import FusedTau, FusionNetwork
from taugym.perception.parallax.on_events import EventParallaxTau, edge_strength
from taugym.perception.parallax.state import DEPTH, SUPPORT

_SURE_EDGE = 0.4  # of an edge's strength times its support


class EventFusionNetwork(FusionNetwork):
    name = "event-fused"


class EventFusedTau(FusedTau, EventParallaxTau):
    """Fills in the bare floors and walls between edges. It must have moved or turned."""

    channels, network_type = EventParallaxTau.channels, EventFusionNetwork

    def blocks(self, frames: ByteArray, evidence: FloatArray) -> FloatArray:
        """The prior smooths thin legs and braces away, so a sure edge that is nearer stands."""
        found, edges = super().blocks(frames, evidence), np.array([*map(edge_strength, frames)])
        sure, depth = edges * evidence[:, SUPPORT] > _SURE_EDGE, found[:, 0]
        np.minimum(depth, np.exp(evidence[:, DEPTH]), out=depth, where=sure)
        return found
