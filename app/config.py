"""The process's settings, from WHYREC_* variables."""

from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from whyrec.durations import Duration
from whyrec.miners.cores import usable_cores
from whyrec.progress import Progress, silent

if TYPE_CHECKING:
    from whyrec.miners.shards import MapShards

PATH_PREFIX = r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?$"


def _networks(text: str) -> list[IPv4Network | IPv6Network]:
    return [ip_network(one, strict=False) for one in text.replace(",", " ").split()]


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHYREC_", env_ignore_empty=True, frozen=True)

    home: Path = Field(
        default_factory=lambda: user_data_path("whyrec"),
        description="The folder for the SQLite database, the cache and logs. By default, the user's data folder.",
    )
    database_url: SecretStr | None = Field(None, description="A postgresql:// URL. By default, SQLite in the home.")
    redis_url: SecretStr | None = Field(None, description="A redis:// URL. Redis is optional.")
    admin_key: SecretStr | None = Field(None, description="A key with the admin scope. By default one is made.")
    path_prefix: str = Field("", pattern=PATH_PREFIX, description="The path under which a proxy shows the service.")
    trusted_proxies: str = Field(
        "", description="The addresses or networks, with commas, of the proxies whose X-Forwarded-For is believed."
    )
    storefront_requests_per_minute: int = Field(
        600, ge=1, description="The requests and events that one address may send to a process with storefront keys."
    )
    storefront_sessions_per_hour: int = Field(60, ge=1, description="The storefront sessions that one address gets.")
    threads: int = Field(
        default_factory=usable_cores,
        ge=1,
        le=1024,
        description="Threads for mining and batches. By default, one a core, within a container's CPU quota.",
    )
    dask_scheduler: str | None = Field(None, description="The address of a Dask scheduler to mine and tune on.")
    event_retention: Duration = Field("365d", description="How long live events are kept.")
    receipt_retention: Duration = Field("7d", description="How long receipts are kept.")
    max_receipts: int = Field(1_000_000, ge=1, description="The most receipts that are kept.")
    worker_timeout: Duration = Field("15s", description="How long a worker may stay silent before another takes over.")
    log_json: bool = Field(False, description="Write logs as JSON lines.")

    @field_validator("trusted_proxies")
    @classmethod
    def _names_networks(cls, text: str) -> str:
        _networks(text)
        return text

    @property
    def proxy_networks(self) -> list[IPv4Network | IPv6Network]:
        return _networks(self.trusted_proxies)

    def map_shards(self, stage: str = "", progress: Progress = silent) -> "MapShards":
        from whyrec.miners.shards import MapShards

        return MapShards(self.threads, self.dask_scheduler, partial(progress, stage))
