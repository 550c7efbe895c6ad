"""All that differs between SQLite and Postgres."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from whyrec.errors import InputError
from whyrec.store.backends.sqlite import Sqlite

if TYPE_CHECKING:
    from whyrec.store.backends.postgres import Postgres

Backend: TypeAlias = "Sqlite | Postgres"

_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^@/?]*,[^@/?]*)([/?][^@]*)?")


def backend_for(database_url: str | None, home: Path) -> Backend:
    if database_url is None:
        return Sqlite(home / "whyrec.db")
    try:
        url = _parsed(database_url)
        if url.get_backend_name() in ("postgresql", "postgres"):
            from whyrec.store.backends.postgres import Postgres

            return Postgres(url)
    except (ArgumentError, ValueError):
        raise InputError("WHYREC_DATABASE_URL is not a URL. Write postgresql://user:password@host/database.") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return Sqlite(Path(str(url.database)))
    raise InputError("WHYREC_DATABASE_URL must start with postgresql://, or with sqlite:/// and a file's path.")


def _parsed(text: str) -> URL:
    """libpq takes `host:port,host:port`, where SQLAlchemy wants several hosts in the query."""
    if not (match := _SEVERAL_HOSTS.fullmatch(text)):
        return make_url(text)
    before, listed, after = match.groups("")
    hosts = [make_url(f"postgresql://{host}") for host in listed.split(",")]
    names, ports = ",".join(url.host or "" for url in hosts), ",".join(str(url.port or 5432) for url in hosts)
    return make_url(before + after).update_query_dict({"host": names, "port": ports})
