"""A private simulation, through the C interface in PyBullet's own library.

Its Python functions hold the GIL, so with them a batch could use only one core.
"""

import ctypes
import functools
import os
import sys
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from taugym.core.errors import import_extra
from taugym.jit.foreign import link
from taugym.sim.bullet.stepping import FUNCTIONS, read_state

_ORIGIN, _UNTURNED = np.zeros(3), np.array([0.0, 0, 0, 1])


@functools.cache
def require_pybullet() -> ModuleType:
    """It prints its build date from C on import, which only moving the descriptor can hide."""
    sys.stderr.flush()
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        return import_extra("pybullet", "physics")
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(require_pybullet().__file__)
    for name in FUNCTIONS:
        link(name, library[name])
    return library


@functools.cache
def _function(name: str) -> Any:
    function = _library()[f"b3{name}"]
    function.restype = ctypes.c_int if name.startswith("GetStatus") else ctypes.c_ssize_t
    return function


def _as_c(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes
    if isinstance(value, float):
        return ctypes.c_double(value)
    return value if isinstance(value, bytes) else ctypes.c_ssize_t(value)


def call(name: str, *arguments: Any) -> int:
    """The function `b3<name>`. Python's types choose the C ones, so 0 and 0.0 differ."""
    return int(_function(name)(*map(_as_c, arguments)))


class Client:
    def __init__(self) -> None:
        self.handle = call("ConnectPhysicsDirect")
        self.close = weakref.finalize(self, call, "DisconnectSharedMemory", self.handle)

    def _submit(self, command: int) -> int:
        return call("SubmitClientCommandAndWaitStatus", self.handle, command)

    def _run(self, start: str, *arguments: Any, **settings: Sequence[Any]) -> int:
        """Start a command, call each setter that is named with its values, and give the status."""
        command = call(start, self.handle, *arguments)
        for name, values in settings.items():
            call(name, command, *values)
        return self._submit(command)

    def restart(self, period: float, substeps: int = 0) -> None:
        """An empty world, in which a step lasts `period` seconds."""
        self._run("InitResetSimulationCommand")
        self._run(
            "InitPhysicsParamCommand",
            PhysicsParamSetGravity=(0.0, 0.0, -9.81),
            PhysicsParamSetTimeStep=[period],
            PhysicsParamSetNumSubSteps=[substeps],
            PhysicsParamSetNumSolverIterations=[20],
            PhysicsParameterSetDeterministicOverlappingPairs=[1],
        )

    def load(self, urdf: str, place: Any, turn: Any, fixed: bool = False) -> int:
        bullet = require_pybullet()
        flags = bullet.URDF_USE_INERTIA_FROM_FILE | bullet.URDF_USE_IMPLICIT_CYLINDER
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "robot.urdf")).write_text(urdf)
            status = self._run(
                "LoadUrdfCommandInit",
                bytes(path),
                LoadUrdfCommandSetFlags=[flags],
                LoadUrdfCommandSetStartPosition=[*map(float, place)],
                LoadUrdfCommandSetStartOrientation=[*map(float, turn)],
                LoadUrdfCommandSetUseFixedBase=[fixed],
            )
        if (body := call("GetStatusBodyIndex", status)) < 0:
            raise RuntimeError(f"PyBullet could not load the robot's model from {path}.")
        return body

    def add_shape(self, kind: str, *sizes: Any) -> int:
        """A "Box", "Cylinder", "Capsule" or "Plane"."""
        setter = {f"CreateCollisionShapeAdd{kind}": sizes}
        status = self._run("CreateCollisionShapeCommandInit", **setter)
        return call("GetStatusCollisionShapeUniqueId", status)

    def add_terrain(self, heights: Any, cell: float) -> int:
        """A shape from a square of heights, `cell` metres apart."""
        command = call("CreateCollisionShapeCommandInit", self.handle)
        terrain = np.array([cell, cell, 1]), 1.0, np.float32(heights), *heights.shape, -1
        call("CreateCollisionShapeAddHeightfield2", self.handle, command, *terrain)
        return call("GetStatusCollisionShapeUniqueId", self._submit(command))

    def add_body(
        self, shape: int, place: Any = _ORIGIN, turn: Any = _UNTURNED, rigid: bool = False
    ) -> int:
        """A fixed one. A `rigid` body is cheaper than one that could have joints."""
        base = 0.0, shape, -1, np.array(place, float), np.array(turn, float), _ORIGIN, _UNTURNED
        more = {"CreateMultiBodyUseMaximalCoordinates": ()} if rigid else {}
        status = self._run("CreateMultiBodyCommandInit", CreateMultiBodyBase=base, **more)
        return call("GetStatusBodyIndex", status)

    def remove(self, body: int) -> None:
        self._run("InitRemoveBodyCommand", body)

    def set_friction(self, body: int, part: int, friction: float) -> None:
        setting = body, part, friction
        self._run("InitChangeDynamicsInfo", ChangeDynamicsInfoSetLateralFriction=setting)

    def remove_drag(self, body: int) -> None:
        self._run(
            "InitChangeDynamicsInfo",
            ChangeDynamicsInfoSetLinearDamping=(body, 0.0),
            ChangeDynamicsInfoSetAngularDamping=(body, 0.0),
            ChangeDynamicsInfoSetMaxJointVelocity=(body, 1e4),
        )

    def state(self, body: int, joints: int) -> tuple[Any, Any]:
        """The base's place and quaternion and each joint's angle; then the velocities of those."""
        found = np.empty(7 + joints), np.empty(6 + joints)
        read_state(self.handle, body, *found)
        return found

    def set_state(self, body: int, positions: Any, velocities: Any) -> None:
        """As `state` gives them."""
        given = np.ones(len(positions), np.int32)
        self._run(
            "CreatePoseCommandInit",
            body,
            CreatePoseCommandSetBasePosition=positions[:3],
            CreatePoseCommandSetBaseOrientation=positions[3:7],
            CreatePoseCommandSetBaseLinearVelocity=[velocities],
            CreatePoseCommandSetBaseAngularVelocity=[velocities[3:]],
            CreatePoseCommandSetQ=(len(positions), positions, given),
            CreatePoseCommandSetQdots=(len(velocities), velocities, given),
        )


class Simulation:
    """One robot in a client of its own.

    A copy or a pickle holds no client, but only the robot's `saved` state. Whoever next uses it
    builds the scene again, and then calls `_resume`.
    """

    joints: int
    body: int
    saved: tuple[Any, Any] | None = None

    @functools.cached_property
    def client(self) -> Client:
        return Client()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        client, body = state.pop("client", None), state.pop("body", None)
        if body is not None:
            state["saved"] = client.state(body, self.joints)
        return state

    def _resume(self) -> None:
        if self.saved:
            self.client.set_state(self.body, *self.saved)
        self.saved = None

    def close(self) -> None:
        vars(self).pop("body", None)
        if client := vars(self).pop("client", None):
            client.close()
