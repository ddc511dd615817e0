"""Data, training and scores for trajectory forecasters."""
