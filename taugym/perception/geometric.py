"""τ from ground truth, which only a simulated rig can give."""

from taugym.core.arrays import IntArray, Observation
from taugym.core.grid import tau_from_depth
from taugym.core.rig import Reading


class GeometricTau:
    """Each cell's mean depth over the speed. Confidence is the share of the cell within range."""

    channels = ("cell_depth", "cell_fill")

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        tau = tau_from_depth(reading.channels["cell_depth"], reading.velocity)
        return {"ttt": tau, "confidence": reading.channels["cell_fill"]}
