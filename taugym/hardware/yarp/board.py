"""A control board behind `remote_controlboard`."""

import numpy as np

from taugym.core import arm
from taugym.core.arrays import FloatArray
from taugym.hardware.interlock import RigError
from taugym.hardware.rig import wait_for
from taugym.hardware.yarp.network import connected, own_name


class Board:
    """The joints of a control board, in degrees."""

    def __init__(self, port: str, timeout: float) -> None:
        self._yarp = yarp = connected(timeout)
        if not wait_for(lambda: yarp.Network.exists(f"{port}/rpc:i"), timeout):
            raise RigError(
                f"{port}: there is no such control board. For no arm, set arm_port=none."
            )
        settings = yarp.Property()
        names = {"device": "remote_controlboard", "remote": port, "local": own_name("arm")}
        for name, value in (names | {"carrier": "fast_tcp"}).items():
            settings.put(name, value)
        self._driver = driver = yarp.PolyDriver(settings)
        if not driver.isValid():
            raise RigError(f"{port}: the control board did not open.")
        self._encoders, self._direct = driver.viewIEncodersTimed(), driver.viewIPositionDirect()
        self.count: int = self._encoders.getAxes()
        self._angles, self._times = yarp.DVector(self.count), yarp.DVector(self.count)
        if self.count < arm.COUNT or not wait_for(self.angles_if_any, timeout):
            self.close()
            raise RigError(f"{port}: it does not report the angles of {arm.COUNT} joints.")

    def angles_if_any(self) -> tuple[FloatArray, float] | None:
        """The measured angles, and their time stamp."""
        if not self._encoders.getEncodersTimed(self._angles, self._times):
            return None
        return np.array(self._angles), self._times[0]

    def limits(self) -> FloatArray:
        """(2, count): the lowest and highest angles that the robot itself allows."""
        view, found = self._driver.viewIControlLimits(), []
        for joint in range(self.count):
            low, high = self._yarp.DVector(1), self._yarp.DVector(1)
            if not view.getLimits(joint, low, high):
                raise RigError(f"The control board does not give the limits of joint {joint}.")
            found.append((low[0], high[0]))
        return np.array(found).T

    def take_over(self, joints: list[int]) -> None:
        modes = self._driver.viewIControlMode()
        for joint in joints:
            if not modes.setControlMode(joint, self._yarp.VOCAB_CM_POSITION_DIRECT):
                raise RigError(f"Joint {joint} refuses direct position control.")

    def put(self, joints: list[int], degrees: FloatArray) -> None:
        vectors = self._yarp.IVector(joints), self._yarp.DVector(degrees.tolist())
        self._direct.setPositions(len(joints), *vectors)

    def close(self) -> None:
        self._driver.close()
