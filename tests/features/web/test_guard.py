"""Which addresses may be reached. The resolver is a table, and nothing connects."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call

from ketch.engine.urls import target_of
from ketch.errors import ToolError
from ketch.events import Answer
from ketch.llm.transport import Route

PUBLIC = "93.184.216.34"
PRIVATE_HOSTS = [
    *("127.0.0.1", "2130706433", "0x7f.1", "0177.0.0.1", "127.1", "１２７.0.0.1", "0", "10.1.2.3."),
    *("169.254.7.7", "100.64.0.1", "192.168.1.1", "192.0.0.9", "224.0.0.1", "%31%30.0.0.1"),
    *("[::1]", "[::]", "[::ffff:10.0.0.1]", "[::10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]"),
    *("[fe80::1]", "[fd00::1]", "[fec0::1]", "[ff0e::1]", "inner.test", "mixed.test"),
]


@pytest.fixture(autouse=True)
def names(dns, offline):
    dns |= {name: [PUBLIC] for name in ("a.test", "www.a.test", "b.test", "c.test")}
    dns |= {"inner.test": ["10.0.0.5"], "mixed.test": [PUBLIC, "::1"]}


def fetch(url):
    return call("WebFetch", url=url)


def test_no_spelling_of_a_private_address_passes_without_a_rule_that_names_it(agent, offline):
    loose = ["WebFetch", "WebFetch(*)", "WebFetch(http://*)", "WebFetch(domain:*.test)"]
    agent.settings(permissions={"allow": loose})
    results = agent.tools([fetch(f"http://{host}/") for host in PRIVATE_HOSTS])
    assert len(results) == len(PRIVATE_HOSTS)
    assert [each.text for each in results if "needs a rule that names it" not in each.text] == []
    assert any('"WebFetch(domain:inner.test)"' in each.text for each in results)
    assert offline[0] == []


@pytest.mark.parametrize("rule", ["domain:inner.test", "http://inner.test/docs/*"])
def test_a_rule_opens_its_own_host_at_the_address_that_was_checked(agent, offline, rule):
    agent.settings(permissions={"allow": [f"WebFetch({rule})"]})
    named, other = agent.tools(fetch("http://INNER.test./docs/a"), fetch("http://mixed.test/docs/"))
    assert "arrived" in named.text and other.is_error
    assert offline[0] == [Route("inner.test", "10.0.0.5")]


def test_a_rule_that_is_added_in_mid_session_counts(agent):
    def add_rule(_request):
        agent.settings(permissions={"allow": ["WebFetch(domain:inner.test)"]})
        return fetch("http://inner.test/")

    before, after = agent.tools(fetch("http://inner.test/"), add_rule)
    assert before.is_error and "arrived" in after.text


def test_always_allow_opens_a_private_host_and_one_yes_does_not(agent):
    answers = iter([False, True])

    def respond(request):
        return Answer(request.request_id, allow=True, always=next(answers))

    steps = [fetch("http://inner.test/")] * 2
    once, always = agent.tools(*steps, permission_mode="default", respond=respond)
    assert "needs a rule" in once.text and "arrived" in always.text


def test_each_hop_is_judged_before_it_is_reached(agent, offline):
    routes, redirects = offline
    deny = ["WebFetch(domain:b.test)", "WebFetch(https://a.test/admin*)"]
    agent.settings(permissions={"deny": deny, "ask": ["WebFetch(domain:c.test)"]})
    hops = {
        "http://inner.test/": "needs a rule that names it",
        "//B.test./x": "matches the rule WebFetch(domain:b.test)",
        "/x/../%61dmin": "matches the rule WebFetch(https://a.test/admin*)",
        "https://c.test/": "needs its own approval",
        "file:///notes.txt": "Only http and https",
    }
    redirects |= {f"https://a.test/{at}": hop for at, hop in enumerate(hops)}
    for result, reason in zip(agent.tools(*map(fetch, redirects)), hops.values(), strict=True):
        assert result.is_error and reason in result.text
    assert routes == [Route("a.test", PUBLIC)] * len(hops)


def test_an_approval_covers_its_own_site_and_no_other(agent, offline):
    offline[1].update({"https://a.test/1": "//www.a.test/", "https://a.test/2": "//b.test/"})
    asked = []
    same, other = agent.tools(
        *map(fetch, offline[1]),
        permission_mode="default",
        approve=lambda request: not asked.append(request),
    )
    assert "Redirected to https://www.a.test/\narrived" in same.text
    assert "https://b.test/, which needs its own approval" in other.text
    assert "WebFetch(domain:a.test)" in asked[0].always


def test_a_rule_for_some_paths_does_not_stretch_over_a_redirect(agent, offline):
    offline[1]["https://a.test/docs/x"] = "/other"
    agent.settings(permissions={"allow": ["WebFetch(https://a.test/docs/*)"]})
    (result,) = agent.tools(fetch("a.test/docs/x"), permission_mode="default")
    assert "needs its own approval" in result.text


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ("disallowedTools: WebFetch(domain:b.test)", "a limit of the agent wary"),
        ("tools: WebFetch(domain:a.test)", "needs its own approval"),
        ('permission: {webfetch: {"domain:b.test": ask}}', "needs its own approval"),
    ],
)
def test_an_agents_limits_hold_behind_a_redirect(agent, offline, header, reason):
    offline[1]["https://a.test/"] = "//b.test/"
    agent.settings(agent="wary", permissions={"allow": ["WebFetch"]})
    agent.write(agent.home / "agents/wary.md", f"---\n{header}\n---\nBe wary.")
    (result,) = agent.tools(fetch("a.test"), permission_mode="default")
    assert reason in result.text and offline[0] == [Route("a.test", PUBLIC)]


def test_a_proxy_changes_the_route_and_not_the_rules(agent, offline, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "b.test")
    hosts = ["a.test", "b.test", "outside.test", "inner.test", "wiki", "db.internal"]
    results = agent.tools(*(fetch(f"https://{host}/") for host in hosts))
    assert [each.is_error for each in results] == [False] * 3 + [True] * 3
    proxy = "http://proxy.test:3128"
    direct = Route("b.test", PUBLIC)
    assert offline[0] == [Route("a.test", proxy=proxy), direct, Route("outside.test", proxy=proxy)]


@pytest.mark.parametrize(
    "url",
    ["", "file:///a", "ftp://a.test", "data:,x", "http://a.test@b.test", "http://[", "http://."],
)
def test_only_plain_web_addresses_are_taken(url):
    with pytest.raises(ToolError):
        target_of(url)


URL_PIECES = ["http://", "a", "B", ".", "1", "0x", ":", "/", "\\", "%2e", "%61", "@", "#", "?", "é"]


@given(st.lists(st.sampled_from([*URL_PIECES, "[::1]", "\t", " "]), max_size=10).map("".join))
def test_the_url_that_is_judged_reads_the_same_when_it_is_sent(text):
    try:
        target = target_of(text)
    except ToolError:
        return
    assert target_of(target.url) == target
