import re
import sys
import venv
from pathlib import Path

import pytest
from support.model import call


def bash(command, **options):
    return call("Bash", command=command, **options)


def run(agent, *commands, **options):
    return [result.text for result in agent.tools([bash(c) for c in commands], **options)]


def test_commands_mean_what_they_mean_in_bash(agent):
    cases = {
        "echo out; echo err >&2; exit 3": "out\nerr\n[Exit code 3]",
        "false": "[Exit code 1]",
        "echo $# $?": "0 0",
        "set -euo pipefail; false; echo no": "[Exit code 1]",
        "false; echo on": "on",
        "exec echo replaced": "replaced",
        "cat <<'END'\n$x `y` é\nEND": "$x `y` é",
        "echo a # comment": "a",
        "if !(false); then echo negated; fi": "negated",
        "trap 'echo cleaned $?' EXIT; (exit 2)": "cleaned 2\n[Exit code 2]",
        "set -x; true": "++ true",
        "true\nnot-a-program": "bash: line 2: not-a-program: command not found\n[Exit code 127]",
        f": {'x' * 300_000}; echo long": "long",
    }
    assert run(agent, *cases) == list(cases.values())


def test_a_syntax_error_or_a_signal_is_reported(agent):
    broken, killed, after = run(agent, "echo 'open", "kill -9 $$", "echo fine")
    assert "unexpected EOF" in broken
    assert "Killed by signal 9" in killed
    assert after == "fine"


def test_a_command_may_use_any_usual_descriptor(agent):
    opening = " ".join(f"{number}>>log" for number in [*range(3, 10), *range(11, 60), 200])
    assert run(agent, f"exec {opening}; export A=1", "echo $A")[1] == "1"
    assert (agent.project / "log").read_text() == ""


@pytest.mark.parametrize("fleet", ['{"apiKey": "$FLEET_LOGIN"}', '{"apiKey": "written out"}'])
def test_commands_get_no_variable_that_controls_ketch(agent, monkeypatch, fleet):
    holder = "FLEET_LOGIN" if "$" in fleet else "KETCH_FLEET"
    names = ["KETCH_API_TOKEN", "KETCH_WEB_PASSWORD", holder, "OTHER"]
    for name in names:
        monkeypatch.setenv(name, "value")
    monkeypatch.setenv("KETCH_FLEET", fleet)
    (listed,) = agent.tools(call("Bash", command="compgen -e"))
    assert set(names) & set(listed.text.split()) == {"OTHER"}


def test_there_is_no_input_terminal_pager_or_editor(agent, monkeypatch):
    monkeypatch.setenv("PAGER", "less")
    commands = ["cat", "[ -t 1 ] || (: </dev/tty) 2>&- || echo none", "echo $PAGER $GIT_EDITOR"]
    assert run(agent, *commands) == ["(no output)", "none", "cat false"]


def test_the_directory_and_exports_persist(agent):
    agent.write("sub dir/a.txt", "inside")
    *_, shown, read = agent.tools(
        bash("cd 'sub dir'; export A=$'x\\ny=' GONE=1; B=2; f() { echo fn; }; exit 1"),
        bash("unset GONE; trap : EXIT; set -a; status=kept"),
        bash("cd /", workdir=".."),
        bash('echo "${PWD##*/}|$A|$B|$GONE|$status|$(f)|$(env | grep -c __ketch)"'),
        call("Read", file_path="a.txt"),
    )
    assert shown.text == "sub dir|x\ny=|||kept|fn|0"
    assert read.text == "inside"
    assert run(agent, "cat a.txt", resume=True) == ["inside"]


def test_a_venv_is_activated_and_deactivated(agent):
    venv.create(agent.project / "env", symlinks=True)
    before, _, prefix, _, after = run(
        agent,
        "echo $PATH",
        ". env/bin/activate",
        "python -c 'import sys; print(sys.prefix)'",
        "deactivate",
        "echo $PATH",
    )
    assert prefix == str(agent.project / "env") != sys.prefix
    assert after == before


def test_shell_init_runs_first_and_once(agent):
    agent.settings(shellInit="echo ran >> log; echo noise; export A=1; module() { export M=$2; }")
    assert run(agent, "module load gcc", "echo $A $M; cat log") == ["(no output)", "1 gcc\nran"]


def test_a_failed_shell_init_is_reported_once(agent):
    agent.settings(shellInit="export A=1; echo broken; false")
    first, second = run(agent, "touch ran", "echo $A")
    assert "shellInit" in first and "broken" in first
    assert not (agent.project / "ran").exists()
    assert second == "1"


def test_a_vanished_directory_fails_once(agent):
    _, _, failed, after = run(agent, "mkdir d; cd d", "rmdir ../d", "touch ran", "pwd; ls")
    assert "no longer exists" in failed
    assert after == str(agent.project)


def test_a_missing_workdir_is_refused(agent):
    [result] = agent.tools(bash("true", workdir="nowhere"))
    assert result.is_error and "not a folder" in result.text


def test_output_is_decoded_leniently_and_binary_is_withheld(agent):
    text, binary = run(agent, r"printf 'caf\351 \0ok'", "head -c 5000 /dev/zero")
    assert text == "caf\ufffd \ufffdok"
    assert binary.startswith("[Binary output")
    assert Path(re.search(r" in (\S+)\]", binary)[1]).read_bytes() == bytes(5000)


def test_long_output_is_excerpted_and_can_be_read_without_asking(agent):
    [text] = run(agent, "seq 20000; echo 'error: lost'; seq 30000; exit 1")
    assert text.startswith("1\n2\n") and text.endswith("[Exit code 1]")
    assert "20001: error: lost" in text and "\n30000\n" in text
    assert len(text) < 4500
    step = call("Read", file_path=re.search(r" in (\S+)\]", text)[1], offset=50_001)
    [page] = agent.tools(step, resume=True, permission_mode="default")
    assert page.text == "50001\t30000"


def test_the_spill_file_is_capped_and_the_true_end_is_shown(agent):
    agent.settings(maxSpillBytes=50_000)
    [text] = run(agent, "yes | head -c 20000000; echo the end")
    assert "the end\n[Output is 20 MB" in text and "the first 50 KB" in text
    assert Path(re.search(r" in (\S+)\]", text)[1]).stat().st_size == 50_000
