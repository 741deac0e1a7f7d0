"""Search results, whichever provider gave them."""

from collections.abc import Sequence
from urllib.parse import urlsplit

import msgspec

from ketch.text import one_line

MAX_HITS = 8
_MAX_URL_CHARACTERS = 1000


class Hit(msgspec.Struct):
    url: str
    title: str = ""
    snippet: str = ""


def listing(hits: list[Hit], allowed: Sequence[str], blocked: Sequence[str]) -> str:
    by_url: dict[str, Hit] = {}
    for hit in hits:
        is_page = (
            hit.url.startswith(("http://", "https://")) and len(hit.url) <= _MAX_URL_CHARACTERS
        )
        if is_page and not _is_in(hit, blocked) and (not allowed or _is_in(hit, allowed)):
            by_url.setdefault(hit.url, hit)
    return "\n\n".join(map(_shown, list(by_url.values())[:MAX_HITS]))


def domain_of(text: str) -> str:
    """The host in a URL or a bare name. Empty if it has none."""
    try:
        host = urlsplit(text if "//" in text else f"//{text}").hostname
    except ValueError:
        return ""
    return (host or "").strip("*.")


def _is_in(hit: Hit, domains: Sequence[str]) -> bool:
    host = f".{domain_of(hit.url)}"
    return any(host.endswith(f".{domain_of(domain)}") for domain in domains)


def _shown(hit: Hit) -> str:
    rows = [one_line(hit.title, 150), "%20".join(hit.url.split()), one_line(hit.snippet, 300)]
    return "\n".join(filter(None, rows))
