"""Which protocol fits a log, and why. Each is tried, and judged by what it would hide."""

from collections.abc import Callable, Collection
from contextlib import suppress

from whyrec.errors import InputError
from whyrec.evaluation.protocols import folds_of
from whyrec.evaluation.run import ProtocolName
from whyrec.evaluation.settings import NextItemSettings, NextOrderSettings, TimeSettings
from whyrec.evaluation.split import Fold
from whyrec.interactions import Interactions

_LEAST_TESTS = 30
_RETURNING_SHARE = 0.2  # of the users after the cut-off
_REPEAT_SHARE = 0.1  # of the hidden items
_NEW_SHARE = 0.2  # of the hidden items


def choose_protocol(log: Interactions, among: Collection[ProtocolName]) -> tuple[ProtocolName, str]:
    """The first that fits, or else `paper`, with the reason as a clause."""
    for protocol, reason_for in _REASONS.items():
        if protocol in among:
            with suppress(InputError):
                if reason := reason_for(log):
                    return protocol, reason
    if "paper" not in among:
        return next(iter(among)), "it has the settings that were given"
    if _REASONS.keys() - among:
        return "paper", "it has the settings that were given"
    return "paper", "the log shows little repeating of items, and few new items"


def _for_next_order(log: Interactions) -> str | None:
    if log.time is None:
        return None
    (fold,) = folds_of(log, NextOrderSettings())
    returning = len(fold.users) / len(log.users.take(~fold.is_training).ids)
    repeats = float(fold.is_repeat.mean())
    if _is_telling(fold) and returning >= _RETURNING_SHARE and repeats >= _REPEAT_SHARE:
        return (
            f"{returning:.0%} of the latest users came back to order, and they had had {repeats:.0%} of those items "
            "before"
        )
    return None


def _for_next_item(log: Interactions) -> str | None:
    (fold,) = folds_of(log, NextItemSettings())
    repeats = float(fold.is_repeat.mean())
    if _is_telling(fold) and repeats >= _REPEAT_SHARE:
        return f"{repeats:.0%} of the tested sessions end on an item that they already had"
    return None


def _for_time(log: Interactions) -> str | None:
    (fold,) = folds_of(log, TimeSettings(cuts=1))
    new = float(fold.is_new.mean())
    if _is_telling(fold) and new >= _NEW_SHARE:
        return f"items age quickly: {new:.0%} of those taken within a day of a cut-off were unknown before it"
    return None


def _is_telling(fold: Fold) -> bool:
    return len(fold.users) >= _LEAST_TESTS


# Where items age, readers who reopen one would pass for repeats, and only `time` keeps a model as stale as in service.
_REASONS: dict[ProtocolName, Callable[[Interactions], str | None]] = {
    "time": _for_time,
    "next-order": _for_next_order,
    "next-item": _for_next_item,
}
