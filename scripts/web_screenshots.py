"""Pictures of the web UI, with a scripted model: python scripts/web_screenshots.py FOLDER"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import browser as browsing
from support.cast import LEAD, Cast, Gate
from support.driver import Driver
from support.model import KEY, Reply, call
from support.servers import Server
from support.slash import git

CART = """def total(items, discount=0):
    subtotal = sum(item.price * item.count for item in items)
    return subtotal - discount
"""
FINDING = """The discount is a **percentage**, but `total` subtracts it as an amount:

```python
def total(items, discount=0):
    # 10 should mean a tenth off
    return subtotal * (100 - discount) / 100
```

I will fix that here, and give the rest to the team."""
SCREENS = {
    "desktop": {"viewport": {"width": 1360, "height": 860}},
    "phone": {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True},
}


def script(model, gate):
    looks = [call("Grep", pattern="discount"), call("Read", file_path="cart.py")]
    thought = "The failing test passes 10 and expects a tenth off. Find where that is applied."
    jobs = [("Round totals to cents", "mid", []), ("Add tax by region", "senior", [])]
    jobs += [("Test the checkout end to end", "qa", [1, 2])]
    tasks = [call("TaskCreate", subject=s, owner=o, blockedBy=b) for s, o, b in jobs]
    fix = {"old_string": "subtotal - discount", "new_string": "subtotal * (100 - discount) / 100"}
    model.script(Reply("", looks, thought, input_tokens=2100, stored_tokens=900))
    model.script(Reply(FINDING, tasks, cached_tokens=3000, input_tokens=400, output_tokens=420))
    edit = [call("Edit", file_path="cart.py", **fix)]
    model.script(Reply("", edit, cached_tokens=3800, input_tokens=200, output_tokens=160))
    model.play(LEAD, then="Waiting for the team.")
    for member in ("mid", "senior"):
        model.play(member, call("Read", file_path="cart.py"), gate.holding("Done."))
    model.play("qa", "Done.")


def main(folder):
    with tempfile.TemporaryDirectory() as temporary:
        root, model, gate = Path(temporary).resolve(), Cast(), Gate()
        os.environ.update(HOME=str(root), KETCH_HOME=str(root / "home"), KETCH_NO_LSP="1")
        os.environ.update(ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY=KEY)
        os.environ.update(KETCH_SPAWN_BACKEND="in-process")
        agent = Driver(root / "shop", root / "home", model)
        agent.write("cart.py", CART)
        git(agent, "init", "-q", "-b", "main")
        for title in ("Why is the build slow?", "Add a changelog", "Explain the cart module"):
            agent.turn("Done.", prompt=title)
        script(model, gate)
        with Server(agent, "web", "--password", "pw") as web, browsing.chromium() as browser:
            _take_all(browser, web, gate, folder)
            gate.open()
        model.close()


def _take_all(browser, web, gate, folder):
    with browsing.logged_in(browser, web, "pw") as page:
        browsing.say(page, "/team backend-team")
        page.locator(".output").wait_for()
        browsing.say(page, "Discounts come out wrong at checkout. Fix that, then add tax.")
        page.locator(".card").wait_for()
        gate.wait()
        address = page.url
    for name, options in SCREENS.items():
        for theme in ("light", "dark"):
            with browsing.logged_in(browser, web, "pw", color_scheme=theme, **options) as page:
                page.goto(address)
                if name == "desktop":
                    page.get_by_role("tab", name="Team").click()
                page.locator(".card .primary:enabled").wait_for()
                page.locator("#model").wait_for()
                page.screenshot(path=folder / f"web-{name}-{theme}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
