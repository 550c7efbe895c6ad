"""A clock for timing methods. It stands still while kernels are compiled or loaded, which only the first would pay."""

from functools import cache
from time import perf_counter
from typing import Any


def working_seconds() -> float:
    compiling = _compiler_timer()
    return perf_counter() - float(compiling.duration if compiling.done else 0)


@cache
def _compiler_timer() -> Any:
    from numba.core import event

    timer = event.TimingListener()
    event.register("numba:compiler_lock", timer)
    return timer
