"""Depth from known motion, with no weights."""
