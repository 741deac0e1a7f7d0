"""A real Chromium that goes only to the test's own server."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.driver import require_program

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    require_program("chromium")
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(
            executable_path=program, args=[*_QUIET, _ONLY_LOOPBACK]
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def logged_in(browser, server, password, **options):
    """Fails if the page throws, breaks its own policy, or asks another host for anything."""
    context, faults = browser.new_context(**options), []
    context.set_default_timeout(20_000)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    own = (server.url, "blob:")
    context.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    try:
        page = context.new_page()
        page.goto(server.url)
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        page.locator("body.ready #model").wait_for()
        yield page
    finally:
        context.close()
    assert faults == []


def say(page, text):
    page.locator("#prompt").fill(text)
    page.locator("#send").click()
