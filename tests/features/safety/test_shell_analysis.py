import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.judging import Court

from ketch.features.safety.shell import syntax, words
from ketch.features.safety.shell.model import Risk
from ketch.features.safety.shell.syntax import analyse

# Judging changes nothing, so the examples can share a project.
shared_project = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

NAMES = ["rm", "/bin/rm", "r\\m", "\\rm", "'rm'", '"r"m', "r''m", "$'\\x72m'", "./rm", "A=1 rm"]
PREFIXES = [
    *("env", "env -i B=2", "timeout 5", "timeout -s KILL 5", "sudo", "sudo -u me", "xargs"),
    *("xargs -n1", "nice -n 5", "nohup", "command", "exec", "uv run", "flock lock", "fd -x"),
]
FRAMES = [
    *("ls && @", "@ || true", "ls; @", "ls\n@", "ls | @", "@ & ls", "( @ )", "{ @; }"),
    *("echo $( @ )", 'echo "a $( @ )"', "cat <( @ )", "ls > >( @ )", "x=$( @ )"),
    *("if true; then @; fi", "while false; do @; done", "for i in a b; do @; done"),
    *("case a in a) @ ;; esac", "f() { @; }", "echo ${x:-$( @ )}", "cat <<< $( @ )"),
    *("time { @; }", "! if true; then @; fi"),
]
SHELL_WORDS = [
    *("ls", "cd", "git", "find", "-exec", "xargs", "env", "sh", "-c", "eval", "sed", "fd", "-x"),
    *("for", "in", "do", "done", "if", "then", "fi", "x", "=", "~", "/", "..", "*", "EOF", "-C"),
    *" \n\0\\'\"`$(){}[]<>|&;#,\udcff",
    *(" ", " ", " ", "<<", "<<<", "$(", "&&", "2>&1"),
]


@st.composite
def disguised_removals(draw):
    line = " ".join([*draw(st.lists(st.sampled_from(PREFIXES), max_size=2)), "@ -rf build"])
    line = line.replace("@", draw(st.sampled_from(NAMES)))
    for frame in draw(
        st.lists(st.sampled_from([*FRAMES, "sh -c", "bash -ec", "eval"]), max_size=3)
    ):
        line = frame.replace("@", line) if "@" in frame else f"{frame} {shlex.quote(line)}"
    return line


@shared_project
@given(line=disguised_removals())
def test_a_denied_command_stays_denied_in_any_disguise(project, line):
    rules = {"allow": ["Bash"], "deny": ["Bash(rm *)"]}
    court = Court(project, permissionMode="bypassPermissions", permissions=rules)

    assert court.bash(line) == "deny"
    assert analyse(line, project).risk is Risk.DESTRUCTIVE


@shared_project
@given(line=st.text(max_size=60) | st.lists(st.sampled_from(SHELL_WORDS), max_size=25).map("".join))
def test_any_text_gets_a_verdict_with_a_reason_and_plan_mode_allows_no_more(project, line):
    verdict = Court(project, denyPaths=[".env"]).verdict("Bash", line)

    assert verdict.reason
    if Court(project, permissionMode="plan", denyPaths=[".env"]).bash(line) == "allow":
        assert verdict.behavior == "allow"


@shared_project
@given(word=st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=20))
def test_quoted_text_is_never_taken_for_a_command(project, word):
    (part,) = analyse(f"echo {shlex.quote(word + '; $(rm x)')}", project).parts
    assert (part.risk, part.text) == (Risk.SAFE, f"echo {word}; $(rm x)")


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "auto"])
@pytest.mark.parametrize("line", ["ls 'open", "ls &&", "if ls; then", "echo $(ls", "ls )"])
def test_a_command_that_does_not_parse_asks(project, mode, line):
    court = Court(project, permissionMode=mode, permissions={"allow": ["Bash(ls *)"]})
    verdict = court.verdict("Bash", line)

    assert verdict.behavior == "ask"
    assert "does not parse" in verdict.reason


@pytest.mark.parametrize(
    "line",
    [
        "for c in ls rm; do $c a.txt; done",
        "for s in status push; do git $s; done",
        "for s in p 'w out'; do sed -n \"$s\" a.txt; done",
        "for f in a.txt; do read f; cat $f; done",
        "sed '-e=;w out' p",
        "cat <<EOF\n$(touch x)\nEOF",
        "cat <<EOF > a.txt\ntext\nEOF",
        "cat <<EOF | tee a.txt\ntext\nEOF",
        "ls > $OUT",
        "cat $FILE",
        "cat < ../outside.txt",
        "cat link",
        "cd .. && ls",
        "diff <(cat ../outside.txt) a.txt",
        "PATH=. ls",
        "ls " + "$(" * 300 + "ls" + ")" * 300,
    ],
    ids=lambda line: line[:50],
)
def test_a_line_that_only_looks_harmless_asks(project, line):
    (project.parent / "outside.txt").touch()
    (project / "link").symlink_to(project.parent / "outside.txt")
    assert Court(project).bash(line) == "ask"


@pytest.mark.parametrize(
    "line",
    [
        "cat <<'EOF'\n$(rm -rf x)\nEOF",
        "ls # ; rm x",
        "for s in status log; do git $s; done",
        "for a in 1 2; do for b in 3 4; do cat $a/$b; done; done",
        "wc -l < <(ls)",
        "sh -c 'ls | wc -l' >/dev/null 2>&1",
    ],
)
def test_a_line_that_only_looks_harmful_runs(project, line):
    assert Court(project).bash(line) == "allow"


@pytest.mark.parametrize(
    "line",
    [
        "$cmd x",
        'eval "$x"',
        'sh -c "ls $x"',
        "env -C src rm $x",
        "ls 'open",
        "cat x | sh",
        "watch 'A=1 rm x'",
    ],
)
def test_what_could_hide_a_denied_command_asks_even_under_yolo(project, line):
    mode = {"permissionMode": "bypassPermissions"}
    assert Court(project, **mode).bash(line) == "allow"
    assert Court(project, **mode, permissions={"deny": ["Bash(rm *)"]}).bash(line) == "ask"


def test_git_needs_trust_where_the_repository_names_a_helper(project):
    with (project / ".git" / "config").open("a") as config:
        config.write('[filter "lfs"]\nclean = git-lfs clean\n')
    for mode in ("default", "plan"):
        assert Court(project, permissionMode=mode).bash("git status") == "ask"
        assert Court(project, permissionMode=mode, trust=True).bash("git status") == "allow"
    assert Court(project, permissionMode="plan", trust=True).bash("git -c a=b status") == "deny"


@pytest.mark.parametrize("start", ["echo \\ ", 'echo "a"\\ ', "echo a\\\t", "[ a ]", "\ufeff"])
def test_a_hash_within_a_word_hides_no_command(project, start):
    line = f"{start}#; rm -rf build"
    rules = {"deny": ["Bash(rm *)"]}

    assert analyse(line, project).risk is Risk.DESTRUCTIVE
    assert (
        Court(project, permissionMode="bypassPermissions", permissions=rules).bash(line) == "deny"
    )


def test_an_escaped_blank_stays_in_its_word(project):
    assert analyse("cat \\ a b\\\tc", project).parts[0].text == "cat  a b\tc"


@pytest.mark.parametrize("line", ["cat a\\ b # c#d\\ e", "echo a#b $# 'c\\ #' \"d\\ #\";# e"])
def test_plain_comments_and_escapes_raise_no_doubt(project, line):
    assert analyse(line, project).risk is Risk.SAFE


@pytest.mark.parametrize(
    ("start", "piece", "times"),
    [
        *(("", wrapper, 1000) for wrapper in ("env ", "! ", "do ", "find -exec ", "fd -x ")),
        ("", "ls|", 4000),
        ("cat ", "*/", 1500),
        ("cat ", "{a,b}", 1000),
        ("cat {a,b}{a,b}{a,b}{a,b}{a,b}{a,b}", "x", 20_000),
    ],
)
def test_a_line_beyond_the_limits_is_asked_about(project, start, piece, times):
    assert Court(project).bash(f"{start}{piece * times}ls") == "ask"


def test_a_deny_rule_may_apply_behind_too_many_wrappers(project):
    court = Court(project, permissionMode="bypassPermissions", permissions={"deny": ["Bash(rm *)"]})

    assert court.bash("env " * 20 + "rm a") == "ask"


def test_a_line_that_takes_too_long_is_unknown(project, monkeypatch):
    monkeypatch.setattr(syntax, "MAX_SECONDS", -1)

    assert analyse("ls " * 200, project).unknowns == ["it takes too long to judge"]


def test_a_glob_does_not_search_without_end(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).mkdir()
    assert analyse("cat */x", tmp_path).risk is Risk.SAFE

    monkeypatch.setattr(words, "_MAX_SEARCHED_FOLDERS", 2)
    assert analyse("cat */x", tmp_path).parts[0].has_unknown_words


def test_words_that_the_grammar_joins_wrongly_are_unknown(project):
    assert analyse("echo ]  ]", project).parts[0].has_unknown_words
    assert not analyse("echo a\\ b", project).parts[0].has_unknown_words
