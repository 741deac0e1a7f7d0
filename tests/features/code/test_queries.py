import pytest

from ketch.errors import ToolError

BY_NAME = "[References are matched by name.]"


def test_search_ranks_and_pages(shop):
    shop.write({"tests/test_cart.py": "def test_total(): ...\ndef total_up(): ...\n"})
    assert shop.names("search", "TOTAL") == [
        "Cart.total",
        "Cart.subtotal",
        "total_up",
        "test_total",
    ]
    assert shop.text("search", "total", limit=1, offset=1) == (
        "shop/cart.py:11-12 method Cart.subtotal(self)\n[2 more: offset=2]"
    )
    assert shop.text("search", "total", offset=9) == "[There are only 4.]"
    assert shop.names("search", "totalUp") == ["total_up"]
    assert shop.names("search", "Cart.sub") == ["Cart.subtotal"]
    assert shop.names("search", "total", path="tests") == ["total_up", "test_total"]
    assert shop.text("search", "sabtotal") == "No symbol matches.\n[Did you mean subtotal?]"
    assert shop.names("search", "%' OR 1 --") == []


def test_refs_leave_out_comments_and_a_functions_own_variables(shop):
    assert shop.text("refs", "tax").splitlines() == [
        "shop/prices.py:4-5 function tax",
        "shop/cart.py",
        " 1 from shop.prices import tax",
        " 9 Cart.total: return self.subtotal() + tax(self.subtotal())",
        BY_NAME,
    ]
    assert shop.names("refs", "RATE") == ["tax"]
    assert shop.names("refs", "print") == ["main"]
    assert shop.names("refs", "tax", path="main.py") == []


@pytest.mark.parametrize(
    "name", ["cart.py:total", "./shop/cart.py::Cart::total", "shop/cart.total"]
)
def test_a_name_may_follow_its_files_path(shop, name):
    shop.write({"other.py": "def total(): ...\n"})
    assert [row.name for row in shop.answer("context", name).definitions] == ["Cart.total"]


def test_context_gives_source_callers_and_callees(shop):
    assert shop.text("context", "Cart.total()").splitlines() == [
        "shop/cart.py:8-9 method Cart.total",
        "    def total(self) -> float:",
        "        return self.subtotal() + tax(self.subtotal())",
        "Callers:",
        "main.py:5 main",
        "Calls:",
        " Cart.subtotal shop/cart.py:11",
        " tax shop/prices.py:4",
        BY_NAME,
    ]
    with pytest.raises(ToolError, match=r"Did you mean Cart\?"):
        shop.answer("context", "Carts")


def test_impact_and_trace_go_through_constructors_to_the_depth_asked(shop):
    assert shop.names("impact", "check", depth=1) == ["Cart.__init__"]
    assert shop.text("impact", "check", depth=5).splitlines()[1:-1] == [
        *("Depth 1:", "shop/cart.py:6 Cart.__init__"),
        *("Depth 2:", "main.py:5 main > Cart"),
        *("Depth 3:", "main.py:8 (top level) > main"),
    ]
    tree = [(row.depth, row.name) for row in shop.answer("trace", "main").rows]
    assert tree == [(1, "Cart"), (2, "check"), (1, "Cart.total"), (2, "Cart.subtotal"), (2, "tax")]


def test_cycles_end_and_callbacks_count(code):
    code.write({"a.py": "def ping(): pong()\ndef pong(): ping()\ndef go(): later(ping)\n"})
    assert code.names("impact", "ping", depth=10) == ["pong", "go"]
    assert code.names("trace", "go", depth=10) == ["ping", "pong", "ping"]


def test_a_shared_name_is_told_apart_or_marked(code):
    code.write(
        {
            "disk.py": "class Disk:\n def wipe(self): ...\n def reset(self): self.wipe()\n",
            "tape.py": "class Tape:\n def wipe(self): ...\n def append(self): ...\n",
            "use.py": "def either(x): x.wipe()\ndef top(): either(1)\n"
            "def rewind(tape): tape.wipe()\ndef fill(rows): rows.append(1)\n",
        }
    )
    assert code.names("impact", "Tape.wipe") == ["rewind", "either?"]
    assert code.names("impact", "wipe", path="disk.py")[0] == "Disk.reset"
    assert sorted(code.names("impact", "wipe")) == ["Disk.reset", "either", "rewind", "top"]
    assert code.names("trace", "fill") == []
    assert code.names("refs", "append") == ["fill?"]
    assert "tape.py:2 method Tape.wipe]" in code.text("context", "wipe")


def test_a_name_from_a_library_is_not_taken_for_the_projects(shop):
    shop.write({"other.py": "from ledgers import tax\ndef book(): tax(1)\n"})
    assert shop.names("impact", "tax", depth=1) == ["Cart.total", "book?"]
    assert shop.names("trace", "book") == []


def test_overviews(shop):
    assert shop.text("outline", path="shop/cart.py", limit=3).splitlines() == [
        "shop/cart.py",
        " 4-12 class Cart",
        "  5-6 constructor __init__(self, items)",
        "  8-9 method total(self) -> float",
        "[2 more: offset=3]",
    ]
    assert shop.names("outline", path="shop") == ["Cart", "check", "tax"]
    assert shop.text("structure").splitlines() == [
        "./ 3 files, 30 lines, 8 symbols, Python",
        " shop/ 2 files, 22 lines, 7 symbols",
        " main.py 8 lines, 1 symbol",
    ]
    assert shop.text("hotspots", limit=1).startswith("2 in 1 file: Cart.subtotal shop/cart.py:11")
    shop.write({"more.py": "from shop import prices\nprices.tax(1)\n"})
    assert shop.text("hotspots", limit=1).startswith("2 in 2 files: tax shop/prices.py:4")


@pytest.mark.parametrize(
    ("question", "complaint"),
    [
        ({"op": "refs"}, "needs a symbol's name"),
        ({"op": "search", "name": "a\0\udc80"}, "one line"),
        ({"op": "outline"}, "needs the path"),
        ({"op": "outline", "path": "gone.py"}, "There is no file"),
        ({"op": "outline", "path": ".."}, "outside the project"),
        ({"op": "outline", "path": "notes.txt"}, "not indexed"),
    ],
)
def test_a_bad_question_names_its_fault(code, question, complaint):
    code.write({"notes.txt": "a"})
    with pytest.raises(ToolError, match=complaint):
        code.answer(**question)
