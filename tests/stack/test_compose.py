"""The compose file, without a Docker engine: what it declares, and its commands run as processes."""

import json
import re
import subprocess
import sys

import pytest
import redis
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.services import RedisServer
from tests.stack.logs import tea_with
from tests.stack.processes import ADMIN_KEY, ROOT, Api, Stack, Worker, eventually

TEXT = (ROOT / "docker-compose.yml").read_text()
DOT_ENV = {"POSTGRES_PASSWORD": "for-postgres", "REDIS_PASSWORD": "for-redis", "WHYREC_ADMIN_KEY": ADMIN_KEY}
SERVICES = yaml.safe_load(
    re.sub(r"\$\{(\w+):([?-])([^}]*)}", lambda found: DOT_ENV[found[1]] if found[2] == "?" else found[3], TEXT)
)["services"]


class ComposedRedis(RedisServer):
    def command(self):
        return self.program, *SERVICES["redis"]["command"][1:], "--bind", "127.0.0.1", "--port", self.port

    def ping(self):
        password = SERVICES["redis"]["environment"]["REDISCLI_AUTH"]
        with redis.Redis(port=self.port, host="127.0.0.1", password=password, retry=None) as client:
            self.channels = client.pubsub_channels()


def test_only_the_api_is_published_no_secret_has_a_default_and_nothing_runs_as_root():
    assert {name: service["ports"] for name, service in SERVICES.items() if "ports" in service} == {
        "api": ["127.0.0.1:8000:8000"]
    }
    assert set(re.findall(r"\$\{\w*(?:PASSWORD|KEY)(..)", TEXT)) == {":?"}
    assert all("healthcheck" in service for service in SERVICES.values())
    assert (SERVICES["postgres"]["user"], SERVICES["redis"]["user"]) == ("postgres", "redis")
    assert re.findall(r"^USER (.*)", (ROOT / "docker" / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]


@pytest.fixture
def stack(tmp_path, postgres_server, postgres_url):
    with ComposedRedis() as redis_server, Stack(tmp_path, postgres_server, redis_server) as stack:
        yield stack


def on_loopback(stack, service):
    """A service's variables, with this test's servers in place of the containers."""
    place = stack.database_url.partition("@")[2]
    return {
        name: value.replace("postgres:5432/whyrec", place).replace("redis:6379", f"127.0.0.1:{stack.redis.port}")
        for name, value in SERVICES[service]["environment"].items()
        if value is not None  # it is passed on only where the host sets it
    }


def answered(api):
    """The count of lists, as told to a new connection, which either process may take."""
    with api.client(ADMIN_KEY) as client:
        families = text_string_to_metric_families(client.get("/metrics").text)
    labels = {"method": "GET", "route": "/recommend", "status": "200"}
    samples = [sample for family in families for sample in family.samples if sample.labels == labels]
    return sum(sample.value for sample in samples if sample.name.endswith("_count"))


def test_its_commands_serve_pass_their_health_checks_and_count_the_requests_of_all_processes(stack):
    api = stack.start(Api, *SERVICES["api"]["command"], "--host", "127.0.0.1", "--port", 0, **on_loopback(stack, "api"))
    worker = stack.start(Worker, *SERVICES["worker"]["command"], **on_loopback(stack, "worker"))
    api.result(api.upload("default", tea_with("cups")))
    api.result(api.train("default", method="ar"))

    # With one process paused, the other must take the connection.
    first, second = api.answering_processes()
    for paused in (first, second):
        paused.suspend()
        with api.client(ADMIN_KEY) as client:
            eventually(lambda: client.get("/health/ready").is_success)
            for _ in range(7):
                assert client.get("/recommend?item=tea").json()["recommendations"][0]["item"] == "cups"
        paused.resume()
    eventually(lambda: answered(api) == 14)
    first.kill()
    assert answered(api) == 14

    _, _, *check = SERVICES["api"]["healthcheck"]["test"]
    subprocess.run([sys.executable, *(word.replace("http://127.0.0.1:8000", api.url) for word in check)], check=True)
    _, _, *check = SERVICES["worker"]["healthcheck"]["test"]
    assert stack.start(Worker, *check).process.wait() == 0
    assert worker.stop() == 0
    assert stack.start(Worker, *check).process.wait() == 1

    stack.redis.ping()
    assert stack.redis.channels  # so the replicas knew the password
    for line in (api.log + worker.log).splitlines():
        assert json.loads(line)["level"] != "ERROR"
        assert not any(secret in line for secret in DOT_ENV.values())
