import json
import re

import pytest
from playwright.sync_api import expect
from support import browser as browsing
from support.browser import say
from support.cast import LEAD, Cast, Gate, Until, mail_in
from support.model import Reply, call
from support.pictures import noise, saved
from support.servers import Server
from support.slash import git

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
expect.set_options(timeout=20_000)
HIDE = """Object.defineProperty(document, "hidden", {value: true});
document.dispatchEvent(new Event("visibilitychange"));"""


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as started:
        yield started


@pytest.fixture
def web(agent):
    with Server(agent, "web", "--password", "pw") as server:
        yield server


def test_a_day_in_the_browser(agent, model, web, browser):
    agent.write("cart.py", "total = 1\n")
    git(agent, "add", "-A")
    words, halfway, working = [f"word{n}" for n in range(40)], Gate(), Gate()
    edit = call("Edit", file_path="cart.py", old_string="1", new_string="2")
    model.script(Reply("Looking.", [edit], thinking="Let me think."))
    model.script(call("AskUser", question="Which store?", options=["SQLite", "Files"]))
    model.script(
        call("EnterPlanMode"),
        call("ExitPlanMode", plan="# One"),
        call("ExitPlanMode", plan="# Two"),
    )
    model.script(Reply(" ".join(words), midway=halfway.holding(None)))
    with browsing.logged_in(browser, web, "pw") as page:
        say(page, "Fix the total")
        expect(page.locator(".card .diff-add")).to_have_text(re.compile(r"\+total = 2"))
        second = page.context.new_page()
        second.goto(page.url)
        second.get_by_role("button", name="Allow", exact=True).click()
        expect(second.get_by_role("button", name="SQLite")).to_be_visible()
        # Out of sight, it gives up its connection, of which a browser has only six.
        with second.expect_event("requestfailed", lambda sent: "/events" in sent.url):
            second.evaluate(HIDE)
        second.close()
        page.get_by_role("button", name="SQLite").click()
        page.get_by_label("Feedback").fill("Shorter")
        expect(page.get_by_role("button", name="Reject")).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.locator(".card .prose")).to_have_text("Two")
        page.get_by_role("button", name="Approve, and accept edits").click()

        answer = page.locator(".answer").last
        expect(answer).to_contain_text("word0")
        page.reload()
        expect(answer).to_contain_text("word0")
        expect(answer).not_to_contain_text("word39")
        halfway.open()
        expect(answer).to_have_text(" ".join(words))
        expect(page.locator("#mode")).to_have_value("acceptEdits")
        page.locator(".thought summary").click()
        expect(page.locator(".thought p")).to_be_visible()
        assert (agent.project / "cart.py").read_text() == "total = 2\n"
        assert "SQLite" in model.last.results[1] and "Shorter" in model.last.results[3]

        model.script(call("TaskCreate", subject="Add tax", owner="mid"), "Delegated.")
        model.play(LEAD, Until("Tax added.", "The team is done."))
        model.play("mid", call("Write", file_path="tax.py", content="rate = 5\n"))
        model.play("mid", working.holding(call("TaskList")), "Tax added.")
        page.get_by_role("tab", name="Team").click()
        page.get_by_role("button", name="Choose a team").click()
        page.get_by_role("button", name="backend-team").click()
        expect(page.locator(".output")).to_contain_text("leads backend-team")
        say(page, "Add tax")
        member = page.locator(".agent.working")
        expect(member).to_contain_text(re.compile("mid.*Add tax.*Write tax.py", re.S))
        working.wait()
        for view, text in (("Transcript", "Task 1: Add tax"), ("Diff", "+rate = 5")):
            member.get_by_role("button", name=view).click()
            expect(page.locator("#viewer")).to_contain_text(text)
            page.keyboard.press("Escape")
        member.get_by_role("button", name="Message").click()
        page.keyboard.type("Round it\n")
        expect(page.locator(".output").last).to_contain_text("Sent to mid")
        say(page, "@mid and say so")
        expect(page.locator(".remark").last).to_contain_text("and say so")
        expect(page.locator(".output", has_text="Sent to mid")).to_have_count(2)
        working.open()
        expect(answer).to_have_text("The team is done.")
        assert ("user", "message", "Round it") in mail_in(model.of("mid")[-1])
        page.get_by_role("tab", name="Tasks").click()
        expect(page.locator(".task.completed")).to_contain_text("Add tax")
        page.get_by_role("tab", name="Cost").click()
        expect(page.locator(".chart g")).to_have_count(len(model.of(LEAD)))


def test_the_prompt_by_keyboard_alone_and_hostile_text(agent, model, web, browser):
    hostile = "<script>alert(1)</script> <b id=x>b</b> [link](javascript:alert(2)) ![i](http://host.example/i.png)"
    agent.write("notes/plan.txt", hostile)
    agent.write("shot.png", saved(noise(8, 8)))
    model.script(
        call("Bash", command="cat notes/plan.txt; false"),
        f"{hostile}\n\n```python\nif x: pass\n```",
    )
    model.script(Reply("Slowly", fault="stall"), "Stopped, then.")
    with browsing.logged_in(browser, web, "pw") as page:
        keys, offers = page.keyboard, page.locator("#offers li")
        keys.type("/mode")
        expect(offers.first).to_contain_text("/model")
        keys.press("Tab")
        keys.press("Enter")
        expect(page.locator(".card")).to_be_focused()
        page.get_by_label("Your answer").fill("haiku")
        expect(page.get_by_role("button", name="Skip")).to_be_enabled()
        keys.press("Enter")
        expect(page.locator("#model")).to_contain_text("haiku")
        expect(page.locator("#prompt")).to_be_focused()
        for typed, offer in (("see @pla", "notes/plan.txt"), ("with @explo", "@explore")):
            keys.type(typed)
            expect(offers.filter(has_text=offer)).to_have_count(1)
            while offer not in page.locator("#offers [aria-selected=true]").inner_text():
                keys.press("ArrowDown")
            keys.press("Enter")
        page.locator("#image-files").set_input_files(agent.project / "shot.png")
        page.evaluate("import('/static/shelf.js').then((shelf) => shelf.shelved(0))")  # in order
        page.reload()
        expect(page.locator("#images img")).to_have_count(1)
        page.locator("#prompt").focus()
        keys.press("Enter")
        expect(page.locator(".answer .code .k").first).to_have_text("if")
        first = model.requests[0]
        assert (
            "attached notes/plan.txt" in first.user_text
            and "subagent_type explore" in first.user_text
        )
        assert len(first.every("image")) == 1
        expect(page.locator(".answer p")).to_contain_text(
            "<script>alert(1)</script> <b id=x>b</b> [link](javascript:"
        )
        expect(page.locator(".call pre")).to_contain_text(hostile)
        expect(page.locator("#transcript :is(script, img, a, #x)")).to_have_count(0)
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        say(page, "/copy code")
        expect(page.locator("#toast")).to_have_text("Copied.")
        assert page.evaluate("navigator.clipboard.readText()").startswith("if")
        say(page, "/theme dark")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        page.reload()
        expect(page.locator("body.ready")).to_be_visible()
        expect(page.locator("#images img")).to_have_count(0)

        keys.type("more\n")
        expect(page.locator(".answer").last).to_have_text("Slowly")
        keys.type("faster\n")
        page.get_by_role("button", name="Take back").press("Enter")
        expect(page.locator("#prompt")).to_have_value("faster")
        page.locator("#prompt").press("Escape")
        expect(page.locator(".remark").last).to_have_text("Stopped.")
        keys.press("Enter")
        expect(page.locator(".answer").last).to_have_text("Stopped, then.")
        say(page, "/undo")
        page.locator(".card [data-answer=option]").first.click()
        expect(page.locator("#prompt")).to_have_value("faster")
        expect(page.locator("#transcript")).not_to_contain_text("Stopped, then.")
        say(page, "!sleep 600")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator(".call").last).to_contain_text("[Interrupted]")


def test_sessions_and_settings_on_a_phone(agent, model, web, browser):
    model.script("From the terminal.", Reply("Busy there.", fault="stall"))
    agent.run("An <i>old</i> one")
    phone = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
    with browsing.logged_in(browser, web, "pw", **phone) as page, agent.start("held") as held:
        assert model.stalled.wait(30)
        page.reload()
        page.get_by_role("button", name="Sessions").tap()
        page.get_by_role("link", name="held").tap()
        expect(page.locator(".card")).to_contain_text(f"in use by process {held.pid}")
        held.terminate()
        held.communicate()
        expect(page.locator("#composer")).to_be_visible()

        page.get_by_role("button", name="Sessions").tap()
        page.get_by_role("link", name="An <i>old</i> one").tap()
        expect(page.locator(".answer")).to_have_text("From the terminal.")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.get_by_role("button", name="Tasks, team").tap()
        page.get_by_role("tab", name="Settings").tap()
        page.get_by_label("outputStyle").select_option("concise")
        expect(page.locator("#toast")).to_contain_text("Saved outputStyle")
        assert json.loads((agent.home / "settings.json").read_text()) == {"outputStyle": "concise"}
        page.locator("#shade").tap(position={"x": 5, "y": 400})

        page.get_by_role("button", name="Sessions").tap()
        page.get_by_role("button", name="Theme").tap()
        page.get_by_role("button", name="Rename").first.tap()
        page.keyboard.type("Renamed\n")
        expect(page.locator("h1")).to_have_text("Renamed")
        page.locator("[aria-current]").get_by_role("button", name="Delete").tap()
        page.locator("#ask .primary").tap()
        expect(page.locator("h1")).to_have_text("New session")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")

        page.locator("body.ready #prompt").fill("Half a thought")
        web.log_in("pw")
        with page.expect_navigation():  # as when an empty session has been let go
            web.ask("POST", f"{page.url.removeprefix(web.url)}/delete")
        expect(page.locator("#prompt")).to_have_value("Half a thought")
    assert [
        each["title"] for each in json.loads(agent.run("session", "list", "--json").stdout)
    ] == ["held"]
