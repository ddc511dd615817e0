"""What compiled code needs to wait for another thread: a clock, a pause hint and a nap."""

import ctypes
import platform
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from taugym.jit.compiled import inline, intrinsic
from taugym.jit.foreign import link

_SPIN_NS = 300_000
_INT = ir.IntType(32)
_TIME_UTC = 1  # as C11's libraries define it

if sys.platform == "win32":  # its shortest real sleep is 15 ms, and Sleep(0) yields
    _CLOCK, _NAP, _NAP_LENGTH = (
        ctypes.cdll.ucrtbase._timespec64_get,
        ctypes.windll.kernel32.Sleep,
        0,
    )
else:
    _CLOCK, _NAP, _NAP_LENGTH = ctypes.CDLL(None).timespec_get, ctypes.CDLL(None).usleep, 1
link("taugym_clock", _CLOCK)
link("taugym_nap", _NAP)


def _call(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> None:
    shape = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


@intrinsic
def nanoseconds(context: Any) -> Any:
    """Within the present second."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        timespec = cgutils.alloca_once(builder, ir.LiteralStructType([ir.IntType(64), _INT, _INT]))
        _call(builder, "taugym_clock", timespec, _INT(_TIME_UTC))
        return builder.load(cgutils.gep_inbounds(builder, timespec, 0, 1))

    return types.int32(), emit


@intrinsic
def _pause(context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if (machine := platform.machine().lower()) in ("x86_64", "amd64"):
            _call(builder, "llvm.x86.sse2.pause")
        elif machine in ("aarch64", "arm64"):
            _call(builder, "llvm.aarch64.hint", _INT(1))  # the instruction `yield`

    return types.void(), emit


@intrinsic
def nap(context: Any) -> Any:
    """Give the processor to another thread for as short a time as the system allows."""
    return types.void(), lambda _, builder, *__: _call(builder, "taugym_nap", _INT(_NAP_LENGTH))


@inline
def spin(since: int) -> bool:
    """Pause for a moment. False from 0.3 ms after `since`, which `nanoseconds` gave."""
    _pause()
    waited: int = (nanoseconds() - since) % 1_000_000_000
    return waited < _SPIN_NS
