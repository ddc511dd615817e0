"""Turns sensor readings into τ grids."""

from taugym.perception.geometric import GeometricTau

__all__ = ["GeometricTau"]
