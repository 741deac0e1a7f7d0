import os

import pytest

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.workspace import Workspace
from ketch.features.code.asking import ask
from ketch.features.code.project import Project
from ketch.features.code.questions import Question
from ketch.features.code.rendering import render

SHOP = {
    "shop/prices.py": "RATE = 0.2\n\n\ndef tax(amount):\n    return amount * RATE\n",
    "shop/cart.py": """\
from shop.prices import tax


class Cart:
    def __init__(self, items):
        self.items = check(items)

    def total(self) -> float:
        return self.subtotal() + tax(self.subtotal())

    def subtotal(self):
        return sum(self.items)


def check(items):
    tax = 0  # only a variable
    return items or [tax]
""",
    "main.py": "from shop.cart import Cart\n\n\n"
    "def main():\n    print(Cart([1]).total())\n\n\nmain()\n",
}


class Code:
    """The index of a folder that is no git repository."""

    def __init__(self, root):
        self.root = root
        self.flags = {}

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def project(self):
        config = layers.load(Paths.discover(self.root, os.environ), os.environ, self.flags)
        return Project(Workspace(config, os.environ), config.paths.cache)

    def answer(self, op, name="", **more):
        return ask(self.project(), Question(op, name, **more))

    def text(self, op, name="", **more):
        return render(self.answer(op, name, **more), "offset=")

    def names(self, op, name="", **more):
        return [row.name + "?" * row.uncertain for row in self.answer(op, name, **more).rows]


@pytest.fixture
def code(tmp_path):
    (tmp_path / "plain").mkdir()
    return Code(tmp_path.resolve() / "plain")


@pytest.fixture
def shop(code):
    code.write(SHOP)
    return code
