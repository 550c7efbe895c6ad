"""The one way in which the project compiles code."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

from numba import config, njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import is_jitted
from platformdirs import user_cache_dir

import whyrec
import whyrec.miners

Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(r"^from (whyrec[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow. Loading a kernel from the cache raises no such event."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("whyrec."):
            self.given = True
            logging.getLogger(__name__).warning("Compiling for this machine. Later runs skip this step.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


class _Cache(FunctionCache):  # type: ignore[misc]
    """A damaged file or a full disk costs a compilation. With numba's own cache, it would fail the call."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


@cache
def _source(module: str) -> str:
    """The source of one of the project's modules. It is empty for a name that is no module."""
    package = whyrec.miners if module.startswith("whyrec.miners") else whyrec
    path = Path(package.__path__[0], *module.removeprefix(package.__name__).split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def _digest(module: str) -> str:
    """A hash of a module and of all that it imports from the project, however indirectly."""
    modules = [module]
    for importer in modules:
        for package, names in _OWN_IMPORT.findall(_source(importer)):
            imported = {package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))}
            modules += sorted(name for name in imported.difference(modules) if _source(name))
    return sha256("\0".join([str(config.BOUNDSCHECK), *map(_source, modules)]).encode()).hexdigest()[:16]


@cache
def _cache_folder(module: str) -> Path | None:
    """numba notices a change to a kernel's own file only, so each state of the sources gets a folder of its own."""
    beside_source = Path(__file__).resolve().with_name("__pycache__")
    for root in filter(None, [config.CACHE_DIR, beside_source, user_cache_dir("whyrec")]):
        folder = Path(root, f"{module}-{_digest(module)}")
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder
    return None


def _cached(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    if is_jitted(compiled) and (folder := _cache_folder(function.__module__)):
        hosts_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _Cache(function)
        finally:
            config.CACHE_DIR = hosts_folder
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Threads run it side by side, as it releases the GIL."""
    return _cached(function)


def inline(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, njit(nogil=True, inline="always", error_model="numpy")(function))


def lean(function: Function) -> Function:
    """A kernel that allocates nothing, and so is spared the atomic reference count of each array that it is passed.

    It must return no array: its caller would release a reference that was never taken.
    """
    return _cached(function, _nrt=False)
