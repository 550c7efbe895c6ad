"""Seeded randomness that a replay can rely on."""

from zlib import crc32

import numpy as np

from whyrec.miners.arrays import Float64s, Int64s


class Draws:
    """One stream for each seed and purpose. NumPy promises the same raw bits in every version, but no shuffle."""

    def __init__(self, seed: int, purpose: str) -> None:
        self._bits = np.random.PCG64([seed, crc32(purpose.encode())])

    def uniform(self, count: int) -> Float64s:
        return (self._bits.random_raw(count) >> 11) * 2.0**-53

    def permutation(self, count: int) -> Int64s:
        return self.within(np.array([0, count]))

    def within(self, starts: Int64s) -> Int64s:
        """A permutation that keeps each position between the same two offsets."""
        groups = np.repeat(np.arange(len(starts) - 1, dtype=np.uint64), np.diff(starts))
        # Group, random bits and place share one integer, so no two keys tie and any sort gives the same order.
        place_bits = int(np.diff(starts).max(initial=0)).bit_length()
        group_bits = len(starts).bit_length()
        firsts = np.repeat(starts[:-1], np.diff(starts))
        places = (np.arange(len(groups)) - firsts).astype(np.uint64)
        noise = self._bits.random_raw(len(groups)) >> (group_bits + place_bits)
        keys = np.sort(groups << (64 - group_bits) | noise << place_bits | places)
        return firsts + (keys & (1 << place_bits) - 1).astype(np.int64)
