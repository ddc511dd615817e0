"""Names for the array types that cross module borders."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]
ByteArray: TypeAlias = NDArray[np.uint8]
Observation: TypeAlias = dict[str, Array]

# One element of a structured array. Compiled code reads its fields as attributes, which mypy
# cannot follow.
Record: TypeAlias = Any


def record_type(**fields: Any) -> np.dtype[np.void]:
    """A structured dtype from `name=dtype` or `name=(dtype, shape)` pairs."""
    return np.dtype(list(fields.items()), align=True)
