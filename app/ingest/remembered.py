"""How a dataset's files were read, kept as options so that the next file is read alike."""

from contextlib import suppress

from whyrec.errors import InputError
from whyrec.ingest.columns import Header
from whyrec.ingest.layouts import log_layout
from whyrec.ingest.options import FileOptions
from whyrec.ingest.readings import IDS, FileReading
from whyrec.ingest.table import Layout, Table

# These hold for any file that has the role. The other options describe one kind of file.
_NEEDS = {"event": "event", "min_rating": "rating", "session_gap": "time", "guest": "item", "real_id": "item"}
_OF_FORMAT = {"date_order", "encoding", "separator", "sheet"}  # tried only where the file itself leaves them open


def layout_with(table: Table, given: FileOptions, remembered: FileOptions) -> tuple[Header, Layout, FileOptions]:
    """What was remembered fills in for options that are not given, as far as it fits this file."""
    own = given.model_dump(exclude_defaults=True)
    usual = remembered.model_dump(exclude_defaults=True, exclude=_OF_FORMAT)
    attempts = [FileOptions(**usual | own), FileOptions(**{name: usual[name] for name in usual.keys() & _NEEDS} | own)]
    with suppress(InputError):
        # Numbers fit any file. They are not for one that names its columns, if they were for one that did not.
        if remembered.header is False and log_layout(table, attempts[1])[0].row is not None:
            attempts.reverse()
    try:
        header, layout = log_layout(table, options := attempts[0])
    except InputError:
        header, layout = log_layout(table, options := attempts[1])
    needs = _NEEDS | ({"order": "time"} if options.order == "time" else {})
    idle = {name for name, role in needs.items() if role not in (*layout.places, "item") and name not in own}
    return header, layout, FileOptions(**options.model_dump(exclude=idle))


def to_remember(
    header: Header,
    first: Layout,
    reading: FileReading,
    options: FileOptions,
    earlier: FileOptions,
    date_order: str | None,
) -> FileOptions:
    """The options, and what this file proved, as the next may be too small to prove it again."""
    layout, names = reading.layout, header.shown_names()
    found = earlier.model_dump(include={*_NEEDS, *_OF_FORMAT}) | options.model_dump(exclude_defaults=True)
    found["date_order"] = date_order or found["date_order"]
    found["guest"] = sorted({*found["guest"], *reading.guests})
    for role in (*IDS, "event"):
        if (place := layout.places.get(role)) != first.places.get(role):
            found[f"{role}_column"] = (
                "none" if place is None else names[place] if place < len(names) else str(place + 1)
            )
    if header.row is None and options.columns():
        found["header"] = False
    if layout.lists and layout.lists.separator and not layout.lists.counted and not options.baskets:
        found["item_separator"] = layout.lists.separator
    return FileOptions(**found)


def taken_over(options: FileOptions, given: FileOptions) -> list[str]:
    """A note on the options that were not given, but remembered."""
    words = []
    for name, value in options:
        for each in [] if value == getattr(given, name) else value if isinstance(value, list) else [value]:
            flag = "--" + "no-" * (each is False) + name.replace("_", "-")
            words.append(flag if isinstance(each, bool) else f"{flag} {each!r}")
    return [f"Like the dataset's earlier files, it was read with {' '.join(words)}."] if words else []
