"""Films of shapes for the circle tracker."""

import cv2
import numpy as np

from taugym import events


def filmed(circles):
    """Events of a disc that OpenCV draws, at 200 frames a second."""
    camera, found = events.EventCamera((160, 120), preset="noisy"), []
    for tick, circle in enumerate(circles):
        frame = np.full((120, 160), 70, np.uint8)
        x, y, radius = (round(16 * each) for each in circle)
        cv2.circle(frame, (x, y), radius, 220, -1, cv2.LINE_AA, 4)
        cv2.rectangle(frame, (120, tick % 120), (150, tick % 120 + 25), 160, -1)  # clutter
        found.append(camera.step(frame, tick / 200))
    return events.join(found)
