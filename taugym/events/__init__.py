"""The event type, the event camera and event files."""

from taugym.events.camera import EventCamera
from taugym.events.columns import as_events
from taugym.events.emulator import Emulator
from taugym.events.model import PRESETS, PixelModel
from taugym.events.types import ATIS, DAVIS346, DVS128, EVENT, SENSORS, Events, join
from taugym.events.v2e import V2eCamera

EMULATORS: dict[str, type[Emulator]] = {"taugym": EventCamera, "v2e": V2eCamera}

__all__ = [
    "ATIS",
    "DAVIS346",
    "DVS128",
    "EMULATORS",
    "EVENT",
    "PRESETS",
    "SENSORS",
    "Emulator",
    "EventCamera",
    "Events",
    "PixelModel",
    "V2eCamera",
    "as_events",
    "join",
]
