"""Headers, sessions and OAuth, against a server and an authorization server on loopback."""

import asyncio
import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode
from urllib.request import urlopen

import pytest
from support.model import call
from support.slash import finish, play

from ketch.events import Notice

WHOAMI = call("mcp__web__whoami")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_arguments):
        pass

    def reply(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content_type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        site, (path, _, query) = self.server, self.path.partition("?")
        if path == "/about":
            self.reply(200, {"resource": f"{site.url}/mcp", "authorization_servers": [site.url]})
        elif path == "/.well-known/oauth-authorization-server":
            steps = {"authorization": "authorize", "token": "token", "registration": "register"}
            about = {f"{step}_endpoint": f"{site.url}/{name}" for step, name in steps.items()}
            about |= {"issuer": site.url, "code_challenge_methods_supported": ["S256"]}
            self.reply(200, about)
        elif path == "/authorize":
            site.asked = dict(parse_qsl(query))
            answer = urlencode({"state": site.asked["state"], **site.verdict})
            self.reply(302, location=f"{site.asked['redirect_uri']}?{answer}")
        else:
            self.reply(405 if path == "/mcp" else 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if self.path == "/register":
            self.reply(201, json.loads(body) | {"client_id": "registered"})
        elif self.path == "/token":
            self.grant(dict(parse_qsl(body)))
        elif token != self.server.token:
            self.reply(401, www_authenticate=f'Bearer resource_metadata="{self.server.url}/about"')
        else:
            self.serve(json.loads(body), token)

    def grant(self, form):
        site = self.server
        site.grants.append(form | {"authorization": self.headers.get("authorization")})
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            assert base64.urlsafe_b64encode(digest).decode()[:-1] == site.asked["code_challenge"]
        site.token = f"lets-one-in-number-{len(site.grants)}"
        self.reply(200, {"access_token": site.token, "token_type": "Bearer", "refresh_token": "r"})

    def serve(self, request, token):
        site = self.server
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "web", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"You are {token}"}]},
        }
        if self.headers.get("mcp-session-id", site.session) != site.session:
            self.reply(site.status_of_old_session)
        elif request["method"] in results:
            answer = {"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}
            self.reply(200, answer, mcp_session_id=site.session)
        else:
            self.reply(400 if "id" in request else 202)


@pytest.fixture
def site(agent):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.token, server.session, server.grants = "words-of-a-header", "first", []
        server.verdict = {"code": "allowed"}
        server.define = lambda **more: agent.settings(
            mcpServers={"web": {"url": f"{server.url}/mcp", **more}}
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def visit(notice):
    """What the person's browser does."""
    with urlopen(notice.split()[-1], timeout=30) as page:
        page.read()


def with_sign_in(agent, *lines):
    async def run():
        async with agent.session(interactive=True) as session:
            async for event in session.command("/mcp login web"):
                if isinstance(event, Notice):
                    await asyncio.to_thread(visit, event.text)
            return [event, *[await finish(session, line) for line in lines]]

    return asyncio.run(run())


def test_a_header_is_sent_and_kept_from_the_model(agent, site, monkeypatch):
    site.define(headers={"Authorization": "Bearer ${WORDS}"})
    monkeypatch.setenv("WORDS", site.token)
    assert agent.tools(WHOAMI)[0].text.startswith("You are [secret:")
    site.token = "another"
    assert "HTTP 401" in agent.tools(WHOAMI)[0].text


@pytest.mark.parametrize(("status", "errors"), [(404, [False] * 3), (400, [False, True, False])])
def test_a_forgotten_session_is_opened_again(agent, site, status, errors):
    site.define(headers={"Authorization": f"Bearer {site.token}"})

    def after_a_restart(_request):
        site.session, site.status_of_old_session = "second", status
        return call("mcp__web__whoami")

    results = agent.tools(WHOAMI, after_a_restart, call("mcp__web__whoami"))
    assert [each.is_error for each in results] == errors


def test_sign_in_refresh_and_sign_out(agent, site, monkeypatch):
    browser = agent.write("browser", "#!/bin/sh\ntouch opened\n")
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.chdir(agent.project)
    site.define()
    (found,) = agent.tools(call("Gateway", op="find", query="mcp__web"))
    assert "It needs a sign-in. Run `ketch mcp login web`" in found.text
    assert "Nobody is here" in play(agent, "/mcp login web")[0].error

    with agent.start("mcp", "login", "web") as login:
        visit(login.stderr.readline())
        assert login.communicate(timeout=30)[0] == "Signed in to web.\n"
    (tokens,) = (agent.home / "mcp-oauth").iterdir()
    assert tokens.stat().st_mode & 0o777 == 0o600
    assert agent.tools(WHOAMI)[0].text.startswith("You are [secret:")

    site.token = "expired"
    assert agent.tools(WHOAMI)[0].text.startswith("You are [secret:")
    assert [each["grant_type"] for each in site.grants] == ["authorization_code", "refresh_token"]

    play(agent, "/mcp logout web")
    assert "It needs a sign-in" in agent.tools(WHOAMI)[0].text
    assert not (agent.project / "opened").exists()


def test_sign_in_from_a_session_with_a_client_of_ones_own(agent, model, site):
    site.define(oauth={"clientId": "mine", "clientSecret": "hush", "scopes": "read write"})
    model.script(WHOAMI, "done")
    signed_in, _ = with_sign_in(agent, "go")
    assert signed_in.text.startswith("web: connected")
    assert (site.asked["client_id"], site.asked["scope"]) == ("mine", "read write")
    site.token = "expired"
    assert not agent.tools(WHOAMI)[0].is_error
    proof = f"Basic {base64.b64encode(b'mine:hush').decode()}"
    assert [each["authorization"] for each in site.grants] == [proof, proof]


def test_a_sign_in_that_is_declined(agent, site):
    site.define()
    site.verdict = {"error": "access_denied"}
    assert with_sign_in(agent)[0].error.startswith("Not signed in to web.")
    assert site.grants == []
