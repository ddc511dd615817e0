"""The Clearpath Jackal's size and limits, and how taugym drives it."""

LENGTH = 0.508
WIDTH = 0.430
HEIGHT = 0.45  # to the top of the camera
WHEELBASE, TRACK, WHEEL_RADIUS = 0.262, 0.376, 0.098
MAX_SPEED = 2.0
MAX_TURN_RATE = 4.0
MAX_ACCELERATION = 20.0
MAX_TURN_ACCELERATION = 25.0

CONTROL_PERIOD = 0.05
FULL_TURN_RATE = 1.5  # rad/s at an action of 1
