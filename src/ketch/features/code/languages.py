"""The languages that are indexed."""

from pathlib import Path

import msgspec

QUERIES = Path(__file__).parent / "queries"


class Language(msgspec.Struct, frozen=True):
    name: str
    # Code can refer only to symbols of its own family.
    family: str
    module: str
    # Files in queries/, which are joined.
    queries: tuple[str, ...]
    entry: str = "language"


C = Language("C", "c", "tree_sitter_c", ("c",))
CPP = Language("C++", "c", "tree_sitter_cpp", ("c", "cpp"))
FORTRAN = Language("Fortran", "fortran", "tree_sitter_fortran", ("fortran",))
_GO = Language("Go", "go", "tree_sitter_go", ("go",))
_JAVA = Language("Java", "java", "tree_sitter_java", ("java",))
_PYTHON = Language("Python", "python", "tree_sitter_python", ("python",))
_RUST = Language("Rust", "rust", "tree_sitter_rust", ("rust",))
_JAVASCRIPT = Language(
    "JavaScript", "script", "tree_sitter_javascript", ("script", "javascript", "jsx")
)
_TYPED = ("script", "typescript")
_TYPESCRIPT = Language(
    "TypeScript", "script", "tree_sitter_typescript", _TYPED, "language_typescript"
)
_TSX = Language("TypeScript", "script", "tree_sitter_typescript", (*_TYPED, "jsx"), "language_tsx")

FIXED_FORM_SUFFIXES = ("f", "for", "ftn", "f77")
BY_SUFFIX = {
    "go": _GO,
    "java": _JAVA,
    "rs": _RUST,
    "tsx": _TSX,
    **dict.fromkeys(("py", "pyi", "pyw"), _PYTHON),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), _JAVASCRIPT),
    **dict.fromkeys(("ts", "mts", "cts"), _TYPESCRIPT),
    **dict.fromkeys(("c", "h"), C),
    **dict.fromkeys(("cc", "cpp", "cxx", "hh", "hpp", "hxx", "ipp", "tpp", "cu", "cuh"), CPP),
    **dict.fromkeys(("f90", "f95", "f03", "f08", "f18", *FIXED_FORM_SUFFIXES), FORTRAN),
}
NAMES = "Python, JavaScript, TypeScript, Go, Rust, Java, C, C++ and Fortran"


def suffix_of(path: str) -> str:
    return path.rpartition(".")[2].lower()


def key_of(name: str, family: str) -> str:
    """The spelling by which a name is matched."""
    return name.lower() if family == FORTRAN.family else name
