"""How each search provider is asked, and how its answer is read."""

import html
import re
from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import msgspec

from ketch.features.web import duckduckgo
from ketch.features.web.hits import MAX_HITS, Hit


class Request(msgspec.Struct, frozen=True):
    url: str
    headers: dict[str, str]
    body: bytes | None = None


class Provider(msgspec.Struct, frozen=True):
    name: str
    # Empty if the user must run one.
    origin: str
    path: str
    # Given the URL, the query and the key.
    request: Callable[[str, str, str], Request]
    hits: Callable[[bytes], list[Hit]]
    key_variable: str = ""

    def endpoint(self, configured: str | None) -> str:
        """The setting may give only where the provider is, or its whole URL."""
        parts = urlsplit(configured or self.origin)
        path = parts.path.rstrip("/")
        if not path.endswith(self.path.rstrip("/")):
            parts = parts._replace(path=path + self.path)
        return parts._replace(fragment="").geturl()


class _Result(msgspec.Struct, frozen=True):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Results(msgspec.Struct, frozen=True):
    results: list[_Result]


class _BraveAnswer(msgspec.Struct, frozen=True):
    web: _Results | None = None


def _with_query(url: str, **values: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(values)}"


def _ask_duckduckgo(url: str, query: str, _key: str) -> Request:
    headers = {"content-type": "application/x-www-form-urlencoded"}
    return Request(url, headers, urlencode({"q": query, "b": ""}).encode())


def _ask_searxng(url: str, query: str, key: str) -> Request:
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return Request(_with_query(url, q=query, format="json"), headers)


def _ask_brave(url: str, query: str, key: str) -> Request:
    headers = {"accept": "application/json", "x-subscription-token": key}
    return Request(_with_query(url, q=query), headers)


def _ask_tavily(url: str, query: str, key: str) -> Request:
    headers = {"content-type": "application/json", "authorization": f"Bearer {key}"}
    return Request(url, headers, msgspec.json.encode({"query": query, "max_results": MAX_HITS}))


def _plain_hits(body: bytes) -> list[Hit]:
    results = msgspec.json.decode(body, type=_Results).results
    return [Hit(each.url or "", each.title or "", each.content or "") for each in results]


def _brave_hits(body: bytes) -> list[Hit]:
    web = msgspec.json.decode(body, type=_BraveAnswer).web
    return [
        Hit(each.url or "", _without_markup(each.title), _without_markup(each.description))
        for each in (web.results if web else [])
    ]


def _without_markup(text: str | None) -> str:
    return html.unescape(re.sub(r"</?strong>", "", text or ""))


PROVIDERS = {
    "duckduckgo": Provider(
        "DuckDuckGo", "https://html.duckduckgo.com", "/html/", _ask_duckduckgo, duckduckgo.hits_of
    ),
    "searxng": Provider("SearXNG", "", "/search", _ask_searxng, _plain_hits),
    "brave": Provider(
        "Brave",
        "https://api.search.brave.com",
        "/res/v1/web/search",
        _ask_brave,
        _brave_hits,
        "BRAVE_API_KEY",
    ),
    "tavily": Provider(
        "Tavily", "https://api.tavily.com", "/search", _ask_tavily, _plain_hits, "TAVILY_API_KEY"
    ),
}
