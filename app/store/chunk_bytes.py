"""A chunk's stored bytes: the first bytes of all its numbers, then the second, and so on, compressed with Zstandard.

The high bytes of codes, counts and times barely vary, so this saves more time on the disk than it takes.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def packed(numbers: NDArray[Any]) -> bytes:
    planes = np.ascontiguousarray(numbers.view(np.uint8).reshape(-1, numbers.itemsize).T)
    data: bytes = pa.Codec("zstd", 1).compress(planes.ravel(), asbytes=True)
    return data


def unpacked(data: bytes, size: int, width: int) -> memoryview:
    """The `size` bytes of numbers that are `width` bytes each; or none, if the data is not what `packed` gave."""
    try:
        planes = np.frombuffer(pa.Codec("zstd").decompress(data, size), np.uint8).reshape(width, -1)
    except OSError:
        return memoryview(b"")
    return np.stack(list(planes), axis=1).ravel().data
