"""The one way in which the project compiles code."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow. Loading a kernel from the cache raises no such event."""

    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            logging.getLogger(__name__).warning("Compiling for this machine. Later runs skip this step.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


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
