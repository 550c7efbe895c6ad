"""Which of the browsers' events a training takes. Anyone can send them, so one address adds one visit at most."""

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.store.people import CLIENT_LENGTH, STOREFRONT
from whyrec.undoing import is_browsing

_FEWEST_CLIENTS = 2
_LONGEST_VISIT = 50


def trusted(events: pa.Table) -> pa.Table:
    """Of live events in order of time, all but those of storefront sessions that only browsed.

    A session with a purchase, or with anything else that only a backend can report, counts whole. Of an address's
    other sessions the latest counts, with its last events, and only with the items that a second address has too.
    """
    is_public = pc.starts_with(events["session"], STOREFRONT).fill_null(False)
    if not pc.any(is_public).as_py():
        return events
    numbered = events.select(["session", "item", "type"]).append_column("row", pa.arange(0, len(events)))
    public = numbered.filter(is_public)
    browsing = pa.array(filter(is_browsing, public["type"].unique().to_pylist()), public["type"].type)
    confirmed = public["session"].filter(pc.invert(pc.is_in(public["type"], browsing))).unique()
    doubtful = public.filter(pc.invert(pc.is_in(public["session"], confirmed)))
    dropped = pc.and_not(pc.is_in(numbered["row"], doubtful["row"]), pc.is_in(numbered["row"], _seconded(doubtful)))
    return events.filter(pc.invert(dropped))


def _seconded(events: pa.Table) -> pa.Array:
    """The rows that count."""
    events = events.append_column("client", pc.utf8_slice_codeunits(events["session"], 0, CLIENT_LENGTH))
    latest = events.group_by("client", use_threads=False).aggregate([("session", "last")])["session_last"]
    visits = events.filter(pc.is_in(events["session"], latest))
    rows = visits.group_by("client", use_threads=False).aggregate([("row", "list")])["row_list"]
    kept = pa.array([row for visit in rows.to_pylist() for row in visit[-_LONGEST_VISIT:]], pa.int64())
    visits = visits.filter(pc.is_in(visits["row"], kept))
    items = visits.group_by("item").aggregate([("client", "count_distinct")])
    shared = items["item"].filter(pc.greater_equal(items["client_count_distinct"], _FEWEST_CLIENTS))
    return visits["row"].filter(pc.is_in(visits["item"], shared)).combine_chunks()
