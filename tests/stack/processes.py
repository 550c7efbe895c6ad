"""The service as real processes on loopback ports."""

import os
import re
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg

ROOT = Path(__file__).parents[2]
ADMIN_KEY = secrets.token_urlsafe(32)
WORKER_TIMEOUT = 4  # seconds
PATIENCE = 240  # seconds; kernels may have to be compiled first, on a busy machine


def eventually(probe, pause=0.05):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting on line {probe.__code__.co_firstlineno}"
        time.sleep(pause)
    return value


def have_ended(processes):
    """In a container, nothing may ever collect an orphan's exit code."""

    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, processes))


class Program:
    """A run of `whyrec`, in a process group and a home of its own, as on another host."""

    def __init__(self, folder, words, **variables):
        folder.mkdir(parents=True, exist_ok=True)
        self.home = folder / "home"
        self._log = folder / f"{secrets.token_hex(4)}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("whyrec"), *map(str, words)],
                env=os.environ | {"WHYREC_HOME": str(self.home), "PYTHONPATH": str(ROOT)} | variables,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    def logged(self, pattern):
        """Waits for a match in the log."""

        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, self.log
            return match

        return eventually(found)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        """Asks it to stop, and returns its exit code."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        """As when its host loses power."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Api(Program):
    key = ADMIN_KEY
    _client = None

    @property
    def url(self):
        return self.logged(r"Serving on (http://[\d.]+:\d+)")[1]

    @property
    def address(self):
        return "127.0.0.1", httpx.URL(self.url).port

    @property
    def http(self):
        """A client with the admin key."""
        self._client = self._client or self.client(self.key)
        return self._client

    def answering_processes(self):
        def listens(child):
            return any(connection.status == psutil.CONN_LISTEN for connection in child.net_connections("tcp"))

        return list(filter(listens, self.descendants()))

    def client(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)

    def call(self, method, path, **options):
        """The JSON of an answer that must be a success."""
        response = self.http.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def ended(self, job):
        def finished():
            assert "A process failed" not in self.log, self.log
            now = self.call("GET", f"/admin/jobs/{job['id']}")
            return now["finished_at"] and now

        return eventually(finished, pause=0.1)

    def result(self, job):
        job = self.ended(job)
        assert job["status"] == "succeeded", job["error"]
        return job["result"]

    def upload(self, dataset, content, **fields):
        return self.call("POST", f"/admin/datasets/{dataset}/imports", files={"file": ("log", content)}, data=fields)

    def train(self, model, **request):
        return self.call("POST", "/admin/jobs", json={"kind": "train", "model": model, **request})

    def activate(self, model, version):
        self.call("POST", f"/admin/models/{model}/activate", json={"version": version})

    def version(self, model):
        """The version that answers, if any does."""
        response = self.http.post("/recommend", json={"items": ["tea"], "model": model})
        assert response.status_code in (200, 404), self.log
        return response.json().get("version")


class Worker(Program):
    @property
    def name(self):
        return self.logged(r'Worker started\..*?worker"?[=:] ?"([^"]+)"')[1]

    def job_processes(self):
        """They are the children of its fork server."""
        return [job for child in psutil.Process(self.process.pid).children() for job in child.children()]


class Stack:
    """Replicas and workers on one Postgres and one Redis."""

    def __init__(self, folder, postgres, redis):
        self.folder, self.postgres, self.redis = folder, postgres, redis
        self.database_url = postgres.new_database()
        self.programs = []

    def start(self, kind, *words, **variables):
        shared = {
            "WHYREC_DATABASE_URL": self.database_url,
            "WHYREC_REDIS_URL": self.redis.url,
            "WHYREC_ADMIN_KEY": ADMIN_KEY,
            "WHYREC_WORKER_TIMEOUT": f"{WORKER_TIMEOUT}s",
        }
        self.programs.append(kind(self.folder / str(len(self.programs)), words, **shared | variables))
        return self.programs[-1]

    def add_replica(self, *options):
        return self.start(Api, "serve", "--port", 0, "--no-worker", *options)

    def add_worker(self):
        return self.start(Worker, "worker")

    def running(self, kind):
        return [program for program in self.programs if isinstance(program, kind) and program.process.poll() is None]

    @property
    def replicas(self):
        return self.running(Api)

    def complete(self):
        """Brings it to two replicas and two workers, which start at the same moment."""
        self.postgres.start()
        self.redis.start()
        for kind, add in ((Api, self.add_replica), (Worker, self.add_worker)):
            while len(self.running(kind)) < 2:
                add()
        assert all(replica.url for replica in self.replicas) and all(worker.name for worker in self.running(Worker))
        return self

    def serves(self, model, version):
        """Waits until every replica does."""
        eventually(lambda: all(replica.version(model) == version for replica in self.replicas), pause=0.01)

    def worker_of(self, job):
        [(name,)] = self.sql("SELECT worker FROM jobs WHERE id = %s", job["id"])
        return next(worker for worker in self.running(Worker) if worker.name == name)

    def sql(self, query, *values):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(query, values).fetchall()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for program in self.programs:
            program.kill()
