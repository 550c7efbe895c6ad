"""The one way in which the project compiles code."""

import logging
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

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


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba notices a change to a kernel's own file only. This also notices one to a kernel that the file imports."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        scope = self._py_func.__globals__
        files = {value.py_func.__code__.co_filename for value in scope.values() if is_jitted(value)}
        imported = sorted(sha256(Path(file).read_bytes()).hexdigest() for file in files - {scope["__file__"]})
        return *super()._index_key(signature, codegen), *imported

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (AttributeError, ImportError):
            # numba unpickles an index before it sees that it is stale, and an old one may name a class that is gone.
            self.flush()
            return None


def _cached(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    if is_jitted(compiled):
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Threads run it side by side, as it releases the GIL.

    To call a kernel of another file, import it by name: that is how the cache learns of it.
    """
    return _cached(function)


def inline(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, njit(nogil=True, inline="always", error_model="numpy")(function))


def lean(function: Function) -> Function:
    """A kernel that allocates nothing, and so is spared the atomic reference count of each array that it is passed.

    It must return no array: its caller would release a reference that was never taken.
    """
    return _cached(function, _nrt=False)
