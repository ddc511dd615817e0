"""Worlds, the renderer, physics and the simulated rig."""
