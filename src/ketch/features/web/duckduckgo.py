"""Read the results out of DuckDuckGo's page for browsers without JavaScript."""

from html.parser import HTMLParser
from urllib.parse import parse_qs

from ketch.errors import ToolError
from ketch.features.web.hits import Hit


class _Results(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.hits: list[Hit] = []
        self.classes: set[str] = set()
        # The element whose text is being collected.
        self._tag = ""
        self._is_title = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        classes = (values.get("class") or "").split()
        self.classes.update(classes)
        if "result__a" in classes:
            self.hits.append(Hit(_destination(values.get("href") or "")))
            self._tag, self._is_title = tag, True
        elif "result__snippet" in classes and self.hits:
            self._tag, self._is_title = tag, False

    def handle_endtag(self, tag: str) -> None:
        if tag == self._tag:
            self._tag = ""

    def handle_data(self, data: str) -> None:
        if self._tag and self._is_title:
            self.hits[-1].title += data
        elif self._tag:
            self.hits[-1].snippet += data


def hits_of(body: bytes) -> list[Hit]:
    page = _Results()
    page.feed(body.decode("utf-8", "replace"))
    if not page.hits and not page.classes & {"no-results", "result--no-result"}:
        raise ToolError(
            "DuckDuckGo gave no list of results, and may be asking for proof of a person. "
            "Try later, or have the user set webSearch.provider."
        )
    return [hit for hit in page.hits if "duckduckgo.com/y.js" not in hit.url]  # advertisements


def _destination(link: str) -> str:
    """A link may go through DuckDuckGo's own counter."""
    address, _, query = link.partition("?")
    return parse_qs(query).get("uddg", [link])[0] if address.endswith("/l/") else link
