"""How taugym uses Numba: three decorators, one disk cache and a notice while compiling."""

import contextlib
import gc
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import platformdirs
from numba.core import caching, cgutils, event
from numba.core.compiler_lock import global_compiler_lock
from numba.cpython.unsafe import numbers

from taugym.jit.pipeline import HelperCompiler, KernelCompiler

index: Any = numba.uint64  # unsigned, so that Numba adds no code for negative indices
trailing_zeros: Any = numbers.trailing_zeros
CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r" (taugym[\w.]*)(?: import (\([^)]*|.*))?")
_COMPILES = re.compile(rb"taugym\.jit\b(?!\.threads)")
_SHARED: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
    "_nrt": False,  # compiled code allocates nothing, so it skips slow, atomic reference counts
}
# A call to a helper from Python would crash, so for debugging it is compiled as a kernel is.
_UNCALLABLE = {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
_HELPER: dict[str, Any] = _SHARED if CHECKS_BOUNDS else _SHARED | _UNCALLABLE


def kernel_sources(package: Path = _PACKAGE) -> dict[str, bytes]:
    """By module, all the code that a kernel can contain: files that compile, and their imports."""
    depth = len(package.parent.parts)
    sources = {
        ".".join(path.parts[depth:])[:-3].removesuffix(".__init__"): path.read_bytes()
        for path in package.rglob("*.py")
    }
    waiting = [name for name, source in sources.items() if _COMPILES.search(source)]
    found = {}
    while waiting:
        if (name := waiting.pop()) in sources and name not in found:
            found[name] = sources[name]
            for module, names in _IMPORT.findall(found[name].decode()):
                waiting += [module, *(f"{module}.{each}" for each in re.findall(r"\w+", names))]
    return dict(sorted(found.items()))


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def _cache_folder() -> Path | None:
    """A folder outside the install, named after all the code that a kernel can contain.

    Numba alone notices a change to a kernel's own file, but not to the helpers that it calls,
    nor that bounds checks were turned on.
    """
    name = hashlib.sha256(b"".join(kernel_sources().values())).hexdigest()[:16]
    name += "-checked" * CHECKS_BOUNDS
    with contextlib.suppress(OSError):
        return _writable(
            Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("taugym"), name)
        )
    with contextlib.suppress(OSError):
        user = os.getuid() if os.name == "posix" else 0
        (spare := Path(tempfile.gettempdir(), f"taugym-cache-{user}")).mkdir(0o700, exist_ok=True)
        if spare.lstat().st_uid == user:  # the cache is code, so nobody else may supply it
            return _writable(spare / name)
    return None


_CACHE_FOLDER = _cache_folder()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that a damaged file or a full disk costs only a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling and loading make many lasting objects, and sweeping them would add a tenth."""
    with global_compiler_lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and runs without the GIL."""
    dispatcher = numba.njit(nogil=True, **_SHARED)(function)
    dispatcher.compile = _without_collecting()(dispatcher.compile)
    if _CACHE_FOLDER:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE_FOLDER)
        try:
            dispatcher._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a helper into each of its callers."""
    return cast(Function, numba.njit(forceinline=True, **_HELPER)(function))


def subroutine(function: Function) -> Function:
    """Compile a helper that is too long to copy into each of its callers."""
    return cast(Function, numba.njit(**_HELPER)(function))


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function for compiled code by its signature and the LLVM that it emits."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(typer))


def first_record(owner: type, name: str) -> None:
    """In compiled code, make `name` the first record of a named tuple's first array."""
    options = {"forceinline": True, "_nrt": False}
    numba.extending.overload_attribute(numba.types.NamedTuple, name, jit_options=options)(
        lambda own: (lambda own: own[0][0]) if own.instance_class is owner else None
    )


def as_array(context: Any, builder: Any, array_type: Any, data: Any, length: Any) -> Any:
    """Emit a flat array over memory that something else owns."""
    array = context.make_array(array_type)(context, builder)
    step = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))
    context.populate_array(
        array, data=data, shape=[length], strides=[step], itemsize=step, meminfo=None
    )
    return array._getvalue()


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
        return as_array(context, builder, array_type, space, cgutils.intp_t(count.literal_value))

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
if os.name == "posix":  # a child that is forked while another thread compiles would wait for ever
    _lock = global_compiler_lock._lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
