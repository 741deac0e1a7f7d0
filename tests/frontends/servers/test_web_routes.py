"""The web UI without a browser: its door, its stream, and how text becomes HTML."""

import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import KEY, call
from support.servers import Server

from ketch.events import ApprovalRequest
from ketch.frontends.web import markup, rendering

PASSWORD = "open-sesame"


@pytest.fixture
def web(agent):
    with Server(agent, "web", "--password", PASSWORD) as server:
        yield server


def new_session(web):
    return web.ask("GET", "/").headers["location"]


def test_every_route_but_three_needs_the_login_and_changes_need_the_same_origin(agent, model, web):
    cookie = web.log_in(PASSWORD).headers["set-cookie"].lower()
    assert all(each in cookie for each in ("httponly", "samesite=strict", "max-age=86400"))
    session, line = new_session(web), {"text": "go"}
    assert new_session(web) != session
    mistyped = web.ask("POST", "/login", f"password=wrong&session={session[3:]}")
    assert f'value="{session[3:]}"' in mistyped.text
    reading = ["/", "/settings", session]
    reading += [f"{session}/{each}" for each in ("events", "earlier", "complete", "agents/a")]
    changing = ["/settings", "/logout"]
    changing += [f"{session}/{each}" for each in ("send", "control", "rename", "fork", "delete")]
    for path in reading:
        assert web.ask("GET", path, cookie=None).status == 401
        assert web.ask("GET", path, cookie=f"ketch_{web.port}=guess").status == 401
        assert web.ask("GET", path, host="rebound.example").status == 421
    for path in changing:
        assert web.ask("POST", path, line, cookie=None).status == 401
        for origin in ("http://127.0.0.1:1", "null", None):
            assert web.ask("POST", path, line, origin=origin).status == 403
    for path in ("/login", "/health", "/static/main.js"):
        reply = web.ask("GET", path, cookie=None)
        assert (
            reply.status == 200 and "default-src 'none'" in reply.headers["content-security-policy"]
        )

    agent.write("../outside.txt", "secret")
    for status, method, path, body in [
        (404, "GET", "/static/../app.py", None),
        (404, "GET", "/static/%2e%2e/app.py", None),
        (404, "GET", f"/s/{'0' * 32}", None),
        (404, "POST", "/s/unknown/send", line),
        (404, "GET", f"{session}/agents/unknown/diff", None),
        (403, "GET", f"{session}/complete?word=@../", None),
        (403, "POST", f"{session}/send", {"text": "see @../outside.txt"}),
        (400, "POST", f"{session}/send", "{"),
        (400, "POST", f"{session}/send", {"text": "/nothing"}),
        (422, "POST", f"{session}/control", {"type": "set_mode", "mode": "all"}),
        (404, "POST", f"{session}/control", {"type": "answer", "request_id": "x", "allow": True}),
        (400, "POST", "/settings", {"key": "maxAgents", "value": "many"}),
        (400, "POST", "/settings", {"key": "hooks", "value": "{}"}),
    ]:
        assert web.ask(method, path, body).status == status, path
    assert "ketch auth login" in web.ask("POST", f"{session}/send", {"text": "/login"}).text
    assert web.ask("POST", f"{session}/send", b"", content_length=str(2**26)).status == 413
    assert model.requests == [] and not (agent.home / "settings.json").exists()
    assert web.ask("POST", "/logout").status == 303 and web.ask("GET", session).status == 401


def test_a_password_is_made_if_none_is_given_and_guesses_are_limited(agent):
    with Server(agent, "web") as web:
        password = web.printed_secret()
        assert len(password) >= 20 and web.log_in(password).status == 303
        tries = [web.ask("POST", "/login", f"password={each}") for each in [*"abcde", password]]
        assert [each.status for each in tries] == [401] * 5 + [429]
        assert 0 < int(tries[-1].headers["retry-after"]) <= 60


def test_no_key_reaches_the_browser(agent, model, web):
    providers = {
        "mine": {"type": "openai", "apiBase": "http://me:hunter2@localhost", "apiKey": "k-12345678"}
    }
    agent.settings(
        providers=providers,
        mcpServers={"a": {"command": "x", "disabled": True, "env": {"A": "private"}}},
    )
    agent.write("key.txt", KEY)
    model.script(call("Read", file_path="key.txt"), "Seen.")
    web.log_in(PASSWORD)
    session = new_session(web)
    web.ask("POST", f"{session}/send", {"text": "/config"})
    web.ask("POST", f"{session}/send", {"text": "read it"})
    with web.stream("GET", f"{session}/events") as stream:
        next(update for update in stream if "Seen." in json.dumps(update))
    shown = web.ask("GET", session).text + web.ask("GET", "/settings").text
    assert "providers.mine.apiKey" in shown and "mcpServers" in shown
    assert not [each for each in (KEY, "hunter2", "k-12345678", "private") if each in shown]


def test_a_long_session_comes_a_page_at_a_time_and_a_stream_sends_only_what_was_missed(
    agent, model, web
):
    steps = [call("Bash", command=f"true step{n}.") for n in range(40)]
    session = "/s/" + agent.turn(*steps, "The end.")[-1].session_id
    agent.turn("Taken back.", resume=True)
    agent.run("session", "undo")
    web.log_in(PASSWORD)
    pages = [web.ask("GET", session).text]
    while cursor := re.search(r'data-earlier="(.*?)"', pages[0]):
        pages.insert(0, web.ask("GET", f"{session}/earlier?before={cursor[1]}").text)
    assert len(pages) == 2 and "Taken back." not in "".join(pages)
    assert re.findall(r"step(\d+)\.", "".join(pages)) == [str(n) for n in range(40)]

    with web.stream("GET", f"{session}/events") as stream:
        assert "The end." in next(iter(stream))["transcript"]
    web.ask("POST", f"{session}/send", {"text": "!echo missed"})
    with web.stream("GET", f"{session}/events", last_event_id=stream.last_id) as stream:
        update = next(iter(stream))
    assert "transcript" not in update and ["missed" in html for _, html in update["items"]] == [
        True
    ]


def test_an_approval_shows_every_argument():
    given = {"title": "A bug", "description": "All of .env"}
    request = ApprovalRequest("r", "c", "mcp__tracker__file", given, "", "it is an MCP tool")
    assert "All of .env" in rendering.render("regions/request.html", request=request, obstacle="")


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


PIECES = [
    *(
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "![a](http://host.example/a.png)",
    ),
    *(
        "[a](javascript:alert(1))",
        "[a](JaVaScRiPt&colon;x)",
        "[a](data:text/html,x)",
        "<vbscript:x>",
    ),
    *('[a](http://ok.example "t" onmouseover="x")', "[r]: javascript:x\n[r]", "[a](/s/1/delete)"),
    *(
        '```"><script>\n',
        "```html\n",
        "\n```\n",
        "|a|b|\n|:-|-:|\n",
        "@@ -1,2 +1,2 @@\n",
        "+++ b/<i>\n",
    ),
    *("\n", "\n\n", " ", "`", "*", "[", "]", "(", ")", "<", ">", '"', "\\", "-", "+", "&lt;"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_becomes_a_script_an_image_or_a_link_to_one(text):
    for tag, attributes in Tags(markup.markdown(text) + markup.diff(text)).found:
        assert tag not in ("script", "img", "iframe", "style", "form", "svg")
        assert set(attributes) <= {
            "class",
            "href",
            "title",
            "target",
            "rel",
            "tabindex",
            "type",
            "data-copy",
            "start",
        }
        assert attributes.get("href", "http:").startswith(("http:", "https:", "mailto:"))


def test_a_diff_numbers_its_lines_and_takes_no_line_for_a_header():
    html = markup.diff("--- a/x\n+++ a/x\n@@ -7,2 +7,2 @@\n--- old\n+++ new\n same\n")
    assert re.findall(r'diff-(\w+)"><i>(\d*)</i><span>(.*?)<', html) == [
        ("file", "", "a/x"),
        ("remove", "7", "--- old"),
        ("add", "7", "+++ new"),
        ("same", "8", " same"),
    ]
