"""PyBullet physics. It needs the [physics] extra."""
