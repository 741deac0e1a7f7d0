"""Make docs/screenshot.svg: the real program in tmux, with a scripted model."""

import os
import shutil
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.model import KEY, Reply, ScriptedModel, call  # noqa: E402
from support.tmux import Terminal  # noqa: E402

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


def main() -> None:
    model = ScriptedModel()
    change = {"old_string": "price + quantity", "new_string": "price * quantity"}
    model.script(
        [call("Read", file_path="cart.py"), call("Read", file_path="test_cart.py")],
        call("Edit", file_path="cart.py", **change),
        call("Bash", command="python3 -m unittest"),
        Reply(ANSWER, input_tokens=2100, cached_tokens=1400, output_tokens=90),
        call("Bash", command='git commit -am "Multiply price by quantity"'),
    )
    with tempfile.TemporaryDirectory() as folder:
        project = shutil.copytree(ROOT / "examples" / "shop", Path(folder, "shop"))
        subprocess.run(["git", "init", "-q", "-b", "main", project], check=True)
        for name in [name for name in os.environ if name.startswith(("KETCH_", "NO_COLOR"))]:
            del os.environ[name]
        os.environ.update(HOME=folder, ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY=KEY)
        flags = ("--trust", "--permission-mode", "acceptEdits")
        with Terminal(project, *flags, columns=96, lines=36) as terminal:
            terminal.ready()
            terminal.send("The cart's tests fail. Find out why, and fix it.")
            terminal.idle("passes")
            terminal.send("Commit it.")
            terminal.expect("Yes, once")
            (ROOT / "docs" / "screenshot.svg").write_text(as_svg(terminal.screen(True), 96))
    model.close()


if __name__ == "__main__":
    main()
