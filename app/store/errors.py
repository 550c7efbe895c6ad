"""The store's own failures."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec, TypeVar

from whyrec.errors import Conflict, Unavailable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_ATTEMPTS = 5


class Damaged(Conflict):
    """Stored bytes fail their checksum, or have a format that this release cannot read."""


class Superseded(Unavailable):
    """What the work had read or staged was removed under it, by an import, an erasure or pruning."""


class Deadlock(Unavailable):
    """Postgres undid the transaction, to let another one go on."""


def starts_over(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run `work` again from its start when it is superseded."""

    @wraps(work)
    def repeated(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for _ in range(_ATTEMPTS - 1):
            with suppress(Superseded):
                return work(*args, **kwargs)
        return work(*args, **kwargs)

    return repeated
