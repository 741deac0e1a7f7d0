import os
import re
from pathlib import Path

import pytest
from support.model import call


@pytest.fixture
def tree(agent):
    names = ["top.py", "src/a.py", "src/deep/b.py", "src/c.js", "app/[id]/page.tsx", ".ci/x.yml"]
    for age, name in enumerate([*names, "src/made.py", "build/out.py", ".git/note"]):
        os.utime(agent.write(name, "before\nneedle\r\nafter\n"), (1000 - age, 1000 - age))
    agent.write(".gitignore", "build/\nmade.py\n")
    return agent


def texts(agent, tool, cases, **shared):
    steps = [call(tool, **shared, **arguments) for arguments, _ in cases]
    by_id = {result.call_id: result.text for result in agent.tools(steps)}
    return [(arguments, by_id[step.id]) for step, (arguments, _) in zip(steps, cases, strict=True)]


def test_glob_lists_the_newest_first_without_ignored_files(tree):
    cases = [
        ({"pattern": "**/*.py"}, "top.py\nsrc/a.py\nsrc/deep/b.py"),
        ({"pattern": "./src/*.{js,py}"}, "src/a.py\nsrc/c.js"),
        ({"pattern": "*.py", "path": "src"}, "src/a.py"),
        ({"pattern": f"{tree.project}/src/deep/"}, "src/deep/b.py"),
        ({"pattern": "*.yml"}, ".ci/x.yml"),
        ({"pattern": "app/[id]/*.tsx"}, "app/[id]/page.tsx"),
        ({"pattern": "src/b.py"}, "No files match."),
        ({"pattern": "**/note"}, "No files match."),
        ({"pattern": "*", "path": "nowhere"}, "There is no folder nowhere."),
    ]
    assert texts(tree, "Glob", cases) == cases


def test_grep_picks_files_and_honours_ignore_files(tree):
    in_src = "src/a.py\nsrc/c.js\nsrc/deep/b.py"
    cases = [
        ({}, f".ci/x.yml\napp/[id]/page.tsx\n{in_src}\ntop.py"),
        ({"glob": "*.py"}, "src/a.py\nsrc/deep/b.py\ntop.py"),
        ({"glob": "*.js, *.yml"}, ".ci/x.yml\nsrc/c.js"),
        ({"glob": "*.{js,yml}"}, ".ci/x.yml\nsrc/c.js"),
        ({"glob": "src/**"}, in_src),
        ({"glob": "./src/**/*.py"}, "src/a.py\nsrc/deep/b.py"),
        ({"glob": "deep/*.py", "path": "src"}, "src/deep/b.py"),
        ({"glob": "src/deep/*.py", "path": "src"}, "src/deep/b.py"),
        ({"glob": "**/deep/*.py"}, "src/deep/b.py"),
        ({"glob": "**/src/*.py"}, "src/a.py"),
        ({"glob": "**/s*/**"}, in_src),
        ({"glob": "**/build/**"}, "No matches."),
        ({"glob": "{src/a,top}.py"}, "src/a.py\ntop.py"),
        ({"glob": "[am]*", "type": "py"}, "src/a.py"),
        ({"glob": "!*.py", "path": "src"}, "src/c.js"),
        ({"type": "js"}, "src/c.js"),
        ({"path": "build"}, "build/out.py"),
    ]
    shared = {"pattern": "needle", "output_mode": "files_with_matches"}
    assert texts(tree, "Grep", cases, **shared) == cases


def test_grep_options(agent):
    agent.write("a.txt", "before\nNeedle\n--flag\n")
    cases = [
        ({"pattern": "needle"}, "No matches."),
        ({"pattern": "needle$", "-i": True}, "a.txt\n2:Needle"),
        ({"pattern": "Needle", "-C": 1}, "a.txt\n1-before\n2:Needle\n3---flag"),
        ({"pattern": "Needle", "-B": 1, "path": "a.txt"}, "1-before\n2:Needle"),
        ({"pattern": "--flag"}, "a.txt\n3:--flag"),
        ({"pattern": "e", "output_mode": "count"}, "a.txt:2"),
        ({"pattern": r"before\nN", "multiline": True}, "a.txt\n1:before\n2:Needle"),
        ({"pattern": "e", "head_limit": 2}, "a.txt\n1:before\n[There is more, beyond head_limit.]"),
        ({"pattern": "e", "path": "no"}, "There is no file or folder no."),
    ]
    assert texts(agent, "Grep", cases) == cases


def test_a_bad_regex_is_explained(tree):
    [result] = tree.tools(call("Grep", pattern="f("))
    assert result.is_error and "unclosed group" in result.text


def test_a_long_result_is_stored_whole(agent):
    agent.write("a.txt", "a needle in a row\n" * 3000)
    [result] = agent.tools(call("Grep", pattern="needle"))
    assert len(result.text) < 4500
    assert Path(re.search(r"is in (\S+);", result.text)[1]).read_text().count("needle") == 3000


def test_a_pattern_cannot_leave_the_project_unasked(agent):
    agent.write("../outside/secret.txt", "needle")
    globbed, grepped = agent.tools(
        call("Glob", pattern="../outside/*"),
        call("Grep", pattern="needle", glob="../outside/*"),
        permission_mode="default",
    )
    assert "outside the project" in globbed.text
    assert grepped.text == "No matches."
