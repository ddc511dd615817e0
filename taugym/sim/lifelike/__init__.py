"""What makes a rendered frame more like a real one: lamps, gloss and a camera's flaws."""

from collections.abc import Collection

import cv2
import numpy as np

from taugym.core.arrays import Array, ByteArray, IntArray
from taugym.core.grid import RANGE
from taugym.jit.threads import spread_rows
from taugym.sim.lifelike.exposure import METER, expose, metered_gains
from taugym.sim.lifelike.gloss import add_reflection, mirror
from taugym.sim.lifelike.lamps import hang_lamps
from taugym.sim.lifelike.motion_blur import smear
from taugym.sim.meshes.library import Library
from taugym.sim.render.frames import CHANNELS, render_frames
from taugym.sim.render.shading import FAR
from taugym.sim.worlds.model import LAMP, Worlds

Size = tuple[int, int]
_MOST_TILT = 0.02  # radians; a robot that starts on more of a slope is not on a floor


class Lifelike:
    """A batch's cameras, with what each episode has `drawn`. `viewpoints` are those last read."""

    def __init__(
        self, drawn: Array, bodies: Array, viewpoints: Array, library: Library, threads: int
    ) -> None:
        self._drawn, self._bodies, self._viewpoints = drawn, bodies, viewpoints
        self._library, self._threads = library, threads
        self._earlier, self._mirrored = viewpoints.copy(), viewpoints.copy()
        self._meters, self._gloss = np.zeros(len(drawn), METER), np.zeros(len(drawn))
        self.lamps = np.zeros((len(drawn), 1), LAMP)

    def reset(self, worlds: Worlds, ids: IntArray, seeds: IntArray) -> None:
        """Call it once the robots stand at their starts."""
        self._meters[ids], self.lamps[ids] = (0.0, -np.inf), 0
        for index, seed in zip(ids.tolist(), seeds.tolist(), strict=True):
            own, body = self._drawn[index], self._bodies[index]
            is_level = max(abs(body["roll"]), abs(body["pitch"])) < _MOST_TILT
            self._gloss[index] = own["gloss"] * (is_level and not worlds.settings["bumps"][index])
            if own["lamps"]:
                lamps = hang_lamps(worlds, index, seed, own["lamps"], self._ground(worlds, index))
                if len(lamps) >= self.lamps.shape[1]:
                    more = np.zeros((len(self.lamps), len(lamps)), LAMP)
                    self.lamps = np.hstack([self.lamps, more])
                self.lamps[index, : len(lamps)] = lamps

    def leave(self, ids: IntArray) -> None:
        """Note where the cameras are, before they move on."""
        self._earlier[ids] = self._viewpoints[ids]

    def _ground(self, worlds: Worlds, index: int) -> float:
        return float(self._bodies["z"][index]) if worlds.settings["terrain"][index] else 0.0

    def _scene(
        self, worlds: Worlds, viewpoints: Array, index: int, size: Size, color: str, *more: str
    ) -> dict[str, Array]:
        """One view under the lamps and with the floor's gloss, in "image" or "grey"."""
        lamps = self.lamps if self._drawn["lamps"][index] else None
        only, rest = np.array([index]), (FAR, 1, self._library, lamps)
        frames = render_frames(worlds, viewpoints, only, size, (color, "depth", *more), *rest)
        seen = {name: frame[0] for name, frame in frames.items()}
        if gloss := self._gloss[index]:
            ground, half = self._ground(worlds, index), (size[0] // 2, size[1] // 2)
            mirror(viewpoints, index, ground, self._mirrored)
            below = render_frames(worlds, self._mirrored, only, half, (color,), *rest)[color][0]
            add_reflection(seen[color], seen["depth"], below, viewpoints[index:], ground, gloss)
        return seen

    def on_event_pixels(self, worlds: Worlds, views: Array, index: int, size: Size) -> ByteArray:
        """The grey that one event camera sees at an instant. It has no shutter and no gain."""
        grey = self._scene(worlds, views, index, size, "grey")["grey"]
        expose(grey, self._drawn["vignetting"][index], np.ones(1))
        return grey

    def _add_flaws(self, index: int, image: ByteArray, depth: Array) -> None:
        own, time = self._drawn[index], self._viewpoints["time"][index]
        smear(image, depth, self._viewpoints[index:], self._earlier[index:], own["motion_blur"])
        expose(image, own["vignetting"], metered_gains(image, own, self._meters[index], time))

    def frames(
        self, worlds: Worlds, ids: IntArray, size: Size, channels: Collection[str], flawed: bool
    ) -> dict[str, Array]:
        """As `render_frames` gives them, and if `flawed` as a frame camera would."""
        shape, more = (len(ids), size[1], size[0]), {"labels"} & set(channels)
        frames = {name: np.empty(shape + CHANNELS[name][1], CHANNELS[name][0]) for name in channels}

        def fill(row: int) -> None:
            index = int(ids[row])
            seen = self._scene(worlds, self._viewpoints, index, size, "image", *more)
            if flawed:
                self._add_flaws(index, seen["image"], seen["depth"])
            seen["grey"] = cv2.cvtColor(seen["image"], cv2.COLOR_RGB2GRAY)[..., None]
            for name, frame in frames.items():
                frame[row] = np.minimum(seen[name], RANGE) if name == "depth" else seen[name]

        spread_rows(fill, len(ids), self._threads)
        return frames
