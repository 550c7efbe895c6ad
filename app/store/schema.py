"""Bringing a database's tables up to date."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from whyrec.errors import InputError
from whyrec.store.backends import Backend

# The newest migration. Knowing it here spares every later start the import of Alembic.
HEAD = "0006"
_VERSION_TABLE = "whyrec_version"

_alembic_in_use = threading.Lock()  # Alembic keeps its context in a module


def migrations_folder() -> Path:
    return Path(__file__).parent.parent / "migrations"


def migrate(backend: Backend) -> None:
    """Apply what is missing, in one transaction. Of several processes that start at once, one does the work."""
    with backend.read() as connection:
        if _applied(connection) == HEAD:
            return

    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with _alembic_in_use, backend.write() as connection:
        backend.prepare_migration(connection)
        if (applied := _applied(connection)) not in (None, *known):
            raise InputError(f"The database has schema {applied}, from a newer whyrec than this one. Upgrade whyrec.")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def version_table(connection: Connection) -> str:
    """Alembic's default name may be another program's. Databases that whyrec made under that name keep it."""
    tables = inspect(connection)
    if tables.has_table(_VERSION_TABLE) or not tables.has_table("state"):
        return _VERSION_TABLE
    is_ours = {"installation", "cache_epoch"} <= {column["name"] for column in tables.get_columns("state")}
    return "alembic_version" if is_ours else _VERSION_TABLE


def _applied(connection: Connection) -> str | None:
    if not inspect(connection).has_table(table := version_table(connection)):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {table}").scalar()
