import json
import os

import pytest

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.guides import agents
from ketch.features.guides.reading import Reader
from ketch.features.teams import templates
from ketch.features.teams.templates import Advisor, Member

BUILT_IN = {"backend-team", "frontend-team", "fullstack-team", "go-fullstack-team"}
BUILT_IN |= {"efficient-team"}
QA = {"name": "qa", "subagent_type": "qa"}


@pytest.fixture
def paths(project):
    return Paths.discover(project, os.environ)


def configured(paths, **options):
    return layers.load(paths, {}, {}, **options)


def put(folder, content, name="mine"):
    path = folder / "team-templates" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_every_built_in_member_and_advisor_is_a_built_in_agent(paths):
    config = configured(paths)
    found = templates.find(config)
    members = [member for each in found.usable.values() for member in each.members]
    types = {member.subagent_type for member in members}
    types |= {member.advisor.subagent_type for member in members if member.advisor}

    assert (set(found.usable), found.broken) == (BUILT_IN, {})
    assert types <= agents.find(Reader(config, Workspace(config, {}))).usable.keys()


def test_the_efficient_team_is_small_models_and_its_developers_are_advised(paths):
    members = templates.named(configured(paths), "Efficient-Team").members
    assert {member.model for member in members} == {"haiku"}
    assert [member.name for member in members if not member.advisor] == ["qa", "investigator"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_read_as_editors_save_it(paths, encoding):
    text = """{ // ours
      "name": "ignored", "$schema": "x", "description": "Café\\nteam",
      "members": [
        {"name": "Mid", "subagent_type": "backend-mid", "model": "claude-sonnet-4-6",
         "advisor": {"model": "opus", "max_uses": 4},},
        {"name": "qa", "subagent_type": "qa", "model": "", "advisor": {"max_uses": 0}},
      ],
    }"""
    path = put(paths.project / ".claudio", text.replace("\n", "\r\n").encode(encoding), "Mine")

    assert templates.named(configured(paths), "MINE") == templates.Template(
        "mine",
        "Café team",
        [
            Member("mid", "backend-mid", "claude-sonnet-4-6", Advisor("opus", "advisor-sr", 4)),
            Member("qa", "qa", None, Advisor()),
        ],
        path,
        "project",
    )


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ('{"name": "a" "subagent_type": "qa"}', "expected ',' or '}'"),
        ('"qa"', "Each member is an object"),
        ('{"name": "QA", "subagent_type": "qa"}', "Two members are named qa"),
        ('{"name": "a b", "subagent_type": "qa"}', "cannot name a member"),
        ('{"name": "Team-Lead", "subagent_type": "qa"}', "is reserved"),
        ('{"name": 7, "subagent_type": "qa"}', "name is text"),
        ('{"name": "a"}', "needs a subagent_type"),
        ('{"name": "a", "subagentType": "qa"}', "Did you mean subagent_type?"),
        ('{"name": "a", "subagent_type": "qa", "advisor": true}', "Each advisor is an object"),
        ('{"name": "a", "subagent_type": "qa", "advisor": {"maxUses": 1}}', "mean max_uses?"),
        ('{"name": "a", "subagent_type": "qa", "advisor": {"max_uses": -1}}', "a whole number"),
        ('{"name": "a", "subagent_type": "qa", "advisor": {"max_uses": true}}', "a whole number"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(paths, member, cause):
    path = put(paths.home, f'{{"members": [\n{json.dumps(QA)},\n{member}\n]}}')
    with pytest.raises(UsageError) as raised:
        templates.named(configured(paths), "mine")
    assert str(raised.value).startswith(f"{path}, line 3: ")
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("[]", "Expected an object"),
        ({}, "needs a list of members"),
        ({"members": []}, "needs a list of members"),
        ({"members": QA}, "needs a list of members"),
        ({"members": [QA | {"name": f"qa{n}"} for n in range(65)]}, "the most is 64"),
    ],
)
def test_a_broken_one_hides_the_built_in_one_of_its_name(paths, content, cause):
    put(paths.home, content, "backend-team")
    found = templates.find(configured(paths))
    assert cause in found.broken["backend-team"]
    assert set(found.usable) == BUILT_IN - {"backend-team"}


def test_the_projects_wins_even_over_a_broken_one(paths):
    put(paths.home, "{")
    put(paths.project_config, {"members": [QA]})
    found = templates.find(configured(paths))
    assert (found.usable["mine"].scope, found.broken) == ("project", {})


def test_files_that_cannot_be_templates_are_named_or_passed_by(paths):
    folder = put(paths.home, {"members": [QA]}, "my team").parent
    put(paths.home, b"\0\5", "._mine")
    (folder / "gone.json").symlink_to("nowhere")
    (folder / "folder.json").mkdir()
    (folder / "README.md").touch()
    assert set(templates.find(configured(paths)).broken) == {"my team", "gone", "folder"}


def test_an_unknown_name_lists_the_others(paths):
    with pytest.raises(UsageError, match=r"Did you mean backend-team\? There are: .*efficient"):
        templates.named(configured(paths), "backend")


def test_only_a_trusted_project_may_name_a_local_model_or_link_out(paths):
    member = QA | {"model": "local/a", "advisor": {"model": "local/b"}}
    folder = put(paths.project_config, {"members": [member]}).parent
    (folder / "link.json").symlink_to(put(paths.home, {"members": [QA]}, "outside"))

    wary, trusting = (templates.find(configured(paths, trust=each)) for each in (False, True))

    assert wary.usable["mine"].members == [Member("qa", "qa", None, Advisor())]
    assert "leads out of a project" in wary.broken["link"]
    assert trusting.usable["mine"].members == [Member("qa", "qa", "local/a", Advisor("local/b"))]
    assert "link" in trusting.usable


@pytest.mark.parametrize("name", ["", "-a", "a/b", "..", "é", "a\n", "x" * 41, "USER", "ketch"])
def test_some_names_are_refused(name):
    with pytest.raises(UsageError, match="team"):
        templates.require_name(name, "team")


def test_what_is_saved_loads_again(paths):
    members = [Member("qa", "qa"), Member("mid", "backend-mid", "haiku", Advisor(max_uses=2))]
    path = templates.save(paths, "Mine", "Ours.", members)
    loaded = templates.named(configured(paths), "mine")

    assert path == loaded.path == templates.path_for(paths, "MINE")
    assert (loaded.description, loaded.members) == ("Ours.", members)
    assert "null" not in path.read_text()

    with pytest.raises(UsageError, match="Not saved"):
        templates.save(paths, "mine", "", [])
    assert templates.named(configured(paths), "mine") == loaded
