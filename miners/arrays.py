"""Names for the array types that cross package borders."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt8s = NDArray[np.uint8]
UInt32s = NDArray[np.uint32]
UInt64s = NDArray[np.uint64]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]
# A whole number inside a kernel, where numba chooses the width.
Whole: TypeAlias = Any
# Inside a kernel, int() would leave an unsigned number unsigned, and mixing the two kinds gives a float.
signed = cast(Callable[[Any], int], np.int64)


def ranges(begins: NDArray[Any], lengths: NDArray[Any]) -> Int64s:
    """The runs of whole numbers with these begins and lengths, end to end."""
    return np.asarray(np.repeat(begins - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum()))
