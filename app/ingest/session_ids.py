"""Sessions that the file does not name outright. Their ids stay apart when another file is appended."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.durations import MICROSECONDS, seconds
from whyrec.errors import TooLarge
from whyrec.ingest.limits import MAX_SESSION_LENGTH
from whyrec.interactions import Interactions, Labels
from whyrec.miners.arrays import Int64s

_ENOUGH_USERS = 20


def cut_at_pauses(log: Interactions, times: Int64s, gap: str) -> Interactions:
    """A piece is called after its user (or session) and its first time: `17850@2020-10-05 08:26:00.000000`."""
    rows = np.lexsort((times, log.session.codes))
    sessions, times = log.session.codes[rows], times[rows]
    begins = np.append(True, (np.diff(sessions) != 0) | (np.diff(times) > seconds(gap) * MICROSECONDS))
    names = _joined(log.session.ids.take(sessions[begins]), "@", pa.array(times[begins], pa.timestamp("us")))
    codes = np.empty_like(sessions)
    codes[rows] = names.codes[np.cumsum(begins) - 1]
    return replace(log, session=Labels(codes, names.ids), user=log.users)


def with_own_basket_ids(log: Interactions) -> Interactions:
    """Line 1 of one file is not line 1 of the next, so a digest of the rows goes before the line's number."""
    names = _joined(log.digest()[:8], "-", log.session.ids)
    return replace(log, session=Labels(log.session.codes, names.ids))


def apart_by_user(log: Interactions) -> Interactions | None:
    """If sessions are numbered 1, 2, 3 for each user, the log with sessions such as `17850/2`."""
    users, sessions = log.users, log.session
    if len(users.ids) < _ENOUGH_USERS or len(sessions.ids) > 10_000 or users.codes.min() < 0:
        return None
    first = pc.index_in(pa.array(["0", "1"], sessions.ids.type), sessions.ids).drop_null().to_numpy()
    if not len(first) or len(np.unique(users.codes[sessions.codes == first[0]])) < 0.9 * len(users.ids):
        return None
    return replace(log, session=_joined(users.decode(), "/", sessions.decode()))


def check_lengths(sessions: Labels) -> None:
    if len(sessions.codes) - len(sessions.ids) < MAX_SESSION_LENGTH:
        return
    lengths = np.zeros(len(sessions.ids), np.int32)
    np.add.at(lengths, sessions.codes, np.int32(1))
    if lengths.max() > MAX_SESSION_LENGTH:
        raise TooLarge(
            f"The session {sessions.ids[lengths.argmax()].as_py()!r} has {lengths.max():,} rows, and the limit is "
            f"{MAX_SESSION_LENGTH:,}. Check --session-column, or cut long sessions with --session-gap."
        )


def _joined(*pieces: pa.Array | str) -> Labels:
    texts = [piece if isinstance(piece, str) else piece.cast(pa.string()) for piece in pieces]
    return Labels.encode(pc.binary_join_element_wise(*texts, ""))
