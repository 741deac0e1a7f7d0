import os
import subprocess

import pytest

from ketch.config import editing, layers, trust
from ketch.config.paths import Paths
from ketch.config.settings import Settings
from ketch.errors import UsageError

SETTINGS = ".ketch/settings.json"


def load(folder):
    return layers.load(Paths.discover(folder, os.environ), os.environ, {})


def grant(folder):
    config = load(folder)
    trust.grant(config.paths, config.untrusted)


@pytest.mark.parametrize("file", [SETTINGS, ".ketch/settings.local.json"])
@pytest.mark.parametrize(
    "values",
    [
        {"permissionMode": "bypassPermissions"},
        {"permissions": {"allow": ["Bash"]}},
        {"permissionRules": [{"tool": "Bash", "behavior": "allow"}]},
        {"allowPaths": ["/"]},
        {"providers": {"mine": {"apiKey": "$HOME"}}},
        {"sandbox": "off"},
        {"checkpoints": False},
        {"model": "local/some/file"},
    ],
    ids=lambda values: next(iter(values)),
)
def test_what_widens_rights_waits_for_trust_with_a_notice(agent, file, values):
    agent.write(file, values)
    config = load(agent.project)
    (notice,) = config.warnings

    assert config.settings == Settings(auto_memory_extract=False)  # as in every test
    assert next(iter(values)) in notice
    grant(agent.project)
    assert load(agent.project).settings != Settings()


def test_what_only_tightens_applies_and_leaves_nothing_to_trust(agent):
    agent.write(SETTINGS, {"permissions": {"deny": ["Bash"]}, "denyPaths": ["a"], "maxTurns": 3})
    config = load(agent.project)

    assert (config.untrusted, config.warnings) == ([], [])
    assert (config.settings.permissions.deny, config.settings.max_turns) == (["Bash"], 3)


def test_trust_is_bound_to_the_parts_that_needed_it(agent):
    agent.write(SETTINGS, {"shellInit": "true"})
    grant(agent.project)
    agent.write(SETTINGS, '// A note\n{"denyPaths": [".env"], "shellInit": "true"}')
    assert load(agent.project).trusted

    agent.write(SETTINGS, {"shellInit": "false"})
    config = load(agent.project)
    assert (config.trusted, config.settings.shell_init) == (False, "")


def test_a_change_that_ketch_made_for_the_person_keeps_trust(agent):
    agent.write(SETTINGS, {"shellInit": "true"})
    grant(agent.project)
    editing.set_in_project(load(agent.project).paths, "settings.json", ("sandbox",), "off")

    config = load(agent.project)
    assert (config.trusted, config.settings.sandbox) == (True, "off")


def test_a_worktree_inherits_trust_and_a_folder_that_claims_to_be_one_does_not(agent, project):
    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", "../tree"], check=True)
    agent.write("../claim/.git", (project / "../tree/.git").read_text())
    grant(project)

    assert load(project / "../tree").trusted
    assert not load(project / "../claim").trusted


def test_a_damaged_record_says_what_to_do(agent):
    agent.write(agent.home / "trust.json", "{")
    with pytest.raises(UsageError, match=r"trust\.json is damaged.*Delete it"):
        load(agent.project)
