"""Follows a round paddle through events, and forecasts where it goes."""
