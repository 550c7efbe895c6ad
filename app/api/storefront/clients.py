"""Which address a request comes from, and how much each address may ask."""

import logging
import re
import time
from collections import Counter
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from whyrec.config import Config

_HOUSEHOLD_BITS = 56  # a provider gives one customer this much of an IPv6 address, and they choose the rest
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")

logger = logging.getLogger(__name__)


class Clients:
    """One process's view. It is used on the event loop only."""

    def __init__(self, config: Config) -> None:
        self._proxies, self._limit = config.proxy_networks, config.storefront_requests_per_minute
        self._minute, self._spent = 0, Counter[str]()
        self._has_warned = False

    def address(self, connection: Scope) -> str:
        """The nearest hop that is no trusted proxy. Whatever stands before it is the client's own claim."""
        peer = (connection.get("client") or [""])[0]
        if (address := _parsed(peer)) is None:
            return str(peer)
        forwarded = ",".join(Headers(scope=connection).getlist("x-forwarded-for"))
        if forwarded and not self._proxies and not self._has_warned:
            self._has_warned = True
            logger.warning("If %s is your proxy, set WHYREC_TRUSTED_PROXIES, or all shoppers count as one.", address)
        hops = forwarded.split(",")
        while hops and any(address in proxy for proxy in self._proxies) and (hop := _parsed(hops.pop().strip())):
            address = hop
        return str(address if address.version == 4 else IPv6Network((int(address), _HOUSEHOLD_BITS), strict=False))

    def charge(self, address: str, requests: int = 1) -> None:
        if (minute := int(time.time() // 60)) != self._minute:
            self._minute, self._spent = minute, Counter()
        self._spent[address] += requests
        if self._spent[address] > self._limit:
            raise too_many(f"{self._limit:,} requests and events a minute", 60)


def too_many(limit: str, period: int) -> HTTPException:
    wait = period - int(time.time()) % period
    return HTTPException(429, f"One address is limited to {limit}.", {"Retry-After": str(wait)})


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    with_port = _WITH_PORT.fullmatch(text)
    try:
        address = ip_address(with_port[1] or with_port[2] if with_port else text)
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address
