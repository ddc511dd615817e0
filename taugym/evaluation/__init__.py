"""Runs policies on the same seeds, and reports how they differ."""
