"""How taugym uses Numba: three decorators, one disk cache and a notice while compiling."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import platformdirs
from numba.core import cgutils, event

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_SHARED: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,  # compiled code allocates nothing, so it skips slow, atomic reference counts
}
_HELPER: dict[str, Any] = {**_SHARED, "no_cpython_wrapper": True}


def _cache_folder() -> str:
    """A folder outside the install, named after all the code that a kernel can contain.

    Numba alone notices a change to a kernel's own file, but not to the helpers that it calls.
    """
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "core" or __name__.encode() in source:
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("taugym")
    return str(Path(root, digest.hexdigest()[:16]))


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and runs without the GIL."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_SHARED)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def inline(function: Function) -> Function:
    """Compile a helper into each of its callers."""
    return cast(Function, numba.njit(forceinline=True, **_HELPER)(function))


def subroutine(function: Function) -> Function:
    """Compile a helper that is too long to copy into each of its callers."""
    return cast(Function, numba.njit(**_HELPER)(function))


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function for compiled code by its signature and the LLVM that it emits."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(typer))


@intrinsic
def stack_array(context: Any, dtype: Any, count: Any) -> Any:
    """An uninitialised array of constant length, valid until the calling function returns.

    LLVM knows that nothing else points there, so it can keep the contents in registers.
    """
    array_type = numba.types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        space = cgutils.alloca_once(builder, element, size=count.literal_value)
        space.align = 64
        array = context.make_array(array_type)(context, builder)
        length, step = map(cgutils.intp_t, (count.literal_value, context.get_abi_sizeof(element)))
        context.populate_array(
            array, data=space, shape=[length], strides=[step], itemsize=step, meminfo=None
        )
        return array._getvalue()

    return array_type(dtype, count), emit


class _CompileNotice(event.Listener):  # type: ignore[misc]
    shown = False

    def on_start(self, started: event.Event) -> None:
        if not self.shown and started.data["dispatcher"].py_func.__module__.startswith("taugym."):
            self.shown = True
            print("taugym: compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        """Nothing to say: the program simply goes on."""


event.register("numba:compile", _CompileNotice())
