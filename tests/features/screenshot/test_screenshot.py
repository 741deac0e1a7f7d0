"""The Screenshot tool and its command, with the real browser and the tests' own server."""

import asyncio
import io
import json
import os
import subprocess
from base64 import b64decode

import pytest
from PIL import Image
from support.model import call

from ketch.features.screenshot import addresses

pytestmark = pytest.mark.slow

RED, GREEN = (255, 0, 0), (0, 128, 0)


def shoot(url, **more):
    return call("Screenshot", url=url, **more)


def pictures(model):
    images = model.last.every("image")
    return [Image.open(io.BytesIO(b64decode(each))).convert("RGB") for each in images]


def test_a_saved_login_opens_a_tall_page_in_slices(agent, model, site, browser_pid, monkeypatch):
    site.pages["/in"] = (200, {"Set-Cookie": "user=ada"}, "Welcome")
    monkeypatch.setenv("WAYLAND_DISPLAY", "unused")
    with agent.start("screenshot", "login", "app", f"{site.url}/in", stdin=subprocess.PIPE) as cli:
        assert "Saved app for 127.0.0.1" in cli.communicate("\n")[0]
    assert (agent.home / "browser-logins/app.json").stat().st_mode & 0o777 == 0o600

    page = """<title>Board</title><body style="margin:0;height:20000px;background:green">
    <script>console.error('boom'); fetch('/absent').then(() => document.body.innerHTML =
    '<div id=late style="height:100px;background:red"></div>')</script>"""
    site.pages["/"] = (302, {"Location": "/board"}, "")
    site.pages["/board"] = (500, {}, page)
    model.script(shoot(site.url, login="app", full_page=True, width=1280, wait_for="#late"), "done")
    assert agent.run("--allowed-tools", "Screenshot(domain:127.0.0.1)", "go").returncode == 0
    (text,) = model.last.results
    assert site.cookies["/board"] == "user=ada"
    assert text.startswith("HTTP 500. The page is 1280x20000 px. Shown: 0 to 8400, in 6 slices.")
    assert "offset=8400" in text
    assert text.index("untrusted") < text.index("Title: Board") < text.index("Console error: boom")
    slices = pictures(model)
    assert [each.size for each in slices] == [(1024, 1120)] * 6
    assert (slices[0].getpixel((9, 9)), slices[5].getpixel((9, 1110))) == (RED, GREEN)


def test_a_file_shows_nothing_that_is_hidden_or_outside(agent, model, browser_pid, monkeypatch):
    secret = "k9Xq" * 6
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    agent.settings(denyPaths=["private.html"])
    red = "<body style='background:red'>"
    outside = agent.write("../outside.html", red)
    agent.write("private.html", red)
    (agent.project / "link.html").symlink_to(outside)
    agent.write("notes.txt", secret)
    agent.write("dist/assets/app.js", "document.body.style.background = 'green'")
    frames = ["../private.html", "/link.html", outside.as_uri(), "/%2e%2e%2foutside.html"]
    page = "".join(f"<iframe src='{each}'></iframe>" for each in frames)
    page += """<iframe src=/notes.txt onload="document.title = 'é ' +
    [...this.contentDocument.body.innerText].join('_')"></iframe>"""
    agent.write("dist/index.html", f"{page}<script type=module src=/assets/app.js></script>")
    shown, hidden = agent.tools(shoot("dist", wait_for="body[style]"), shoot("private.html"))
    colours = {colour for _, colour in pictures(model)[0].getcolors(1 << 20)}
    assert GREEN in colours
    assert RED not in colours
    assert "Blocked: it is hidden, or outside the project: /link.html" in shown.text
    assert "Title: é [_s_e_c_r_e_t_" in shown.text
    assert hidden.text.startswith("Refused")


def test_a_redirect_is_checked_too(agent, site, browser_pid, monkeypatch):
    async def look_up(host):
        return ["169.254.7.7" if host == "printer.localhost" else "127.0.0.1"]

    # To the browser, this name is the test's own server.
    monkeypatch.setattr(addresses, "look_up", look_up)
    printer = f"http://printer.localhost:{site.server_port}/status"
    site.pages["/"] = (302, {"Location": printer}, "")
    for result in agent.tools(shoot(printer), shoot(site.url)):
        assert "Not loaded: printer.localhost is a link-local" in result.text
    assert "/status" not in site.cookies


def test_rules_hold_for_where_a_page_leads_and_for_what_it_loads(agent, site, browser_pid):
    other = f"http://other.localhost:{site.server_port}"
    site.pages["/hop"] = (302, {"Location": "/%61dmin"}, "")
    site.pages["/away"] = (302, {"Location": f"{other}/landing"}, "")
    site.pages["/"] = (200, {}, f"<iframe src=/admin></iframe><iframe src={other}/frame></iframe>")
    allow, deny = "Screenshot(domain:127.0.0.1)", f"Screenshot({site.url}/admin*)"
    agent.settings(permissions={"allow": [allow], "deny": [deny]})

    calls = [shoot(site.url + path) for path in ("/%61dmin", "/hop", "/away", "/")]
    direct, hop, away, framed = agent.tools(*calls, permission_mode="default")

    assert all(deny in each.text for each in (direct, hop, framed)) and not framed.is_error
    assert f"{other}/landing, which needs its own approval" in away.text
    assert site.cookies.keys() - {"/favicon.ico"} == {"/hop", "/away", "/", "/frame"}


def test_a_cancel_leaves_no_browser(agent, model, site, browser_pid):
    model.script(shoot(f"{site.url}/stall"))

    async def play():
        async with agent.session() as session:
            turn = asyncio.create_task(session.run("go"))
            assert await asyncio.to_thread(site.stalled.wait, 30)
            session.cancel()
            await turn

    asyncio.run(play())
    with pytest.raises(ProcessLookupError):
        os.kill(int(browser_pid.read_text()), 0)


def test_it_asks_even_in_plan_mode(agent, site):
    asked = []
    calls = [shoot(site.url), shoot(str(agent.write("page.html", "")))]
    agent.tools(*calls, permission_mode="plan", approve=asked.append)
    assert "Screenshot(domain:127.0.0.1)" in asked[0].always
    assert "Screenshot(file:*)" in asked[1].always
    assert site.cookies == {}


def test_mistakes_are_named(agent, site, monkeypatch):
    agent.write(agent.home / "browser-logins/torn.json", "{")
    monkeypatch.setattr("ketch.features.screenshot.programs._NAMES", ())
    monkeypatch.setattr("ketch.features.screenshot.programs._MAC_APPS", ())
    mistakes = {
        "There is no file absent.html": shoot("absent.html"),
        "Only http and https": shoot("chrome://version"),
        "run: ketch screenshot login app": shoot(site.url, login="app"),
        "torn is damaged": shoot(site.url, login="torn"),
        "A login's name": shoot(site.url, login="../credentials"),
        "Run: ": shoot(site.url),
    }
    for words, result in zip(mistakes, agent.tools(*mistakes.values()), strict=True):
        assert words in result.text


def test_logins_are_listed_and_removed_and_need_a_display(agent):
    agent.write(agent.home / "browser-logins/app.json", {"cookies": [{"domain": ".app.test"}]})
    listed = json.loads(agent.run("screenshot", "list", "--json").stdout)
    assert listed == [{"name": "app", "sites": ["app.test"]}]
    assert agent.run("screenshot", "remove", "app").returncode == 0
    assert not (agent.home / "browser-logins/app.json").exists()
    if os.uname().sysname != "Darwin":
        assert "no display" in agent.run("screenshot", "login", "app").stderr
