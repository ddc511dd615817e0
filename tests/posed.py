"""A posed RGB-D sequence of a poster, whose depth is known in closed form."""

import math

import cv2
import numpy as np

from taugym.core.camera import Camera

POSTER = cv2.GaussianBlur(np.random.default_rng(0).uniform(-600, 850, (1200, 1200)), (0, 0), 4)
CAMERA = Camera()
INTRINSICS = ",".join(map(str, CAMERA.intrinsics))


def poster_view(distance, yaw=0.0, camera=CAMERA):
    """The frame and the depth image of a camera that is turned `yaw` to the left."""
    right, down = (
        np.indices(camera.size[::-1])[::-1] - camera.center[:, None, None]
    ) / camera.focal
    depth = distance / (math.cos(yaw) + right * math.sin(yaw))
    places = (right * math.cos(yaw) - math.sin(yaw), down) * depth * 100 + 600
    frame = cv2.remap(POSTER, *places.astype("f4"), cv2.INTER_CUBIC)
    return frame.clip(20, 240).astype("u1"), depth


def write_sequence(folder, count=12, speed=1.0, turn_rate=0.0, start=3.0):
    """Ten frames a second, depth at every other one, and poses between the frames' times."""
    folder.mkdir(parents=True)
    lists = {name: ["# a comment"] for name in ("rgb", "depth", "groundtruth")}
    for index in range(count):
        frame, depth = poster_view(start - speed * index / 10, turn_rate * index / 10)
        for name, image in [("rgb", frame), ("depth", (depth * 5000).astype("u2"))][
            : 1 + index % 2
        ]:
            cv2.imwrite(folder / f"{name}{index}.png", image)
            lists[name].append(f"{100 + index / 10:.4f} {name}{index}.png")
    for t in np.arange(-0.013, count / 10, 0.04):
        half = turn_rate * t / 2  # a turn to the left is about -y
        pose = f"0 0 {speed * t:.6f} 0 {-math.sin(half):.6f} 0 {math.cos(half):.6f}"
        lists["groundtruth"].append(f"{100 + t:.4f} {pose}")
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
    return folder
