"""Pupil tracking, classification and person detection, with and without an event memory."""
