"""Shards on a Dask cluster. Its workers need the same version of whyrec."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np

from miners.arrays import Bools
from miners.errors import InputError
from miners.shards import run_shard

_CONNECT_SECONDS = 10

# In a worker: the stop flag of each call that has a shard running there.
_stop_flags: WeakValueDictionary[str, Bools] = WeakValueDictionary()


@contextmanager
def on_cluster(scheduler: str, kernel: Callable[..., Any], shared: Any, shards: Sequence[Any]) -> Iterator[list[Any]]:
    """A future for each shard. Dask runs a lost worker's shards again elsewhere."""
    with _connect(scheduler) as client:
        if not client.nthreads():
            raise InputError("The Dask scheduler that WHYREC_DASK_SCHEDULER names has no workers.")
        call = uuid4().hex
        # Every worker gets a copy, or the data would be lost with the one that held it.
        [everywhere] = client.scatter([_Parcel(kernel, shared)], broadcast=True, hash=False)
        futures = [client.submit(_run, call, everywhere, _Parcel(shard), pure=False) for shard in shards]
        try:
            yield futures
        except BaseException:
            # Dask cancels only what has not begun.
            client.cancel(futures)
            client.run(_stop, call, on_error="ignore")
            raise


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


class _Parcel:
    """Keeps Dask from reading tuples, lists and dicts as tasks."""

    def __init__(self, *contents: Any) -> None:
        self.contents = contents


def _run(call: str, work: _Parcel, shard: _Parcel) -> Any:
    return run_shard(_stop_flags.setdefault(call, np.zeros(1, np.bool_)), *work.contents, *shard.contents)


def _stop(call: str) -> None:
    if (flag := _stop_flags.get(call)) is not None:
        flag[0] = True
