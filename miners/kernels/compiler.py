"""Compiling kernels with numba, and keeping their machine code on disk."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

from llvmlite import ir
from numba import config, njit, typeof, types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted, lower_builtin, type_callable
from platformdirs import user_cache_dir

import whyrec
import whyrec.miners
from whyrec.miners.kernels.jit import popcount, prefetch

_OWN_IMPORT = re.compile(r"^from (whyrec[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_choosing_folder = threading.Lock()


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

type_callable(popcount)(lambda _: lambda word: types.int64)
type_callable(prefetch)(lambda _: lambda address: types.void)


@lower_builtin(popcount, types.uint64)  # type: ignore[untyped-decorator]
def _lower_popcount(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(arguments[0])


@lower_builtin(prefetch, types.uint64)  # type: ignore[untyped-decorator]
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    read, keep, data = map(cgutils.int32_t, (0, 3, 1))
    builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), read, keep, data])
    return context.get_dummy_value()


class _Cache(FunctionCache):  # type: ignore[misc]
    """A damaged file or a full disk costs a compilation. With numba's own cache, it would fail the call."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first register all that it can compile, which takes longer than most commands' own work.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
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


@cache
def _digest(module: str) -> str:
    """A hash of a module and of all that it imports from the project, however indirectly."""
    modules = [module, __name__]
    for importer in modules:
        for package, names in _OWN_IMPORT.findall(_source(importer)):
            imported = {package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))}
            modules += sorted(name for name in imported.difference(modules) if _source(name))
    return sha256("\0".join([str(config.BOUNDSCHECK), *map(_source, modules)]).encode()).hexdigest()[:16]


@cache
def _cache_folder(module: str, callers: str) -> Path | None:
    """numba notices a change to a kernel's own file only, so each state of the sources gets a folder of its own."""
    beside_source = Path(__file__).resolve().with_name("__pycache__")
    for root in filter(None, [config.CACHE_DIR, beside_source, user_cache_dir("whyrec")]):
        folder = Path(root, f"{module}-{_digest(module)}", callers)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder
    return None


@cache
def _dispatcher(function: Callable[..., Any], callers: str, **options: Any) -> Callable[..., Any]:
    dispatcher: Any = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with _choosing_folder:
        if is_jitted(dispatcher) and (folder := _cache_folder(function.__module__, callers)):
            hosts_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
            try:
                dispatcher._cache = _Cache(function)
            finally:
                config.CACHE_DIR = hosts_folder
    return cast(Callable[..., Any], dispatcher)


def for_python(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return _dispatcher(function, "python", **options)


def for_kernels(function: Callable[..., Any], **options: Any) -> Any:
    """Its numba type. It has no code to unpack Python's arguments, which is a fifth of the time to compile."""
    return typeof(_dispatcher(function, "kernels", no_cpython_wrapper=True, **options))
