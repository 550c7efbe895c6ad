"""The one way in which the project declares kernels. numba is loaded only when the first of them runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_is_interpreted = ContextVar("is_interpreted", default=False)


class Kernel:
    """A function that is compiled on first use, and cached on disk. numba reads `py_func` and `targetoptions`."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options

    def __call__(self, *arguments: Any) -> Any:
        return (self.py_func if _is_interpreted.get() else self._for_python)(*arguments)

    @cached_property
    def _for_python(self) -> Callable[..., Any]:
        from whyrec.miners.kernels import compiler

        return compiler.for_python(self.py_func, **self.targetoptions)

    @cached_property
    def _numba_type_(self) -> Any:
        """numba asks for this when another kernel calls this one."""
        from whyrec.miners.kernels import compiler

        return compiler.for_kernels(self.py_func, **self.targetoptions)


def kernel(function: Function) -> Function:
    """Threads run it side by side, as it releases the GIL. It takes its arguments by position."""
    return cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, Kernel(function, inline="always"))


def lean(function: Function) -> Function:
    """A kernel that allocates nothing, and so is spared the atomic reference count of each array that it is passed.

    It must return no array: its caller would release a reference that was never taken.
    """
    return cast(Function, Kernel(function, _nrt=False))


@contextmanager
def interpreted(wanted: bool = True) -> Iterator[None]:
    """Within it, kernels run as plain Python. For a little work, that is done before numba would have loaded."""
    token = _is_interpreted.set(wanted)
    try:
        with np.errstate(all="ignore" if wanted else None):
            yield
    finally:
        _is_interpreted.reset(token)


def popcount(word: np.uint64) -> int:
    """The number of bits that are set. In a kernel it is one instruction."""
    return int(word).bit_count()


def prefetch(address: np.uint64) -> None:
    """In a kernel, this asks the processor to fetch memory that is soon to be read."""
