"""Which hosts a page may reach."""

import asyncio
import socket
from ipaddress import ip_address

from ketch.engine.ip_addresses import Address, is_public

# Cloud metadata services that are not link-local.
_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}
_LOOKUP_SECONDS = 10


async def look_up(host: str) -> list[str]:
    """Empty if it has no address here. The browser then fails, or asks its proxy."""
    if host == "localhost" or host.endswith(".localhost"):
        return ["127.0.0.1"]  # browsers ask nobody about these
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(
                host, None, type=socket.SOCK_STREAM
            )
    except (socket.gaierror, UnicodeError):
        return []
    return [str(each[4][0]) for each in found]


class AddressGuard:
    def __init__(self, page_host: str | None) -> None:
        """`page_host` is the one that was approved, or None for a file."""
        self._page_host = page_host
        self._known: dict[str, list[Address]] = {}

    async def refusal(self, host: str) -> str | None:
        try:
            addresses = await self._addresses(host)
        except TimeoutError:
            return f"looking up {host} took too long"
        if any(each.is_link_local or each in _METADATA for each in addresses):
            return f"{host} is a link-local or cloud metadata address"
        if not all(map(is_public, addresses)) and await self._is_page_public():
            return f"{host} is a private address, and the page is not from one"
        return None

    async def is_page_on_this_machine(self) -> bool:
        addresses = await self._addresses(self._page_host) if self._page_host else []
        return bool(addresses) and all(each.is_loopback for each in addresses)

    async def _is_page_public(self) -> bool:
        if self._page_host is None:
            return True  # or allowing files would allow every local server
        return all(map(is_public, await self._addresses(self._page_host)))

    async def _addresses(self, host: str) -> list[Address]:
        if host not in self._known:
            addresses = [ip_address(each) for each in await look_up(host)]
            self._known[host] = [getattr(each, "ipv4_mapped", None) or each for each in addresses]
        return self._known[host]
