"""Trains the generalist agents: first by imitating a teacher that sees the truth, then by PPO."""
