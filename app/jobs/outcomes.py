"""What a job's process tells its worker."""

from typing import Any, NamedTuple


class Stage(NamedTuple):
    name: str
    share: float


class Succeeded(NamedTuple):
    result: dict[str, Any]


class Failed(NamedTuple):
    """Another attempt would fail in the same way."""

    error: str


class Interrupted(NamedTuple):
    """Another attempt may succeed."""

    cause: str


Outcome = Succeeded | Failed | Interrupted
