"""Domain errors. The command line turns them into an exit code, and the API into a status, in one place each."""

from whyrec.miners.errors import Cancelled, InputError

__all__ = ["Cancelled", "Conflict", "Forbidden", "Gone", "InputError", "NotFound", "TooLarge", "Unavailable"]


class NotFound(InputError):
    """No such model, version, dataset, job or key."""


class Forbidden(InputError):
    """The key does not reach it."""


class Conflict(InputError):
    """The request would overwrite or strand something that is stored."""


class Gone(InputError):
    """It existed, and has expired or been retired."""


class TooLarge(InputError):
    """Input past a stated limit."""


class Unavailable(Exception):
    """The database is away. The same call can succeed later."""
