"""Find where a host is, tell whether that is private, and choose the ways to reach it."""

import asyncio
import socket
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import msgspec

from ketch.engine.ip_addresses import Address, is_public
from ketch.engine.urls import Target
from ketch.errors import ToolError
from ketch.llm.transport import Route

_INNER_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".arpa", ".lan", ".corp")
_MAX_TRIED = 4


class Way(msgspec.Struct, frozen=True):
    routes: list[Route]
    # What makes the host private, if it is.
    private: str = ""


async def resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(each[4][0]) for each in found))


async def way_to(target: Target, environ: Mapping[str, str]) -> Way:
    host, proxy = target.bare_host, _proxy_for(target, environ)
    try:
        addresses = [literal] if (literal := _literal(host)) else await resolve(host)
    except (OSError, UnicodeError) as error:
        if not proxy:
            raise ToolError(f"Cannot find the host {host} ({error}).") from error
        # Behind some proxies, only the proxy can look up outside names.
        is_inner = "." not in host or host.endswith(_INNER_SUFFIXES)
        return Way([Route(host, proxy=proxy)], "a name on a private network" if is_inner else "")
    inner = next((address for address in addresses if not is_public(address)), None)
    private = "" if inner is None else f"a private or local address ({inner})"
    if proxy and not any(address.is_loopback for address in addresses):
        return Way([Route(host, proxy=proxy)], private)
    # IPv4 first, since a broken IPv6 route tends to hang instead of fail.
    addresses.sort(key=lambda address: address.version)
    return Way([Route(host, str(address)) for address in addresses[:_MAX_TRIED]], private)


def _literal(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _proxy_for(target: Target, environ: Mapping[str, str]) -> str:
    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper(), "")

    exceptions = {"no": variable("no_proxy")}
    if proxy_bypass_environment(f"{target.host}:{target.port}", exceptions):
        return ""
    proxy = variable(f"{target.scheme}_proxy") or variable("all_proxy")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
