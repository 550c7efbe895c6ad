"""Small logs, written as lists."""

from whyrec.interactions import Interactions, Labels


def log_of(sessions, order="file"):
    """Interactions from a list of sessions, each a list of item ids or a string of one-letter ids."""
    names = [f"s{number:06}" for number, session in enumerate(sessions) for _ in session]
    items = [item for session in sessions for item in session]
    return Interactions(Labels.encode(names), Labels.encode(items), order)
