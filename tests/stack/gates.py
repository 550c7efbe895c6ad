"""Holding a job at an exact step, from outside: a trigger makes one of its writes wait for a lock that we have."""

from contextlib import closing, contextmanager

import psycopg

from tests.stack.processes import eventually

STEPS = {
    "storing chunks": "BEFORE INSERT ON chunks FOR EACH ROW",
    "publishing": "AFTER INSERT ON versions FOR EACH ROW",
    "reporting success": "BEFORE UPDATE ON jobs FOR EACH ROW WHEN (NEW.status = 'succeeded')",
}
_WAITING = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"


class Gate:
    def __init__(self, connection):
        self._connection = connection
        self._waiting = None

    def reached_by(self, job):
        """Waits until the job stands at the gate."""

        def waiting():
            assert self._connection.execute("SELECT error FROM jobs WHERE id = %s", [job["id"]]).fetchone() == (None,)
            return self._connection.execute(_WAITING).fetchone()

        self._waiting = eventually(waiting)

    def clear(self):
        """Drops the connection of a process that died at the gate, which Postgres does not notice while it waits."""
        self._connection.execute("SELECT pg_terminate_backend(%s, 60000)", self._waiting)


@contextmanager
def closed_gate(database_url, step):
    """The gate opens when the block ends, or when Postgres restarts."""
    body = "BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END"
    try:
        with closing(psycopg.connect(database_url, autocommit=True)) as connection:
            connection.execute("SELECT pg_advisory_lock(7)")
            connection.execute(f"CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
            connection.execute(f"CREATE TRIGGER gate {STEPS[step]} EXECUTE FUNCTION gate()")
            yield Gate(connection)
    finally:
        with psycopg.connect(database_url) as connection:
            connection.execute("DROP FUNCTION IF EXISTS gate CASCADE")
