import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.features.code.extraction import extract
from ketch.features.code.fixed_form import to_free_form

# By file: its source, its definitions, and what one of them calls.
SAMPLES = {
    "a.py": (
        """\
LIMIT = 3
class Box(Base):
    size: int = 0
    @cached
    def área(self, unit=1):
        def inner(): return helper()
        local = inner()
        return self.scale(local)
    def scale(self, by): ...
def helper(): ...
def cached(f): ...
""",
        "variable LIMIT, class Box, variable Box.size, method Box.área, function Box.área.inner, "
        "method Box.scale, function helper, function cached",
        ("área", ["cached", "helper", "Box.área.inner", "Box.scale"]),
    ),
    "a.jsx": (
        """\
const MAX = 3;
export class Store { constructor() {} #load() {} save = () => this.#load(); }
export const Row = ({ id }) => { const s = new Store(); return <div><Cell id={id} /></div>; };
function Cell() {}
Store.prototype.reset = function () {};
module.exports.make = () => 1;
""",
        "variable MAX, class Store, constructor Store.constructor, method Store.#load, "
        "method Store.save, function Row, function Cell, method Store.reset, function make",
        ("Row", ["Store", "Cell"]),
    ),
    "a.ts": (
        """\
export interface Shape { outline(): number }
type Id = string;
enum Color { Red, Green = 2 }
namespace Util { export function clamp<T>(x: T): T { return <T>x; } }
export abstract class Disc implements Shape {
  outline(): number { return Util.clamp<number>(1); }
}
""",
        "interface Shape, declaration Shape.outline, type Id, enum Color, constant Color.Red, "
        "constant Color.Green, module Util, function Util.clamp, class Disc, method Disc.outline",
        ("Disc.outline", ["Util.clamp"]),
    ),
    "a.tsx": (
        "const Page = (p: Props) => <Title>a</Title>;\nfunction Title() { return <h1 />; }\n",
        "function Page, function Title",
        ("Page", ["Title"]),
    ),
    "a.go": (
        """\
package a
const Low, High = 1, 2
type Stack[T any] struct{ items []T }
type Sizer interface{ Depth() int }
func (s *Stack[T]) Grow(x T) { var n = clamp(1); s.trimTo(n) }
func (s Stack[T]) trimTo(n int) {}
func clamp(n int) int { return n }
""",
        "constant Low, constant High, struct Stack, interface Sizer, declaration Sizer.Depth, "
        "method Stack.Grow, method Stack.trimTo, function clamp",
        ("Grow", ["clamp", "Stack.trimTo"]),
    ),
    "a.rs": (
        """\
struct Pool<T>(T);
enum Mode { Fast }
trait Run { fn go(&self); }
impl<T> Pool<T> { fn new() -> Self { todo!() } }
impl<'a, T> Run for &'a Pool<T> {
    fn go(&self) {
        Pool::new();
        shout!(util::clamp(1));
    }
}
mod util { pub fn clamp(n: u8) -> u8 { n } }
macro_rules! shout { ($e:expr) => {} }
""",
        "struct Pool, enum Mode, constant Mode.Fast, trait Run, declaration Run.go, impl Pool, "
        "method Pool.new, impl Pool, method Pool.go, module util, function util.clamp, macro shout",
        ("Pool::go", ["Pool.new", "shout", "util.clamp"]),
    ),
    "A.java": (
        """\
class A {
    static final int MAX = 1;
    A() {}
    @Override int twice(int n) { int k = half(n); return new Pair<Integer>().both(k); }
    int half(int n) { return n; }
    record Pair<T>() { int both(int n) { return n; } }
    interface Job { void go(); }
}
""",
        "class A, variable A.MAX, constructor A.A, method A.twice, method A.half, class A.Pair, "
        "method A.Pair.both, interface A.Job, declaration A.Job.go",
        ("A#twice", ["A.half", "A.Pair", "A.Pair.both"]),
    ),
    "a.c": (
        """\
#define SQUARE(x) ((x) * (x))
typedef struct node { int n; } node_t;
enum { RED };
static int (*hook)(int), count;
char **split(const char *s);
static node_t *make(void) { int n = SQUARE(2); split(""); return 0; }
char **split(const char *s) { return 0; }
""",
        "macro SQUARE, type node_t, struct node, constant RED, variable hook, variable count, "
        "declaration split, function make, function split",
        ("make", ["SQUARE", "split"]),
    ),
    "a.h": (
        """\
namespace geo {
template <class T> class GEO_API Box {
 public:
  Box() {}
  T &grow();
  bool operator==(Box o) { return true; }
  int fit() { return 1; }
};
int clamp(int n) { return n; }
template <class T> T &Box<T>::grow() { Lock guard(mutex); fit(); return geo::clamp(1); }
}
""",
        "module geo, class geo.Box, constructor geo.Box.Box, declaration geo.Box.grow, "
        "method geo.Box.operator==, method geo.Box.fit, function geo.clamp, method geo.Box.grow",
        ("Box::grow", ["geo.Box.fit", "geo.clamp"]),
    ),
    "a.F90": (
        """\
module Geo
  integer, parameter :: N = 3
  type :: Point
  contains
    procedure :: norm => point_norm
  end type
contains
  real function point_norm(p)
  end function
  subroutine Report(p)
    real :: cells(3)
    cells(1) = p%NORM()
    call FLUSH_ALL
  contains
    subroutine flush_all
    end subroutine
  end subroutine
end module
""",
        "module Geo, variable Geo.N, struct Geo.Point, method Geo.Point.norm, "
        "function Geo.point_norm, subroutine Geo.Report, subroutine Geo.Report.flush_all",
        ("report", ["Geo.Point.norm", "Geo.Report.flush_all"]),
    ),
    "old.f": (
        f"""\
C     CALL UNUSED(X)
{"      SUBROUTINE SOLVE(N,":<72}SLV00010
* between the parts of a statement
     &   A)
      CALL CHECK('a!', ! why
     1  NORMAL(2))
   10 CONTINUE
      END
      SUBROUTINE CHECK(S, X)
      END
      FUNCTION NORMAL(X)
      END
      SUBROUTINE UNUSED(X)
      END
""",
        "subroutine SOLVE, subroutine CHECK, function NORMAL, subroutine UNUSED",
        ("solve", ["CHECK", "NORMAL"]),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_definitions(name):
    source, expected, _ = SAMPLES[name]
    found = [
        f"{each.kind} {each.container}{'.' * bool(each.container)}{each.name}"
        for each in extract(name, source).definitions
    ]
    assert ", ".join(found) == expected


def test_calls_are_followed_in_each_language_and_never_into_another(code):
    code.write({name: source for name, (source, _, _) in SAMPLES.items()})
    for name, (_, _, (caller, expected)) in SAMPLES.items():
        rows = code.answer("trace", caller, path=name, depth=1).rows
        assert {(row.path, row.name) for row in rows} == {(name, each) for each in expected}


def test_files_read_the_same_however_they_were_saved(code):
    source = "# café\n\ndef größe(x):\n    return x\n"
    saved = {
        "bom.py": source.encode("utf-8-sig"),
        "crlf.py": source.replace("\n", "\r\n"),
        "cr.py": source.replace("\n", "\r"),
        "latin.py": source.encode("cp1252"),
        "wide.py": source.encode("utf-16"),
        "UNENDED.PY": source.rstrip(),
    }
    code.write(saved)
    rows = code.answer("search", "größe").rows
    assert {(row.path, row.line, row.end_line) for row in rows} == {(name, 3, 4) for name in saved}


@settings(max_examples=120)
@given(st.sampled_from(list(SAMPLES)), st.integers(0, 400), st.integers(0, 30), st.text(max_size=5))
def test_broken_code_gives_definitions_that_lie_in_the_file(name, at, cut, inserted):
    source = SAMPLES[name][0]
    source = source[:at] + inserted + source[at + cut :]
    facts = extract(name, source)
    assert [each.number for each in facts.definitions] == list(range(len(facts.definitions)))
    for each in facts.definitions:
        assert each.parent < each.number
        assert 1 <= each.line <= each.end_line <= facts.lines


@given(st.text(" \n\tC*!&'1x#"))
def test_fixed_form_keeps_its_line_numbers(text):
    assert to_free_form(text).count("\n") == text.count("\n")
