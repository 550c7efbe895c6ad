"""Shards on a Dask cluster. Its workers need the same version of whyrec."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np

from whyrec.miners.arrays import Bools
from whyrec.miners.errors import InputError
from whyrec.miners.shards import Arrivals, arrivals, run_shard

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
_ATTEMPTS = 3
_OTHER_BUILD = "Dask workers must have the very whyrec that is installed here. Another, or none, is on {}."

# In a worker: the stop flag of each call that has a shard running there.
_stop_flags: WeakValueDictionary[str, Bools] = WeakValueDictionary()


def on_cluster(scheduler: str, kernel: Callable[..., Any], shared: Any, shards: Sequence[Any]) -> Arrivals:
    """Dask runs a lost worker's shards again elsewhere."""
    call, futures = uuid4().hex, dict.fromkeys(range(len(shards)))
    with _connect(scheduler) as client:
        try:
            for _ in range(_ATTEMPTS):
                yield from _await_worker(client)
                _check_workers(client)
                # Dask cannot compute this again, and idle workers drop their copies. With the last, it cancels all.
                [work] = client.scatter([_Parcel(kernel, shared)], broadcast=True, hash=False)
                futures = {
                    n: client.submit(_run, _build(), call, work, _Parcel(shards[n]), pure=False) for n in futures
                }
                with suppress(CancelledError):
                    yield from arrivals(futures)
                    return
            raise InputError(f"The Dask cluster lost its workers {_ATTEMPTS} times. They may have too little memory.")
        finally:
            if futures:
                # Dask cancels only the shards that have not begun.
                client.cancel([future for future in futures.values() if future])
                client.run(_stop, call, on_error="ignore")


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client

        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError(
            "WHYREC_DASK_SCHEDULER is set, but whyrec was installed without its extra `cluster`."
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask scheduler that WHYREC_DASK_SCHEDULER names cannot be reached: {error}") from None


def _await_worker(client: Any) -> Arrivals:
    """Workers may be starting, or coming back."""
    deadline = monotonic() + _WORKER_SECONDS
    while not client.nthreads():
        if monotonic() > deadline:
            raise InputError("The Dask scheduler that WHYREC_DASK_SCHEDULER names has no workers.")
        sleep(0.2)
        yield {}


@cache
def _build() -> str:
    """A digest of the package's source. Installs from two commits may carry one version number."""
    package = Path(__file__).parent.parent
    folders = os.walk(package, followlinks=True)
    sources = sorted(Path(folder, name) for folder, _, names in folders for name in names if name.endswith(".py"))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _check_workers(client: Any) -> None:
    """Kernels are sent by name, so other code would give other rules without a word."""
    builds = client.run(_build, on_error="return")
    # A worker that cannot be reached is on its way out.
    if others := [name for name, build in builds.items() if build != _build() and not isinstance(build, OSError)]:
        raise InputError(_OTHER_BUILD.format(", ".join(sorted(others))))


class _Parcel:
    """Keeps Dask from reading tuples, lists and dicts as tasks."""

    def __init__(self, *contents: Any) -> None:
        self.contents = contents


def _run(build: str, call: str, work: _Parcel, shard: _Parcel) -> Any:
    if build != _build():
        raise InputError(_OTHER_BUILD.format("a worker that has just joined"))
    return run_shard(_stop_flags.setdefault(call, np.zeros(1, np.bool_)), *work.contents, *shard.contents)


def _stop(call: str) -> None:
    if (flag := _stop_flags.get(call)) is not None:
        flag[0] = True
