"""PyTorch definitions, training and export. Everything here needs the [train] extra."""
