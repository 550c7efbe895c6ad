"""The one way in which the project compiles code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Threads run it side by side, as it releases the GIL.

    Kernels that call each other share a file: numba does not notice that a callee in another file has changed.
    """
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, njit(nogil=True, inline="always", error_model="numpy")(function))


def lean(function: Function) -> Function:
    """A kernel that allocates nothing, and so is spared the atomic reference count of each array that it is passed."""
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy", _nrt=False)(function))
