"""Every table. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so it is put back on reading."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


Json = JSON(none_as_null=True)
Serial = BigInteger().with_variant(Integer(), "sqlite")  # SQLite numbers only INTEGER keys by itself

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _required(name: str, *definition: Any, **options: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False, **options)


def _owner(table: str) -> ForeignKey:
    return ForeignKey(f"{table}.name", ondelete="CASCADE")


def _sparse_index(*columns: str) -> Index:
    """It leaves out the rows whose first column is null. So it does on Postgres, but saying so loads that dialect."""
    return Index(None, *columns, sqlite_where=text(f"{columns[0]} IS NOT NULL"))


# One row. Replicas poll it.
state = Table(
    "state",
    metadata,
    Column("installation", Text, primary_key=True),  # keeps installations apart in a shared Redis
    _required("revision", BigInteger),
    _required("cache_epoch", BigInteger),  # what Redis cached under another epoch is void
)

bundles = Table(
    "bundles",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("format", Integer),
    _required("layout", Json),
    _required("status", Text),  # staged, published or dropped
    _required("touched_at", Moment),
)

chunks = Table(
    "chunks",
    metadata,
    Column("bundle", Text, ForeignKey("bundles.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("checksum", BigInteger),
    _required("data", LargeBinary),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", Text, primary_key=True),
    _required("created_revision", BigInteger),
    _required("items_revision", BigInteger, default=0),
    Column("newest_event", BigInteger),  # its time, to within a second
    _required("created_at", Moment),
)

imports = Table(
    "imports",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("dataset", Text, _owner("datasets"), index=True),
    Column("bundle", Text, ForeignKey("bundles.id")),  # null once replaced; merged imports share one, in turn
    Column("job_id", Text, unique=True),
    _required("interactions", BigInteger),  # its rows in that bundle
    _required("undone", BigInteger, server_default="0"),  # those of them that are returns, or that those undo
    _required("known", BigInteger, server_default="0"),  # its further rows, which earlier imports had brought
    Column("known_bundle", Text),  # they wait here, in case those imports are removed
    Column("file", Text),  # null in imports from before schema 0003, as are the options and the columns
    Column("options", Json),
    Column("columns", Json),
    _required("order", Text),
    _required("timed", Boolean),
    _required("has_users", Boolean),  # whether users have a column of their own
    _required("created_at", Moment),
    sqlite_autoincrement=True,
)

# No foreign key on the dataset: checking it for each row would slow the busiest write.
events = Table(
    "events",
    metadata,
    Column("number", Serial, primary_key=True),
    _required("dataset", Text),
    Column("id", Text),
    Column("user_id", Text),
    Column("session", Text),
    _required("item", Text),
    _required("time", BigInteger),  # microseconds since 1970 UTC, as is `received`
    _required("received", BigInteger),
    Column("receipt", Text),
    Column("type", Text),
    Column("quantity", Double),
    Column("value", Double),
    UniqueConstraint("id", "dataset"),
    Index(None, "user_id", "dataset"),
    _sparse_index("session", "dataset"),
    _sparse_index("receipt"),
    sqlite_autoincrement=True,
)

items = Table(
    "items",
    metadata,
    Column("dataset", Text, _owner("datasets"), primary_key=True),
    Column("item", Text, primary_key=True),
    Column("title", Text),
    Column("categories", Json),
    Column("available", Boolean),
    Column("available_until", Moment),
    Column("attributes", Json),
    Column("withdrawn", Boolean),  # it is unavailable only because it left the feed
    _required("revision", BigInteger),
    Index(None, "dataset", "revision"),
)

models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    _required("dataset", Text, ForeignKey("datasets.name")),
    _required("excluded_items", Json),
    Column("active_version", Integer),
    Column("previous_version", Integer),
    _required("auto_retrain", Text, server_default="on"),
    Column("auto_retrained_at", Moment),
    _required("created_at", Moment),
)

versions = Table(
    "versions",
    metadata,
    Column("model", Text, _owner("models"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("job_id", Text, unique=True),
    _required("status", Text),
    Column("catalog", Text, ForeignKey("bundles.id")),  # null once pruned or retired
    _required("method", Text),
    _required("recipe", Json),
    _required("settings", Json),
    _required("dataset", Text),
    _required("data_revision", Json),
    _required("data_hash", Text),
    _required("interactions", BigInteger),
    _required("sessions", BigInteger),
    _required("items", BigInteger),
    _required("rules", BigInteger),
    _required("seconds", Json),
    _required("most_recommended", Json),
    _required("notes", Json),
    Column("held_back", Text),
    _required("origin", Text, server_default="request"),
    Column("requested_at", Moment),
    Column("profile", Json),
    _required("to_retire", Boolean, default=False),  # it was mined with a user who has been erased
    _required("created_at", Moment),
    Column("deactivated_at", Moment),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("scopes", Json),
    _required("digest", Text, unique=True),
    _required("created_at", Moment),
    Column("revoked_at", Moment),
    Column("datasets", Json),  # null for all
    Column("placements", Json),  # a storefront key's, as are the next two
    Column("origins", Json),
    Column("signing_secret", Text),
)

issued_sessions = Table(
    "issued_sessions",
    metadata,
    Column("hour", Integer, primary_key=True),  # since 1970
    Column("client", Text, primary_key=True),
    _required("sessions", Integer),
)

tickets = Table(
    "tickets",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("expires_at", Moment),
)

blocks = Table(
    "blocks",
    metadata,
    Column("model", Text, _owner("models"), primary_key=True),
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("antecedent", Json),
    _required("consequent", Text),
    _required("note", Text),
    _required("created_at", Moment),
)

receipts = Table(
    "receipts",
    metadata,
    Column("number", Serial, primary_key=True),
    _required("id", Text, unique=True),  # starts with the time of the answer
    _required("model", Text),
    _required("version", Integer),
    Column("user_id", Text),
    Column("session", Text),
    Column("listed", Text),  # the answer's items, as a JSON array; null in receipts from before schema 0003
    _required("body", LargeBinary),
    Column("placement", Text),
    Index(None, "model", "version"),
)

placements = Table(
    "placements",
    metadata,
    Column("name", Text, primary_key=True),
    _required("options", Json),
    _required("updated_at", Moment),
)

# No foreign key on the placement: results outlast it.
experiments = Table(
    "experiments",
    metadata,
    Column("id", Text, primary_key=True),
    _required("placement", Text),
    _required("number", Integer),
    _required("arms", Json),
    Column("goal", Text),
    _required("models", Json),
    _required("last_event_before", BigInteger),  # the number of the newest event at its start
    _required("started_at", Moment),
    Column("ended_at", Moment),
    Column("sealed", Json),
    UniqueConstraint("placement", "number"),
)

participants = Table(
    "participants",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("subject", Text, primary_key=True),  # user or session
    Column("id", Text, primary_key=True),
    _required("arm", Text),
    _required("dataset", Text),
    Column("user_id", Text),
    _required("since", BigInteger),
    _required("lists", BigInteger),
    _required("clicks", BigInteger, server_default="0"),  # those whose receipts are gone, here and in traffic
)

traffic = Table(
    "traffic",
    metadata,
    Column("hour", Integer, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("placement", Text, primary_key=True),
    *(
        _required(name, BigInteger, server_default="0")
        for name in ("lists", "listed", "filled", "asked", "unknown", "clicks")
    ),
    Column("top_items", Json),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Text, primary_key=True),
    _required("revision", BigInteger),  # data read from this revision on lacks the user
    Column("user_id", Text),  # null once the rows are gone
    Column("session", Text),  # likewise; an erasure names one or the other
    Column("fingerprint", Text),  # a keyed hash of that id
    Column("dataset", Text),  # null for all datasets
    _required("removed", Json),  # dataset -> rows
    _required("receipts", BigInteger, default=0),
    _required("created_at", Moment),
    Column("finished_at", Moment),
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("dataset", Text),
    _required("method", Text),
    _required("protocol", Text),
    _required("created_at", Moment, index=True),
    _required("document", Text),
    Column("deviations", LargeBinary),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("request", Json),
    _required("status", Text, index=True),
    Column("idempotency_key", Text, unique=True),
    Column("schedule", Text),
    _required("sealed", Boolean, default=False),
    Column("worker", Text),
    _required("attempts", Integer, default=0),
    Column("stage", Text),
    _required("progress", Double, default=0.0),
    Column("result", Json),
    Column("error", Text),
    _required("created_at", Moment),
    Column("started_at", Moment),
    Column("finished_at", Moment),
)

# No foreign key on the job: a file's parts arrive before its job is made.
uploads = Table(
    "uploads",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("field", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("created_at", Moment),
    _required("data", LargeBinary),
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    _required("cron", Text),
    _required("kind", Text),
    _required("request", Json),
    _required("next_run_at", Moment),
    Column("last_job", Text),
    _required("created_at", Moment),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("beat_at", Moment),
)
