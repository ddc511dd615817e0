"""Lets compiled code call a C library."""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from taugym.jit.compiled import as_array, intrinsic


def link(name: str, function: Any) -> None:
    """Kernels call a ctypes function by this name, since its address differs in each process."""
    binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)


def foreign(name: str) -> Callable[..., int]:
    """The function that will be linked by that name.

    Its arguments must be 64-bit numbers and arrays, and it gives a 64-bit result, of which a C
    `int` fills only the lower half.
    """

    def typer(context: Any, *arguments: Any) -> Any:
        kinds = [types.unliteral(each) for each in arguments]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(kinds, cgutils.unpack_tuple(builder, values[0]), strict=True)
            ]
            shape = ir.FunctionType(cgutils.intp_t, [each.type for each in given])
            function = cgutils.get_or_insert_function(builder.module, shape, name)
            return builder.call(builder.bitcast(function, shape.as_pointer()), given)

        return types.intp(types.StarArgTuple.from_types(kinds)), emit

    return intrinsic(typer)


@intrinsic
def array_at(context: Any, address: Any, count: Any, dtype: Any) -> Any:
    """A view of the library's memory."""
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], context.get_data_type(dtype.dtype).as_pointer())
        return as_array(context, builder, array_type, data, values[1])

    return array_type(types.intp, types.intp, dtype), emit
