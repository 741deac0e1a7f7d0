import json
import stat

import pytest
from support.lines import in_terminal, without_provider
from support.model import KEY, HttpError, call
from support.slash import play

from ketch.config.paths import Paths
from ketch.engine import key_command
from ketch.errors import UsageError
from ketch.llm import credentials
from ketch.llm.credentials import Account

OTHER = "other-key-9876543210"


@pytest.fixture
def keyless(agent, model, monkeypatch):
    """Anthropic's address is the scripted server's, and nothing else is set."""
    without_provider(monkeypatch)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    model.documents["/v1/models"] = {"data": [{"id": "claude-opus-5-5"}, {"id": "claude-new"}]}
    return agent


def store(agent, name, key, provider="anthropic"):
    paths = Paths.discover(agent.project, {"KETCH_HOME": str(agent.home)})
    credentials.save(paths, provider, name, Account(key))


def test_a_piped_key_is_checked_kept_privately_used_and_forgotten(keyless, model):
    file = keyless.home / "credentials.json"
    wrong = keyless.run("auth", "login", "anthropic", stdin=OTHER)
    assert (wrong.returncode, file.exists()) == (2, False)
    assert "anthropic refused that key" in wrong.stderr

    assert keyless.run("auth", "login", "anthropic", stdin=f"\ufeff{KEY}\r\n").returncode == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert keyless.turn("ok")[-1].result == "ok"

    assert keyless.run("auth", "logout", "anthropic").returncode == 0
    assert KEY not in file.read_text()


def test_a_login_in_a_terminal_hides_the_key_and_picks_from_the_live_list(keyless, model):
    with in_terminal(keyless, "auth", "login") as terminal:
        terminal.answer("(enter to leave): ", "anthropic\n")
        terminal.answer("Key for anthropic: ", f"{OTHER}\n")
        seen = terminal.answer("Key for anthropic: ", f"{KEY}\n")
        seen += terminal.answer("(enter to leave): ", "2\n")
        assert terminal.process.wait() == 0
    assert "refused that key" in seen and "price unknown" in seen
    assert KEY not in seen and OTHER not in seen
    keyless.turn("ok")
    assert model.last.body["model"] == "claude-new"


def test_accounts_are_chosen_by_name_by_setting_or_by_being_active(keyless, model):
    store(keyless, "work", KEY)
    store(keyless, "home", OTHER)

    assert "the stored account home" in keyless.turn()[-1].error
    assert keyless.turn("1", model="anthropic@work/opus")[-1].result == "1"
    assert keyless.turn("2", resume=True)[-1].result == "2"
    assert (
        keyless.turn("3", settings={"providers": {"anthropic": {"account": "work"}}})[-1].result
        == "3"
    )
    assert "account work" in keyless.run("auth", "use", "anthropic", "work").stdout
    assert keyless.turn("4")[-1].result == "4"


def test_when_the_active_account_was_deleted_by_hand_the_one_left_is_used(keyless):
    logins = {"accounts": {"work": {"key": KEY}}, "active": "home"}
    store(keyless, "home", OTHER)
    (keyless.home / "credentials.json").write_text(json.dumps({"providers": {"anthropic": logins}}))
    assert keyless.turn("1")[-1].result == "1"


def test_status_says_which_key_wins_and_checks_each(agent, model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    model.documents["/v1/models"] = {"data": []}
    store(agent, "old", OTHER)
    (agent.home / "credentials.json").chmod(0o644)

    done = agent.run("auth", "status", "--check", "--json")

    usual, old = json.loads(done.stdout)
    assert (usual["source"], usual["is_in_use"], usual["problem"]) == (
        "ANTHROPIC_API_KEY",
        True,
        None,
    )
    assert (old["account"], old["is_in_use"], done.returncode) == ("old", False, 1)
    assert "HTTP 401" in old["problem"] and "chmod 600" in done.stderr
    assert KEY not in done.stdout and OTHER not in done.stdout


def test_an_azure_key_is_kept_with_its_address(keyless, model, monkeypatch):
    model.documents["/openai/v1/models"] = {"data": []}
    assert "needs AZURE_OPENAI_ENDPOINT" in keyless.run("auth", "login", "azure", stdin=KEY).stderr

    keyless.run("auth", "login", "azure", "--api-base", model.url, stdin=KEY)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{model.url}/another")

    assert keyless.turn("ok", model="azure/mine")[-1].result == "ok"
    assert (model.last.path, model.last.headers["api-key"]) == ("/openai/v1/chat/completions", KEY)


@pytest.mark.parametrize(
    "text", ["{", json.dumps({"providers": {"a": {"accounts": {"b": KEY}}}}), '{"version": 2}']
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(keyless, text):
    file = keyless.write(keyless.home / "credentials.json", text)
    with pytest.raises(UsageError, match=r"credentials\.json") as raised:
        store(keyless, "default", OTHER)
    assert KEY not in str(raised.value)
    assert file.read_text() == text


def test_a_key_command_runs_once_and_again_when_its_key_expires(keyless, model):
    runs = keyless.project / "runs"
    keyless.settings(
        providers={"anthropic": {"apiKeyCommand": f"echo >> {runs}; printf '{KEY}\\nuser: me'"}}
    )
    model.script("1", "2", HttpError(401, "expired"), "3", HttpError(401), HttpError(401))

    *_, third, refused = play(keyless, "a", "b", "c", "d")

    assert third.result == "3"
    assert "Check the key in providers.anthropic.apiKeyCommand" in refused.error
    assert runs.read_text() == "\n" * 3


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (f"echo {KEY}; echo {KEY} >&2; exit 3", "ended with exit code 3"),
        ("true", "printed no key"),
        ("yes", "printed over 16 KB"),
        ("tail -f /dev/null", "did not finish"),
    ],
)
def test_a_key_command_that_fails_says_how_and_quotes_nothing(
    keyless, model, monkeypatch, command, problem
):
    monkeypatch.setattr(key_command, "TIMEOUT_SECONDS", 0.1 if "finish" in problem else 30)
    keyless.settings(providers={"anthropic": {"apiKeyCommand": command}})
    error = keyless.turn()[-1].error
    assert f"apiKeyCommand {problem}" in error and KEY not in error
    assert model.requests == []


def test_an_untrusted_project_cannot_run_a_key_command_or_reroute_side_work(agent, model):
    providers = {"anthropic": {"apiKeyCommand": "touch ran"}}
    agent.write(
        ".ketch/settings.json", {"providers": providers, "modelAliases": {"sonnet": "gpt-4.1"}}
    )
    assert agent.turn("ok")[-1].result == "ok"
    assert model.last.body["model"] == "claude-sonnet-5-5"
    assert not (agent.project / "ran").exists()


def test_no_key_shows_in_a_log_an_error_an_export_or_the_settings(keyless, model):
    store(keyless, "spare", OTHER, "groq")
    keyless.settings(providers={"anthropic": {"apiKeyCommand": f"echo {KEY}"}})
    keyless.write("leak.txt", f"{KEY} {OTHER}")
    quoting = HttpError(400, f"{'x' * 390} {KEY}")
    model.script(call("Bash", command="cat leak.txt"), HttpError(500, f"for {KEY}"), quoting)

    runs = [keyless.run("--yolo", "--verbose", "--output-format", "stream-json", "go")]
    runs += [keyless.run(*line.split()) for line in ("session export", "config show", "doctor")]

    shown = "".join(done.stdout + done.stderr for done in runs) + model.last.results[0]
    assert "for [key]" in shown and "[secret:" in runs[1].stdout
    assert KEY[:8] not in shown and OTHER not in shown
