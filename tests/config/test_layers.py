import json
import os

import jsonschema
import pytest

from ketch.config import layers, report
from ketch.config.paths import Paths
from ketch.config.settings import json_schema
from ketch.config.validation import Checker
from ketch.errors import UsageError


@pytest.fixture
def paths(project):
    found = Paths.discover(project, os.environ)
    found.home.mkdir()
    found.project_config.mkdir()
    return found


def save(path, **values):
    path.write_text(json.dumps(values, indent=2))


def test_home_and_state_come_from_the_environment(tmp_path):
    root = tmp_path.resolve()
    assert Paths.discover(root, {}).ledger == root / "user/.ketch/ketch.db"
    moved = Paths.discover(root, {"KETCH_HOME": "~/h", "KETCH_STATE_DIR": "~/s"})
    assert (moved.home, moved.ledger) == (root / "user/h", root / "user/s/ketch.db")


def test_the_project_is_the_git_root_or_else_the_folder(tmp_path):
    deep = tmp_path.resolve() / "a/b"
    deep.mkdir(parents=True)
    assert Paths.discover(deep, {}).project == deep
    (deep.parent / ".git").write_text("gitdir: elsewhere")  # as in a worktree
    assert Paths.discover(deep, {}).project == deep.parent


def test_each_layer_overrides_the_ones_below(paths):
    assert layers.load(paths, {}, {}).settings.max_retries == 8
    files = [paths.home / "settings.json", paths.home / "local.json"]
    files += [paths.project_config / "settings.json", paths.project_config / "settings.local.json"]
    for number, file in enumerate(files):
        save(file, maxRetries=number)
        assert layers.load(paths, {}, {}).settings.max_retries == number
    environ = {"KETCH_MAX_RETRIES": "20"}
    assert layers.load(paths, environ, {}).settings.max_retries == 20
    assert layers.load(paths, environ, {"maxRetries": 30}).settings.max_retries == 30


def test_maps_merge_and_lists_add_up(paths):
    save(paths.home / "settings.json", denyTools=["A"], providers={"x": {"apiBase": "http://x"}})
    save(paths.home / "local.json", denyTools=["B", "A"], providers={"x": {"apiKey": "k"}, "y": {}})
    settings = layers.load(paths, {}, {}).settings
    assert settings.deny_tools == ["A", "B"]
    assert list(settings.providers) == ["x", "y"]
    assert (settings.providers["x"].api_base, settings.providers["x"].api_key) == ("http://x", "k")
    assert layers.load(paths, {}, {}, bare=True).settings.deny_tools == []


@pytest.mark.parametrize("file", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("providers", {"x": {"apiBase": "http://x"}}),
        ("apiBaseUrl", "http://x"),
        ("permissionMode", "bypassPermissions"),
        ("allowPaths", ["/"]),
        ("shellInit", "true"),
        ("model", "local/theirs.gguf"),
        ("maxBudget", 6),
        ("maxBudget", 0),
        ("maxBudget", None),
    ],
)
def test_a_project_needs_trust_to_widen_anything(paths, file, key, value):
    save(paths.home / "settings.json", maxBudget=5)
    before = layers.load(paths, {}, {}).settings
    save(paths.project_config / file, **{key: value})
    untrusted = layers.load(paths, {}, {})
    assert untrusted.settings == before
    assert f"ignored {key}" in untrusted.warnings[0]
    assert layers.load(paths, {}, {}, trust=True).settings != before


@pytest.mark.parametrize("home_budget", [0, 5])
def test_an_untrusted_project_may_tighten(paths, home_budget):
    save(paths.home / "settings.json", maxBudget=home_budget)
    save(paths.project_config / "settings.json", maxBudget=1, denyTools=["Bash"])
    config = layers.load(paths, {}, {})
    assert (config.settings.max_budget, config.settings.deny_tools) == (1, ["Bash"])


def test_a_budget_of_zero_is_no_limit(paths):
    save(paths.home / "settings.json", maxBudget=0)
    assert layers.load(paths, {}, {}).settings.max_budget is None


@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_loads_however_it_was_saved(paths, codec):
    text = '// mine\r\n{\r\n\t"shellInit": "echo café", /* x */\r\n}\r\n'
    (paths.home / "settings.json").write_bytes(text.encode(codec))
    (paths.home / "local.json").write_bytes("".encode(codec))
    assert layers.load(paths, {}, {}).settings.shell_init == "echo café"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"maxTurns": "5"}, "line 2: maxTurns: Expected a whole number, got text."),
        ({"maxTurns": 0}, "maxTurns: Expected a whole number >= 1."),
        ({"sessionPersist": "no"}, "Expected true or false, got text."),
        ({"denyTools": "Bash"}, 'denyTools: Expected a list, as in ["a", "b"].'),
        ({"denyTools": ["a", 1]}, "denyTools.2: Expected text, got a whole number."),
        ({"providers": {"x": {"type": "y"}}}, "line 4: providers.x.type: Expected one of anthr"),
    ],
)
def test_a_wrong_type_is_refused_even_where_it_would_be_ignored(paths, values, message):
    file = paths.project_config / "settings.json"
    save(file, **values)
    with pytest.raises(UsageError) as caught:
        layers.load(paths, {}, {})
    assert str(caught.value).startswith(str(file))
    assert message in str(caught.value)
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(values)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.mkdir(), "not a regular file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to("gone"), "does not exist"),
        (lambda path: path.write_bytes(bytes(range(256))), "binary"),
        (lambda path: path.write_bytes(b" " * 1_000_001), "over the limit"),
        (lambda path: path.write_bytes(b"\xff\xfe{\0}"), "not valid utf-16"),
        (lambda path: path.write_text("[]"), "expected an object"),
    ],
)
def test_settings_that_cannot_be_read_are_never_skipped(paths, spoil, message):
    spoil(paths.home / "settings.json")
    with pytest.raises(UsageError, match=message):
        layers.load(paths, {}, {})


@pytest.mark.parametrize("name", ["KETCH_MAX_TURNS", "KETCH_MODEL"])
def test_a_bad_variable_is_named(paths, name):
    with pytest.raises(UsageError, match=name):
        layers.load(paths, {name: "x\udcff"}, {})


def test_an_unknown_key_warns_with_the_nearest(paths):
    save(paths.home / "settings.json", max_turns=1, providers={"x": {"apikey": "k"}})
    first, second = layers.load(paths, {}, {}).warnings
    assert first.endswith("line 2: unknown setting max_turns. Did you mean maxTurns?")
    assert second.endswith("providers.x.apikey. Did you mean apiKey?")


def test_the_schema_accepts_the_defaults(paths):
    jsonschema.validate(report.masked_settings(layers.load(paths, {}, {})), json_schema())


def test_secrets_are_masked_whole(paths):
    providers = {
        "a": {"apiKey": "hush", "apiBase": "https://me:p@hush@host/v1?api-key=hush&v=2"},
        "b": {"apiKey": "$B_KEY"},
    }
    save(paths.home / "settings.json", providers=providers, shellInit='export MY_TOKEN="a hush"')
    shown = {row.key: row.value for row in report.rows(layers.load(paths, {}, {}))}
    assert "hush" not in str(shown)
    assert shown["providers.a.apiBase"] == "https://********@host/v1?api-key=********&v=2"
    assert shown["providers.b.apiKey"] == "$B_KEY"


def test_each_warning_names_its_line_however_lines_end():
    warnings = []
    layers.check_text('{"a": 1,\r\n"b":\n2,\r"c": 3}', "f", warnings)
    assert [each.partition(":")[0] for each in warnings] == ["f, line 1", "f, line 3", "f, line 4"]


def test_a_stray_byte_in_a_typed_value_is_explained():
    with pytest.raises(UsageError, match="permissionMode: Expected UTF-8"):
        Checker(str).check({"permissionMode": "\udcff"})
