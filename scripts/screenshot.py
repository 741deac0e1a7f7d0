"""Make the pictures in docs/: the real program in tmux, with a scripted model.

python scripts/screenshot.py [screenshot] [team]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.cast import LEAD, Cast  # noqa: E402
from support.model import KEY, Call, Reply, call  # noqa: E402
from support.tmux import Terminal  # noqa: E402

COLUMNS = 96
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 10
FONT = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
ANSWER = """\
The total added each price to its quantity, where it should **multiply** them.

| Test | Before | After |
|---|---|---|
| `test_three_items_at_five` | failed | passes |
| `test_two_kinds_of_item` | failed | passes |
"""


def as_svg(screen: str, columns: int) -> str:
    console = Console(width=columns, color_system="truecolor")
    lines = Text.from_ansi(screen).split("\n")
    backs, texts, background = [], [], None
    for number, line in enumerate(lines):
        column = 0
        for text, style, _ in line.render(console):
            fore = style.color.get_truecolor().hex if style and style.color else "#cccccc"
            back = style.bgcolor.get_truecolor().hex if style and style.bgcolor else "#000000"
            background = background or back
            fore, back = (back, fore) if style and style.reverse else (fore, back)
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + number * CELL_HEIGHT
            width = cell_len(text) * CELL_WIDTH
            column += cell_len(text)
            if back != background:
                box = f'x="{x:.1f}" y="{y}" width="{width:.1f}" height="{CELL_HEIGHT}"'
                backs.append(f'<rect {box} fill="{back}" shape-rendering="crispEdges"/>')
            if text.strip():
                weight = ' font-weight="bold"' if style and style.bold else ""
                place = f'x="{x:.1f}" y="{y + 13}" textLength="{width:.1f}"'
                texts.append(f'<text {place} fill="{fore}"{weight}>{escape(text)}</text>')
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}">'
    font = f"<style>text {{ font-size: 14px; font-family: {FONT}; white-space: pre }}</style>"
    window = f'<rect width="100%" height="100%" rx="8" fill="{background}"/>'
    return "\n".join([opening, font, window, *backs, *texts, "</svg>\n"])


@contextmanager
def in_shop(model: Cast, lines: int) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory() as folder:
        project = shutil.copytree(ROOT / "examples" / "shop", Path(folder, "shop"))
        for name in [name for name in os.environ if name.startswith(("KETCH_", "NO_COLOR"))]:
            del os.environ[name]
        os.environ.update(HOME=folder, ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY=KEY)
        os.environ["KETCH_SPAWN_BACKEND"] = "in-process"
        git = ["git", "-C", project, "-c", "user.name=Shop", "-c", "user.email=shop@example.com"]
        for arguments in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *arguments], check=True)
        flags = ("--trust", "--permission-mode", "acceptEdits")
        with Terminal(project, *flags, columns=COLUMNS, lines=lines) as terminal:
            terminal.ready()
            yield terminal


def fixing_a_bug(model: Cast) -> str:
    change = {"old_string": "price + quantity", "new_string": "price * quantity"}
    model.script(
        [call("Read", file_path="cart.py"), call("Read", file_path="test_cart.py")],
        call("Edit", file_path="cart.py", **change),
        call("Bash", command="python3 -m unittest"),
        Reply(ANSWER, input_tokens=2100, cached_tokens=1400, output_tokens=90),
        call("Bash", command='git commit -am "Multiply price by quantity"'),
    )
    with in_shop(model, lines=36) as terminal:
        terminal.send("The cart's tests fail. Find out why, and fix it.")
        terminal.idle("passes")
        terminal.send("Commit it.")
        terminal.expect("Yes, once")
        return terminal.screen(True)


def task(subject: str, doing: str, owner: str, *blockers: int) -> Call:
    return call("TaskCreate", subject=subject, activeForm=doing, owner=owner, blockedBy=blockers)


def costing(step: Call, input_tokens: int) -> Reply:
    return Reply(calls=[step], input_tokens=input_tokens, output_tokens=400)


def a_team_at_work(model: Cast) -> str:
    tasks = [
        task("Fix the cart's total", "Fixing the total", "junior"),
        task("Add discount codes", "Adding discount codes", "senior"),
        task("Add tax by region", "Adding tax by region", "mid"),
        task("Test a whole checkout", "Testing a checkout", "qa", 2, 3),
    ]
    merged = Reply("The total is fixed and merged. Discounts and tax are under way.")
    merged.input_tokens = 21_000
    model.play(LEAD, tasks, "Four tasks are on the board.")
    model.play(LEAD, call("MergeWork", name="junior"), merged)
    change = {"old_string": "price + quantity", "new_string": "price * quantity"}
    fix = call("Edit", file_path="cart.py", **change)
    model.play("junior", call("Read", file_path="cart.py"), fix, "It multiplies now.")
    codes = call("Write", file_path="discounts.py", content='CODES = {"SPRING": 0.1}\n')
    model.play("senior", costing(codes, 24_000), Reply(fault="stall"))
    model.play("mid", costing(call("Grep", pattern="def total"), 16_000), Reply(fault="stall"))
    with in_shop(model, lines=39) as terminal:
        terminal.send("/agent tech-lead")
        terminal.idle("@tech-lead")
        terminal.send("/team backend-team")
        terminal.idle("This session leads")
        terminal.send("Fix the cart's total, and add discount codes and tax.")
        terminal.idle("under way", "Write discounts.py", "Grep def total", "idle: junior")
        return terminal.screen(True)


PICTURES: dict[str, Callable[[Cast], str]] = {"screenshot": fixing_a_bug, "team": a_team_at_work}


def main() -> None:
    for name in sys.argv[1:] or PICTURES:
        model = Cast()
        screen = PICTURES[name](model)
        model.close()
        (ROOT / "docs" / f"{name}.svg").write_text(as_svg(screen, COLUMNS))


if __name__ == "__main__":
    main()
