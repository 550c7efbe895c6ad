"""The ways in which work stops short."""


class InputError(Exception):
    """The data or a setting cannot be used. The message names the cause, in words meant for the user."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""
