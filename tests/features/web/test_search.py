import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call

from ketch.errors import ToolError
from ketch.features.web import duckduckgo
from ketch.features.web.providers import PROVIDERS

KEY = "made-up-search-key"
QUERY = "a&b é"
HIT = {"url": "https://docs.a.test/x?y=1", "title": "A & B"}
PLAIN = json.dumps({"results": [HIT | {"content": "Some\ntext"}, {"url": "javascript:x"}]})
BRAVE = json.dumps({"web": {"results": [HIT | {"description": "Some <strong>text</strong>"}]}})
DUCKDUCKGO = """<div class="result result--ad">
<a class="result__a" href="https://duckduckgo.com/y.js?ad=1">Buy</a></div>
<div class="result"><h2><a class="result__a"
href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fdocs.a.test%2Fx%3Fy%3D1&amp;rut=0">A &amp; B</a></h2>
<a class="result__url">docs.a.test</a><a class="result__snippet">Some <b>text</b></a></div>"""


def search(**more):
    return call("WebSearch", query=QUERY, **more)


@pytest.mark.parametrize(
    ("provider", "path", "answer", "sent", "key_header"),
    [
        ("duckduckgo", "/html/", DUCKDUCKGO, "q=a%26b+%C3%A9", None),
        ("searxng", "/search", PLAIN, "q=a%26b+%C3%A9&format=json", None),
        ("brave", "/res/v1/web/search", BRAVE, "q=a%26b+%C3%A9", "x-subscription-token"),
        ("tavily", "/search", PLAIN, f'"query":"{QUERY}"', "authorization"),
    ],
    ids=list(PROVIDERS),
)
def test_each_provider(agent, site, monkeypatch, provider, path, answer, sent, key_header):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    monkeypatch.setenv("TAVILY_API_KEY", KEY)
    site.serve(path, answer)
    agent.settings(webSearch={"provider": provider, "url": site.url})
    (result,) = agent.tools(search())
    opening, *rows, closing = result.text.split("\n")
    assert rows == ["A & B", HIT["url"], "Some text"]
    assert opening.startswith(closing.replace("/", ""))
    (request,) = site.received
    assert sent in request.path + request.body.decode()
    with_key = [name for name, value in request.headers.items() if KEY in value]
    assert with_key == ([key_header] if key_header else [])


def test_domains_narrow_the_results(agent, site):
    agent.settings(webSearch={"provider": "searxng", "url": site.serve("/search", PLAIN)})
    kept, *dropped = agent.tools(
        search(allowed_domains=["a.test"]),
        search(allowed_domains=["cs.a.test"]),
        search(blocked_domains=["https://A.test/"]),
    )
    assert HIT["url"] in kept.text and "site%3Aa.test" in site.paths[0]
    assert [each.text for each in dropped] == ["No results. Try other words."] * 2


def test_a_key_is_neither_shown_nor_sent_on(agent, site, new_site):
    elsewhere = new_site()
    url = site.serve("/search", status=307, location=elsewhere.serve("/search", PLAIN))
    agent.settings(webSearch={"provider": "tavily", "url": url, "apiKey": "shortkey"})

    def then(body, status):
        return lambda _request: site.serve("/search", body, status=status) and search()

    moved, refused, odd = agent.tools(search(), then("bad shortkey", 401), then("<html>", 200))
    assert "Redirects are not followed" in moved.text and elsewhere.received == []
    assert "TAVILY_API_KEY" in refused.text and "bad [key]" in refused.text
    assert "did not answer with results" in odd.text


def test_what_is_missing_is_named_and_a_search_asks_first(agent, site):
    agent.settings(webSearch={"provider": "searxng"})
    assert "webSearch.url" in agent.tools(search())[0].text
    agent.settings(webSearch={"provider": "brave", "url": site.url, "apiKey": "$UNSET_KEY"})
    assert "set UNSET_KEY" in agent.tools(search())[0].text
    assert "needs approval" in agent.tools(search(), permission_mode="default")[0].text
    assert site.received == []


def test_a_challenge_is_not_taken_for_an_empty_list():
    assert duckduckgo.hits_of(b'<div class="no-results">No results.</div>') == []
    with pytest.raises(ToolError, match="proof of a person"):
        duckduckgo.hits_of(b'<div class="anomaly-modal__title">')


@given(st.integers(0, len(DUCKDUCKGO)), st.text('<>![]/a="& ', max_size=6))
def test_a_mangled_page_gives_hits_or_a_clear_error(at, junk):
    try:
        assert len(duckduckgo.hits_of((DUCKDUCKGO[:at] + junk + DUCKDUCKGO[at:]).encode())) <= 2
    except ToolError as error:
        assert "DuckDuckGo" in str(error)
