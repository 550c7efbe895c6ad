"""Logs of (user, item, seconds) whose items come and go, or stay."""

import numpy as np

from whyrec.interactions import Interactions, Labels

START = 1_700_000_000


def rows(hours, lifetime=None, seed=0):
    """A click each 20 seconds. With a `lifetime` in seconds, an item appears every 10 minutes, and fades."""
    random, found = np.random.default_rng(seed), []
    for second in range(0, hours * 3600, 20):
        if lifetime:
            item = max(0, int((second - random.exponential(lifetime)) // 600))
        else:
            item = int(random.exponential(25)) % 150
        found.append((f"u{random.integers(400)}", f"i{item}", START + second))
    return found


def log_of(rows):
    users, items, times = zip(*rows, strict=True)
    return Interactions(Labels.encode(users), Labels.encode(items), "time", time=np.int64(times) * 10**6)
