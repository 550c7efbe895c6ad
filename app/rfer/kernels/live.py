"""What live counts add to the scores of some histories."""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt32s
from whyrec.miners.kernels.jit import kernel


@kernel
def live_additions(
    starts: Int64s, windows: Int64s, own: Int32s, codes: UInt32s, gains: Float32s, scales: Float32s
) -> tuple[Int64s, UInt32s, Float32s]:
    """For each profile, all of the ascending `codes` but its own, with their gains at the scale for its length."""
    count = len(windows)
    offsets = np.empty(count + 1, np.int64)
    items, values = np.empty(count * len(codes), np.uint32), np.empty(count * len(codes), np.float32)
    is_own = np.empty(len(codes) + 1, np.bool_)
    offsets[0] = size = 0
    for history in range(count):
        is_own[:] = False
        for item in own[starts[history] : starts[history + 1]]:
            low, high = 0, len(codes)
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if codes[middle] < item else (low, middle)
            is_own[low] |= low < len(codes) and codes[low] == item
        scale = scales[min(starts[history + 1] - windows[history], len(scales) - 1)]
        for place in range(len(codes)):
            items[size], values[size] = codes[place], gains[place] * scale
            size += int(not is_own[place])
        offsets[history + 1] = size
    return offsets, items[:size], values[:size]
