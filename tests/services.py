"""Throwaway Postgres, PgBouncer and Redis servers, and a store on each database.

A server that is not installed skips the tests that need it, and fails them when the variable CI is set.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from whyrec.config import Config
from whyrec.store.database import Store


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def installed(program, *folders):
    path = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return Path(path).resolve()


class Server:
    """A child process on a loopback port that it keeps over `stop()` and `start()`. Usable in a `with` block."""

    account = None
    stop_signal = signal.SIGINT

    def __init__(self):
        self.port = free_port()
        # Not under pytest's folder, which another account cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="whyrec-test-"))
        self.process = None
        if self.account:
            shutil.chown(self.folder, self.account)

    def spawn(self, *command):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(list(map(str, command)), user=self.account, cwd=self.folder, stdout=log, stderr=log)

    def start(self):
        if self.process:
            return
        self.process = self.spawn(*self.command())
        deadline = time.monotonic() + 60
        while True:
            try:
                self.ping()
                return
            except (psycopg.OperationalError, redis.RedisError):
                alive = self.process.poll() is None and time.monotonic() < deadline
                assert alive, (self.folder / "log").read_text()
                time.sleep(0.02)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers on them."""
        server = psutil.Process(self.process.pid)
        server.suspend()
        children = server.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in (*children, server):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)


class PostgresServer(Server):
    account = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root

    def __init__(self, durable=False):
        self.programs = installed("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)).parent
        self.durable = durable
        super().__init__()
        options = "--username=whyrec --auth=trust --encoding=UTF8 --locale=C --no-sync data"
        assert self.spawn(self.programs / "initdb", *options.split()).wait() == 0, (self.folder / "log").read_text()

    def command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync={self.durable}"
        return self.programs / "postgres", *options.split()

    def url(self, database="postgres"):
        return f"postgresql://whyrec@127.0.0.1:{self.port}/{database}"

    def ping(self):
        psycopg.connect(self.url()).close()

    def new_database(self, options=""):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        """Its hundreds of files are far quicker to delete before they have reached the disk."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} (FORCE)")


class PgBouncer(Server):
    """In transaction mode, with so few connections to Postgres that its clients keep changing theirs."""

    account = PostgresServer.account
    stop_signal = signal.SIGKILL

    def __init__(self, postgres):
        self.program = installed("pgbouncer", "/usr/sbin")
        self.postgres = postgres
        super().__init__()
        (self.folder / "users").write_text('"whyrec" ""')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )

    def command(self):
        return self.program, "pgbouncer.ini"

    def before(self, url):
        """The URL that reaches the same database through the pooler."""
        return url.replace(f":{self.postgres.port}/", f":{self.port}/")

    def ping(self):
        psycopg.connect(self.before(self.postgres.url())).close()


class RedisServer(Server):
    """It restarts empty, unless `client.save()` was called: then it comes back with what it held at that time."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.program = installed("redis-server").with_name("redis-server")  # the name picks the program's role
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def command(self):
        return self.program, "--bind", "127.0.0.1", "--port", self.port, "--save", ""

    def ping(self):
        with redis.Redis(port=self.port, host="127.0.0.1", retry=None) as client:
            client.ping()

    def flush(self):
        self.client.flushall()


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    postgres_server.start()  # an earlier test may have left it stopped
    url = postgres_server.new_database()
    yield url
    postgres_server.start()
    postgres_server.drop_database(url)


@pytest.fixture
def redis_url(redis_server):
    (redis_server.folder / "dump.rdb").unlink(missing_ok=True)
    redis_server.start()
    redis_server.flush()
    return redis_server.url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, home):
    """An empty store, on SQLite alone and then on Postgres with Redis. `store.config` opens another like it."""
    urls = {}
    if request.param == "postgres":
        urls["database_url"] = request.getfixturevalue("postgres_url")
        urls["redis_url"] = request.getfixturevalue("redis_url")
    with Store.open(Config(home=home, **urls)) as opened:
        yield opened


@pytest.fixture
def sqlite_store(home):
    """For behaviour that does not depend on the database."""
    with Store.open(Config(home=home)) as opened:
        yield opened
