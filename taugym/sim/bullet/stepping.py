"""What compiled code asks of PyBullet's C interface in each step. A client is its handle."""

from collections.abc import Callable

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline, kernel, stack_array
from taugym.jit.foreign import array_at, foreign
from taugym.jit.vectors import Vector, read, write

FUNCTIONS: list[str] = []  # that must be linked before any of this runs
VELOCITY_CONTROL, POSITION_CONTROL, _LINK_FRAME = 0, 2, 1
_BASE_POSITIONS, _BASE_VELOCITIES = 7, 6  # which come before those of the joints
_LINK_STATE = 33  # doubles in a b3LinkState, which starts with its place and its quaternion
# b3ContactPointData, as far as it is needed.
_CONTACT = np.dtype(
    {
        "names": ["other", "gap", "force"],
        "formats": ["i4", "f8", "f8"],
        "offsets": [8, 96, 104],
        "itemsize": 176,
    }
)


def _bullet(name: str) -> Callable[..., int]:
    FUNCTIONS.append(f"b3{name}")
    return foreign(FUNCTIONS[-1])


submit = _bullet("SubmitClientCommandAndWaitStatus")
motor_command = _bullet("JointControlCommandInit2")
_set_angle = _bullet("JointControlSetDesiredPosition")
_set_angle_gain = _bullet("JointControlSetKp")
_set_rate = _bullet("JointControlSetDesiredVelocity")
_set_rate_gain = _bullet("JointControlSetKd")
_set_torque_limit = _bullet("JointControlSetMaximumForce")
_step_command = _bullet("InitStepSimulationCommand")
_force_command = _bullet("ApplyExternalForceCommandInit")
_add_torque = _bullet("ApplyExternalTorque")
_state_command = _bullet("RequestActualStateCommandInit")
_ask_for_links = _bullet("RequestActualStateCommandComputeForwardKinematics")
_get_state = _bullet("GetStatusActualState")
_get_link = _bullet("GetLinkState")
_contact_command = _bullet("InitRequestContactPointInformation")
_only_contacts_of = _bullet("SetContactFilterBodyA")
_get_contacts = _bullet("GetContactPointInformation")
_multiply = _bullet("MultiplyTransforms")


@inline
def step(client: int) -> None:
    submit(client, _step_command(client))


@inline
def turn_joint(command: int, joint: int, rate: float, most_torque: float) -> None:
    _set_rate(command, _BASE_VELOCITIES + joint, rate)
    _set_rate_gain(command, _BASE_VELOCITIES + joint, 1.0)
    _set_torque_limit(command, _BASE_VELOCITIES + joint, most_torque)


@inline
def aim_joint(command: int, joint: int, angle: float, gain: float, most_torque: float) -> None:
    _set_angle(command, _BASE_POSITIONS + joint, angle)
    _set_angle_gain(command, _BASE_VELOCITIES + joint, gain)
    turn_joint(command, joint, 0.0, most_torque)


@inline
def twist(client: int, body: int, torque: Vector) -> None:
    """For the next step, about the body's own axes."""
    command, room = _force_command(client), stack_array(np.float64, 3)
    write(room, torque)
    _add_torque(command, body, -1, room, _LINK_FRAME)
    submit(client, command)


@kernel
def read_state(client: int, body: int, positions: FloatArray, velocities: FloatArray) -> None:
    """As many of each as there is room for."""
    status, found = submit(client, _state_command(client, body)), stack_array(np.intp, 2)
    _get_state(status, 0, 0, 0, 0, found, found[1:], 0)
    for address, out in (found[0], positions), (found[1], velocities):
        values = array_at(address, len(out), np.float64)
        for at in range(len(out)):
            out[at] = values[at]


@inline
def point_on(pose: FloatArray, offset: Vector) -> Vector:
    """Where a point of something is, given its place and its quaternion."""
    room = stack_array(np.float64, 7)
    write(room, offset)
    _multiply(pose, pose[3:], room, pose[3:], room, room[3:])
    return read(room)


@inline
def point_on_link(client: int, body: int, link: int, offset: Vector) -> Vector:
    command, pose = _state_command(client, body), stack_array(np.float64, _LINK_STATE)
    _ask_for_links(command, 1)
    _get_link(client, submit(client, command), link, pose)
    return point_on(pose, offset)


@inline
def touches(client: int, body: int, ground: int) -> bool:
    """Whether the body touches anything but the ground."""
    command, found = _contact_command(client), stack_array(np.intp, 2)
    _only_contacts_of(command, body)
    submit(client, command)
    _get_contacts(client, found)
    contacts = array_at(found[1], int(np.int32(found[0])), _CONTACT)
    touching = False
    for each in contacts:
        touching |= each.other != ground and (each.gap <= 0 or each.force > 0)
    return touching
