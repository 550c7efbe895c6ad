"""An import's stored form: its columns sorted by user, each in the narrowest type that holds it.

`user.starts` gives each user's range of rows; the rows before the first range have no user. `row` gives each row's
place in the file, and is left out when the file was sorted by user already.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from whyrec.interactions import MISSING, Interactions, Labels
from whyrec.store.bundles import Arrays

_TIME_UNITS = (1_000_000, 1_000)
_BLOCK = 2**16  # rows whose temporary arrays stay in the processor's cache


def encode(log: Interactions) -> Arrays:
    header: dict[str, Any] = {"order": log.order}
    columns, arrays = {}, _text("user", log.users.ids)
    with ThreadPoolExecutor() as pool:
        grouping = pool.submit(_by_user, log.users)
        for name, labels in (("item", log.item), ("session", log.user and log.session), ("event", log.event)):
            if labels is not None:
                # Signed, as a code may be MISSING.
                columns[name] = labels.codes.astype(np.min_scalar_type(-1 - len(labels.ids)), copy=False)
                arrays |= _text(name, labels.ids)
        if log.time is not None:
            header["first_time"], header["time_unit"], columns["time"] = _steps(log.time)
        columns |= {name: numbers for name in ("rating", "quantity") if (numbers := getattr(log, name)) is not None}
        rows, arrays["user.starts"] = grouping.result()
        if rows is not None:
            arrays["row"] = rows.astype(np.uint32)
            columns = dict(zip(columns, pool.map(lambda column: column.take(rows), columns.values()), strict=True))
    return {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays, **columns}


def decode(arrays: Arrays) -> Interactions:
    """The rows in their file's order. Nothing of the result points into `arrays`."""
    facts = header(arrays)

    def restored(column: NDArray[Any], dtype: type) -> NDArray[Any]:
        if "row" not in arrays:
            return column.astype(dtype)
        # Scattering is quickest while the column is still narrow.
        in_order = np.empty_like(column)
        in_order[arrays["row"]] = column
        return in_order.astype(dtype, copy=False)

    def labels(name: str) -> Labels:
        return Labels(restored(arrays[name], np.int32), ids(arrays, name))

    counts: NDArray[Any] = np.diff(arrays["user.starts"].astype(np.int64), prepend=0)
    codes = np.repeat(np.arange(MISSING, len(counts) - 1, dtype=np.int32), counts)
    users = Labels(restored(codes, np.int32), ids(arrays, "user"))
    time = None
    if "time" in arrays:
        time = restored(arrays["time"], np.int64)
        time *= facts["time_unit"]
        time += facts["first_time"]
    return Interactions(
        session=labels("session") if "session" in arrays else users,
        item=labels("item"),
        order=facts["order"],
        user=users if "session" in arrays else None,
        time=time,
        rating=restored(arrays["rating"], np.float32) if "rating" in arrays else None,
        event=labels("event") if "event" in arrays else None,
        quantity=restored(arrays["quantity"], np.float32) if "quantity" in arrays else None,
    )


def header(arrays: Arrays) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(arrays["header"].tobytes())
    return facts


def ids(arrays: Arrays, name: str) -> pa.Array:
    offsets, text = arrays[f"{name}.offsets"].astype(np.int64), arrays[f"{name}.text"].copy()
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)])


def _by_user(users: Labels) -> tuple[NDArray[np.int64] | None, NDArray[np.uint32]]:
    """The row numbers in order of user, unless they are in that order, and where each user's begin."""
    codes, rows = users.codes, None
    if (codes[1:] < codes[:-1]).any():
        rows = users.grouped_rows()
        codes = codes[rows]
    # Every id occurs, so each change of code begins the next user.
    changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    first = [0] if len(codes) and codes[0] != MISSING else []
    return rows, np.concatenate([first, changes, [len(codes)]]).astype(np.uint32)


def _text(name: str, values: pa.Array) -> dict[str, NDArray[Any]]:
    offsets, text = np.zeros(1, np.int64), np.empty(0, np.uint8)
    if len(values):
        _, offset_buffer, text_buffer = values.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[values.offset : values.offset + len(values) + 1]
        text = np.frombuffer(text_buffer, np.uint8)[offsets[0] : offsets[-1]]
    return {f"{name}.offsets": (offsets - offsets[0]).astype(np.min_scalar_type(len(text))), f"{name}.text": text}


def _steps(times: NDArray[np.int64]) -> tuple[int, int, NDArray[Any]]:
    """The first time, the coarsest unit that loses nothing, and each time in such units after the first."""
    first = int(times.min()) if len(times) else 0
    span = int(times.max(initial=first)) - first
    for unit in _TIME_UNITS:
        steps = np.empty(len(times), np.min_scalar_type(span // unit))
        for start in range(0, len(times), _BLOCK):
            elapsed = times[start : start + _BLOCK] - first
            steps[start : start + _BLOCK] = whole = elapsed // unit
            if (whole * unit != elapsed).any():
                break
        else:
            return first, unit, steps
    return first, 1, times - first
