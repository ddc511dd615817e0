"""Trains the network of `perception="fused"`."""
