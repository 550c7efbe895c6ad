"""Results go to standard output; progress and remarks go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from whyrec.progress import Progress, silent

# Ids and titles are users' text: a terminal must not obey what they hold.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def remark(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def report(result: Mapping[str, Any], as_json: bool, lines: Iterable[str]) -> None:
    """The result as one JSON object, or else these lines."""
    if as_json:
        from pydantic_core import to_jsonable_python

        print(json.dumps(result, default=to_jsonable_python))
    else:
        say(*lines)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Lines with aligned columns. Nothing is wrapped or cut, so that ids can be copied."""
    from rich.cells import cell_len

    cells = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else printable(" ".join(str(value).split()))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for the current stage, on a terminal only."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, share: bar.update(task, description=printable(stage), completed=min(share, 0.999))
