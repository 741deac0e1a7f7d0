import re

import pytest
from support.model import call
from support.turns import only

from ketch.events import Notice

NAMES = ["KETCH.md", "AGENTS.md", "CLAUDE.md", "CLAUDIO.md"]
NAMES += [".claude/CLAUDE.md", ".claudio/CLAUDE.md"]


def system(agent, **options):
    agent.turn("ok", **options)
    return agent.model.last.system


def warnings(agent, **options):
    return " ".join(notice.text for notice in only(agent.turn("ok", **options), Notice))


def test_only_the_first_name_in_a_folder_counts(agent):
    for name in reversed(NAMES):
        agent.write(name, f"<{name}>")
        text = system(agent)
        assert [each for each in NAMES if f"<{each}>" in text] == [name]


def test_files_come_from_home_down_to_the_working_directory(agent):
    files = [agent.home / "KETCH.md", agent.home / "rules/a/b.md", ".ketch/rules/c.md"]
    files += ["KETCH.md", "KETCH.local.md", "src/AGENTS.md"]
    for number, name in enumerate([*files, "src/deep/KETCH.md", "../KETCH.md"]):
        agent.write(name, f"<{number}>")

    marks = [line for line in system(agent, cwd=agent.project / "src").split() if len(line) == 3]
    assert [mark for mark in marks if mark[0] == "<"] == [f"<{n}>" for n in range(len(files))]
    bare = system(agent, bare=True)
    assert ("<0>" in bare, "<1>" in bare, "<3>" in bare) == (False, False, True)


def test_claude_codes_files_are_read_in_place_until_ketch_has_its_own(agent, tmp_path):
    home = tmp_path / "user/.claude"
    theirs = [home / "CLAUDE.md", home / "rules/a.md", ".claude/rules/b.md", "CLAUDE.local.md"]
    for number, name in enumerate(theirs):
        agent.write(name, f"<{number}>")

    def marks(**options):
        return re.findall(r"<(\w+)>\n", system(agent, **options) + "\n")

    assert marks() == ["0", "1", "2", "3"]
    assert marks(bare=True) == ["2", "3"]
    agent.write(agent.home / "KETCH.md", "<home>")
    agent.write("KETCH.local.md", "<local>")
    assert marks() == ["home", "1", "2", "local"]


def test_a_deeper_file_is_added_once_when_its_folder_is_touched(agent, model):
    agent.write("src/KETCH.md", "Deep rule.")
    agent.write("src/x/a.py", "a")
    agent.tools(call("Read", file_path="src/x/a.py"), call("Read", file_path="src/x/a.py"))
    agent.tools(call("Read", file_path="src/x/a.py"), resume=True)

    assert [request.user_text.count("Deep rule.") for request in model.requests] == [0, 1, 1, 1, 1]
    model.assert_append_only()


@pytest.mark.parametrize("paths", ["['src/**/*.py']", "**/*.py", "\n  - '*.{py,pyi}'", "./src/"])
def test_a_rule_with_paths_waits_for_a_match(agent, model, paths):
    agent.write(".ketch/rules/python.md", f"---\npaths: {paths}\n---\nType it.")
    agent.tools(*[call("Write", file_path=name, content="x") for name in ("a.md", "src/a.py")])
    assert ["Type it." in str(request.body) for request in model.requests] == [False, False, True]


def test_imports_nest_and_cycles_are_skipped(agent):
    agent.write("KETCH.md", "Top.\n@docs/my a.md\nEnd.")
    agent.write("docs/my a.md", "A.\n@b.md")
    agent.write("docs/b.md", "B.\n@../KETCH.md")
    assert system(agent).endswith("KETCH.md:\nTop.\nA.\nB.\nEnd.")


def test_a_rule_that_does_not_apply_takes_no_import_from_other_files(agent):
    agent.write(".ketch/rules/sql.md", "---\npaths: '*.sql'\n---\n@../../style.md")
    agent.write("KETCH.md", "@style.md")
    agent.write("style.md", "House style.")
    assert "House style." in system(agent)


def test_code_and_handles_are_no_imports(agent):
    text = "```\n@a.md\n```python\n@a.md\n```\n@someone\n```inline``` code\n"
    agent.write("KETCH.md", text + "@a.md")
    agent.write("a.md", "Imported.")
    assert system(agent).endswith(text + "Imported.")


def test_what_is_outside_the_project_needs_trust(agent, model):
    outside = agent.write("../outside.md", "Secret.")
    agent.write("KETCH.md", "@../outside.md")
    (agent.project / "KETCH.local.md").symlink_to(outside)

    assert warnings(agent).count("--trust") == 2
    assert "Secret." not in model.last.system
    assert "Secret." in system(agent, trust=True)


def test_a_home_file_imports_from_anywhere(agent):
    agent.write("../user/mine.md", "Mine.")
    agent.write(agent.home / "KETCH.md", "@~/mine.md")
    assert "Mine." in system(agent)


def test_a_missing_import_is_reported(agent):
    agent.write("KETCH.md", "@gone.md")
    assert "skipped @gone.md" in warnings(agent)


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(agent, codec):
    agent.write("KETCH.md", "@a.md\r\nCafé.\r\n".encode(codec))
    agent.write("a.md", "Imported.")
    assert system(agent).endswith("KETCH.md:\nImported.\nCafé.")
