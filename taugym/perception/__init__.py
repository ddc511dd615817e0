"""Turns sensor readings into τ grids."""

from taugym.perception.geometric import GeometricTau
from taugym.perception.representations import counts, sae, time_surface, voxel_grid

__all__ = ["GeometricTau", "counts", "sae", "time_surface", "voxel_grid"]
