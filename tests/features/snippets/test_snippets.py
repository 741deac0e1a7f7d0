import json
import shutil

import pytest
from support.model import call
from support.slash import answering, play

from ketch.events import Answer

CHECK = {
    "name": "check",
    "params": ["call"],
    "lang": "go",
    "template": "if err := {{.call}}; err != nil {\n\treturn {{.ReturnZeros}}, err\n}",
}
GUARD = {"name": "guard", "params": ["test"], "template": "if {{.test}}:\n    return"}
GO = "package a\n\nfunc F() (int, error) {\n\tone()\n}\n\nfunc G() (bool, error) {\n\ttwo()\n}\n"
CHECKED = GO.replace("one()", "if err := one(); err != nil {\n\t\treturn 0, err\n\t}")


@pytest.fixture
def on(agent):
    agent.settings(snippets={"enabled": True, "snippets": [CHECK, GUARD]})
    return agent


def edit(old, new, name="a.go", **more):
    return call("Edit", file_path=name, old_string=old, new_string=new, **more)


def write(content, name="a.go"):
    return call("Write", file_path=name, content=content)


def test_they_are_off_by_default(agent):
    agent.settings(snippets={"snippets": [GUARD]})
    agent.tools(write("~guard(a)"))
    assert (agent.project / "a.go").read_text() == "~guard(a)"
    assert "snippet" not in json.dumps(agent.model.requests[0].body).lower()


def test_the_command_expands_a_write(on):
    on.model.script(write(GO.replace("one()", "~check(one())") + "// ~other(a)\n"), "done")
    assert on.run("-p", "go", "--permission-mode", "acceptEdits").returncode == 0
    assert (on.project / "a.go").read_text() == CHECKED + "// ~other(a)\n"
    assert on.model.last.results[0].endswith("Expanded ~check.")


def test_the_approval_shows_the_expanded_text(on):
    path = on.write("a.go", GO)
    asked = []

    def approve(request):
        asked.append(request)
        return Answer(request.request_id, allow=False)

    on.tools(edit("one()", "~check(one())"), permission_mode="default", approve=approve)
    assert "+\t\treturn 0, err" in asked[0].diff and "~" not in str(asked[0].input)
    assert path.read_text() == GO


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_edit_takes_function_indentation_and_endings_from_the_file(on, codec):
    path = on.write("a.go", GO.replace("\n", "\r\n").encode(codec))
    on.tools(edit("one()\n}", "~check(one())\n}"))
    assert path.read_bytes() == CHECKED.replace("\n", "\r\n").encode(codec)


def test_a_loose_match_is_indented_and_never_guesses_the_function(on):
    path = on.write("a.py", "def f():\n  go('a')\n")
    on.write("a.go", GO)
    _, failed = on.tools(edit('go("a")', "~guard(a)", "a.py"), edit("    one()", "~check(one())"))
    assert path.read_text() == "def f():\n  if a:\n    return\n"
    assert failed.is_error and "exactly" in failed.text


def test_a_failure_writes_nothing(on):
    path = on.write("a.go", GO)
    results = on.tools(
        write("~check(a())", "new/b.go"),
        edit("one()", "~check(a())\n~check()"),
        edit("error) {", "error) {\n\t~check(a())", replace_all=True),
    )
    assert all(result.is_error and "Nothing was written" in result.text for result in results)
    assert "its own Edit" in results[2].text
    assert path.read_text() == GO and not (on.project / "new").exists()


def test_replace_all_works_where_the_places_agree(on):
    path = on.write("a.py", "def f():\n    x\ndef g():\n    x\n")
    on.tools(edit("x", "~guard(a)", "a.py", replace_all=True))
    assert path.read_text().count("    if a:\n        return\n") == 2


def test_a_line_that_the_file_already_has_is_kept(on):
    path = on.write("a.py", "a = ~guard(b)\n")
    on.tools(edit("a = ~guard(b)", "a = ~guard(b)\nc = 1", "a.py"))
    assert path.read_text() == "a = ~guard(b)\nc = 1\n"


def test_a_hidden_file_gives_nothing_away(agent):
    agent.settings(denyPaths=["a.go"], snippets={"enabled": True, "snippets": [CHECK]})
    agent.write("a.go", GO)
    present, absent = agent.tools(edit("one()", "~check(a)"), edit("six()", "~check(a)"))
    assert present.is_error and present.text == absent.text


def test_the_model_is_told_of_each_change_once_and_the_cache_holds(agent):
    for number, is_on in enumerate([False, True, True, False]):
        agent.settings(snippets={"enabled": is_on, "snippets": [CHECK]})
        agent.turn("ok", resume=number > 0)
    told = agent.model.last.user_text
    assert told.count("~check(call) in .go files") == told.count("Snippets are now off") == 1
    agent.model.assert_append_only()


def test_setup_proposes_for_the_languages_in_use_and_saves_on_a_yes(agent):
    agent.write("a.go", GO)
    agent.write(".gitignore", "*.py")
    agent.write("ignored.py", "")
    asked = []
    (shown,) = play(agent, "/setup-snippets")
    play(agent, "/setup-snippets", respond=answering("Cancel", asked))
    assert "~errw(call, msg) in .go" in shown.text and ".py" not in asked[0].detail
    assert not (agent.project / ".ketch/settings.json").exists()
    saved, again = play(agent, *["/setup-snippets"] * 2, respond=answering("Save", asked))
    assert "New sessions" in saved.text and "you have all" in again.text
    (result,) = agent.tools(edit("one()", '~errw(one(), "first")'))
    assert result.text.endswith("Expanded ~errw as result.")
    assert 'return 0, fmt.Errorf("first: %w", err)' in (agent.project / "a.go").read_text()


def test_setup_without_git_keeps_the_persons_own_snippets(on):
    shutil.rmtree(on.project / ".git")
    assert "There is no Go" in play(on, "/setup-snippets")[0].text
    on.write("deep/a.go", GO)
    play(on, "/setup-snippets --yes")
    saved = json.loads((on.project / ".ketch/settings.json").read_text())["snippets"]
    assert [snippet["name"] for snippet in saved["snippets"]] == ["errw", "must"]


def test_a_lang_that_no_file_could_have_is_refused(agent):
    agent.settings(snippets={"snippets": [CHECK | {"lang": "go, py"}]})
    assert "lang: Expected something like go" in agent.run("-p", "go").stderr


def test_nothing_is_loaded_for_parsing_before_the_first_request(on, monkeypatch):
    monkeypatch.setenv("KETCH_CODE_FILTER_LEVEL", "minimal")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    on.model.script("done")
    imports = on.run("-p", "go").stderr
    assert "ketch.features.files.read" in imports and "tree_sitter" not in imports
