"""Bringing a database's tables up to date."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from whyrec.errors import InputError
from whyrec.store.backends import Postgres, Sqlite

# The newest migration. Knowing it here spares every later start the import of Alembic.
HEAD = "0003"

_alembic_in_use = threading.Lock()  # Alembic keeps its context in a module


def migrations_folder() -> Path:
    return Path(__file__).parent.parent / "migrations"


def migrate(backend: Sqlite | Postgres) -> None:
    """Apply what is missing, in one transaction. Of several processes that start at once, one does the work."""
    with backend.reader.connect() as connection:
        if _applied(connection) == HEAD:
            return

    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with _alembic_in_use, backend.writer.begin() as connection:
        backend.lock(connection, "schema")
        if (applied := _applied(connection)) not in (None, *known):
            raise InputError(f"The database has schema {applied}, from a newer whyrec than this one. Upgrade whyrec.")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _applied(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
