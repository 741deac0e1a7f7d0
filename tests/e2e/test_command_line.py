import json
import subprocess

import pytest
from support.driver import COMMAND
from support.model import HttpError, Reply, call

import ketch
from ketch.errors import UsageError
from ketch.frontends.cli import parser


def look():
    return call("Glob", pattern="*")


def options_of(*arguments):
    name, rest = parser.split_subcommand(list(arguments))
    assert name == "run"
    return parser.run_options(rest)


def in_shell(agent, line):
    command = ["bash", "-c", line, COMMAND]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=agent.project, timeout=100, **streams)


@pytest.mark.parametrize(
    ("arguments", "prompt"),
    [
        (["fix it"], "fix it"),
        (["fix", "--yolo", "it"], "fix it"),
        (["--print", "fix it"], "fix it"),
        (["run", "fix it"], "fix it"),
        (["--model", "opus", "run", "fix it"], "fix it"),
        (["-p", "run", "tests"], "run tests"),
        (["run", "run", "tests"], "run tests"),
        (["-r", "fix it"], "fix it"),
        (["--", "--yolo"], "--yolo"),
    ],
)
def test_the_ways_to_give_a_prompt(arguments, prompt):
    assert " ".join(options_of(*arguments).prompt) == prompt


def test_flags_take_their_other_spellings():
    options = options_of("--dangerously-skip-permissions", "--timeout=5m", "--budget=$2")
    assert options.permission_mode == "bypassPermissions"
    assert (options.timeout, options.budget) == (300, 2)


@pytest.mark.parametrize(
    "flag",
    ["--max-turns=0", "--max-turns=1.5", "--budget=nan", "--timeout=soon", "--permission-mode=x"],
)
def test_a_bad_value_names_its_flag(flag):
    with pytest.raises(UsageError, match=flag.partition("=")[0]):
        options_of(flag)


def test_version(agent):
    assert agent.run("--version").stdout == f"ketch {ketch.__version__}\n"


def test_stdout_holds_only_the_answer_and_piped_text_is_appended(agent, model):
    model.script(Reply("Looking.", [look()]), "Café.")
    done = agent.run("-p", "explain", stdin="a diff\n")

    assert (done.returncode, done.stdout) == (0, "Café.\n")
    assert "Looking.\n> Glob" in done.stderr
    assert model.last.user_text.endswith("explain\n\na diff")


def test_accents_survive_without_a_locale(agent, model, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    model.script("Städte 😀")
    assert agent.run("café").stdout == "Städte 😀\n"
    assert model.last.user_text.endswith("café")


def test_json_is_one_object_and_a_pipe_alone_is_a_prompt(agent, model):
    model.script(call("Bash", command="touch a"), "Could not.")
    done = agent.run("--output-format", "json", stdin="go")
    result = json.loads(done.stdout)

    assert done.returncode == 4
    assert (result["type"], result["result"], result["is_error"]) == ("result", "Could not.", True)
    assert (result["num_turns"], result["usage"]["output_tokens"]) == (2, 20)
    assert result["total_cost_usd"] > 0
    assert len(result["session_id"]) == 32
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["Bash"]


def test_stream_json_is_an_event_a_line_and_ends_with_the_result(agent, model):
    model.script(look(), "ok")
    done = agent.run("run", "go", "--output-format", "stream-json")
    kinds = [json.loads(line)["type"] for line in done.stdout.splitlines()]

    first_reply = ["reply_finished", "tool_started", "tool_finished"]
    second_reply = ["text_delta", "text_delta", "reply_finished"]
    assert kinds == ["turn_started", *first_reply, *second_reply, "result"]


def test_a_silent_pipe_is_left_alone_unless_a_dash_waits_for_it(agent, model):
    model.script("one", "two")
    with agent.start("wait", "-", stdin=subprocess.PIPE) as waiting:
        with agent.start("go", stdin=subprocess.PIPE) as impatient:
            assert "left alone" in impatient.stderr.readline()
            assert impatient.stdout.read() == "one\n"
        assert waiting.communicate("late") == ("two\n", "")
    assert model.last.user_text.endswith("wait\n\nlate")


def test_flags_reach_the_session_and_name_files_from_the_shell(agent, model, tmp_path):
    agent.write("../common/a.txt", "common")
    agent.write("../focus.md", "Be brief.")
    agent.write("../schema.json", '{"type": "array", /* saved by hand */}'.encode("utf-16"))
    agent.settings(maxTurns=1)
    calls = [call("Read", file_path="../common/a.txt"), call("Write", file_path="b", content="")]
    model.script(calls, "prose", "[1]")

    done = agent.run(
        *("go", "--cwd", "project", "--add-dir", "common", "--bare", "--model", "gpt-4.1"),
        *("--context", "focus.md", "--append-system-prompt", "Be kind."),
        *("--json-schema", "schema.json", "--permission-mode", "acceptEdits"),
        cwd=tmp_path,
    )

    assert (done.returncode, done.stdout) == (0, "[1]\n"), done.stderr
    assert model.last.body["model"] == "gpt-4.1"
    assert model.last.system.endswith("Be brief.\n\nBe kind.")
    assert model.last.results[0] == "common"
    assert (agent.project / "b").exists()


def test_resume_fork_and_new(agent, model):
    first = agent.turn("ok", prompt="first")[-1].session_id
    agent.turn("ok", prompt="second")

    def session_of(*flags):
        model.script("ok")
        return json.loads(agent.run("go", "--output-format=json", *flags).stdout)["session_id"]

    assert session_of("-r", first[:8]) == first
    assert session_of("-c", "--fork") != first
    assert model.last.user_text.endswith("first\ngo\ngo")
    assert session_of("-c", "--new") != first
    assert model.last.user_text.endswith("</note>\ngo")


@pytest.mark.parametrize(
    ("arguments", "step", "code", "cure"),
    [
        (["go"], HttpError(401), 1, "ANTHROPIC_API_KEY"),
        ([], None, 2, "There is no prompt"),
        (["go", "--nonsense"], None, 2, "--help"),
        (["go", "-c"], None, 2, "no session yet"),
        (["go", "--json-schema", "gone.json"], None, 2, "gone.json"),
        (["go", "--json-schema", '{"type": }'], None, 2, "--json-schema, line 1"),
        (["go", "--max-turns", "1"], look(), 3, "--max-turns"),
        (["go", "--budget", "0.00001"], look(), 3, "--budget"),
    ],
)
def test_a_failure_is_an_exit_code_and_one_line(agent, model, arguments, step, code, cure):
    model.script(step)
    done = agent.run(*arguments)
    (message,) = [line for line in done.stderr.splitlines() if not line.startswith("> ")]

    assert (done.returncode, done.stdout) == (code, "")
    assert cure in message


def test_verbose_logs_the_traceback(agent, model):
    model.script(HttpError(401))
    assert "Traceback" in agent.run("go", "--verbose").stderr


def test_without_a_provider_a_script_is_told_the_ways_on(agent, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    done = agent.run("go", "--output-format", "json")

    assert done.returncode == 2
    assert "ANTHROPIC_API_KEY" in done.stderr
    assert "--model local" in json.loads(done.stdout)["error"]


@pytest.mark.parametrize("output_format", ["text", "stream-json"])
def test_a_closed_pipe_ends_the_run_quietly(agent, model, output_format):
    model.script("An answer.")
    with agent.start("--output-format", output_format, stdin=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.write("go")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.parametrize(("redirection", "stdout"), [("2>&- <&-", "ok\n"), (">&-", "")])
def test_streams_that_the_shell_closed_do_no_harm(agent, model, redirection, stdout):
    model.script(look(), "ok")
    done = in_shell(agent, f'"$0" go {redirection}')
    assert (done.returncode, done.stdout) == (0, stdout)


def test_an_answer_that_cannot_be_written_is_a_failure_in_one_line(agent, model):
    model.script("ok")
    agent.write("read-only", "")
    done = in_shell(agent, '"$0" go 1<read-only')
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
