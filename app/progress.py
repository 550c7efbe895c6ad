"""How long work reports on itself."""

from collections.abc import Callable

# Hears a stage's name and its finished share. It stops the work by raising Cancelled.
Progress = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """For callers that show no progress."""
