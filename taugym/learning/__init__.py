"""The perception networks: their data, scores, PyTorch definitions, training and export."""
