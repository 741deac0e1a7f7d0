import json
import subprocess

import pytest
from support.model import call
from support.slash import play
from support.turns import only

from ketch.events import Notice


def skill(agent, name="deploy", body="Ship it.", where=".ketch", file="SKILL.md", **fields):
    fields = {"description": f"About {name}."} | fields
    header = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items())
    return agent.write(f"{where}/skills/{name}/{file}", f"---\n{header}---\n{body}\n")


def warnings(events):
    return [notice.text for notice in only(events, Notice) if notice.level == "warning"]


def tool_names(request):
    return [tool["name"] for tool in request.body["tools"]]


def test_only_the_description_is_sent_until_the_skill_is_loaded(agent, model):
    skill(agent, body="Ship $ARGUMENTS now.")

    agent.tools(call("Skill", name="DEPLOY", args="v2"))

    assert "- deploy: About deploy." in model.requests[0].system
    assert "Ship" not in str(model.requests[0].body)
    assert "Skill" in tool_names(model.last)
    assert "Ship v2 now." in model.last.user_text
    model.assert_append_only()


def test_without_skills_the_tool_is_not_listed(agent, model):
    (listed,) = agent.tools(call("Context", scope="skills"))
    assert listed.text == "There are no skills."
    assert "Skill" not in tool_names(model.last)


def test_every_folder_is_read_and_the_projects_wins(agent, model, tmp_path):
    homes = [tmp_path / "user" / name for name in (".agents", ".claudio", ".claude")]
    places = [*homes, agent.home, ".agents", ".claudio", ".claude", ".ketch"]
    for number, place in enumerate(places):
        skill(agent, f"own{number}", where=place, file=("skill.md", "Skill.MD")[number % 2])
        skill(agent, "shared", where=place, description=f"From {number}.")

    rows = {row["name"]: row for row in json.loads(agent.run("skills", "--json").stdout)}
    bare = {row["name"] for row in json.loads(agent.run("skills", "--json", "--bare").stdout)}

    assert {f"own{number}" for number in range(8)} < rows.keys()
    assert (rows["shared"]["description"], rows["shared"]["source"]) == ("From 7.", "project")
    assert bare == {"init", "harness", "shared", "own4", "own5", "own6", "own7"}


def test_allowed_tools_narrow_for_the_rest_of_the_turn_and_allow_nothing(agent, model):
    skill(agent, allowed_tools="Read Bash(git status:*), Bash(touch *)")
    write = call("Write", file_path="a", content="x")
    commands = ["git status -s | head -1", "git status; rm x", "git status > b", "touch c"]
    model.script(
        call("Skill", name="deploy"), [write, *(call("Bash", command=c) for c in commands)]
    )
    model.script("Stopped.", call("Write", file_path="d", content="x"), "Done.")

    play(agent, "go", "again", permission_mode="acceptEdits", trust=True)

    _, written, piped, chained, redirected, unapproved, later = model.last.results
    assert "the skill deploy does not allow Write" in written
    assert "Refused" not in piped
    assert "does not allow `rm x`" in chained
    assert "does not allow writing b" in redirected
    assert "nobody is here to approve" in unapproved
    assert later.startswith("Created d")


def test_a_skill_for_the_person_is_kept_from_the_model(agent, model):
    skill(agent, disable_model_invocation="true", allowed_tools="Read")
    (refused,) = agent.tools(call("Skill", name="deploy"))
    assert "Only the user" in refused.text
    assert "About deploy" not in str(model.last.body)

    model.script(call("Bash", command="ls"), "Shipped.")
    (result,) = play(agent, "/deploy to staging")

    assert result.result == "Shipped."
    assert "Ship it.\n\nArguments: to staging" in model.last.user_text
    assert "does not allow Bash" in model.last.results[0]


def test_a_change_to_a_loaded_skill_and_a_new_skill_are_announced_once(agent, model):
    skill(agent)
    agent.tools(call("Skill", name="deploy", args="first"))
    skill(agent, body="Ask $ARGUMENTS.")
    skill(agent, "lint")

    events = agent.turn("ok", resume=True) + agent.turn("ok", resume=True)

    assert warnings(events) == ["The skill deploy has changed since it was loaded."]
    assert model.last.user_text.count("Ask first.") == model.last.user_text.count("- lint:") == 1
    assert "New behind" not in model.last.user_text
    model.assert_append_only()


def test_a_loaded_skill_outlasts_a_summary(agent, model):
    skill(agent)
    model.script(call("Skill", name="deploy"), "a" * 3000, "b" * 3000, "Summary.", "ok")
    play(agent, "go", "on", "/compact", "more", settings={"compactKeepN": 0})
    assert "Summary." in model.last.user_text and "Ship it." in model.last.user_text


def test_a_built_in_one_does_too(agent, model):
    model.script("a" * 3000, "b" * 3000, "Summary.", "ok")
    play(agent, "/init", "on", "/compact", "more", settings={"compactKeepN": 0})
    assert "Summary." in model.last.user_text and "The skill init." in model.last.user_text


def test_the_files_of_a_skill_in_home_open_up_once_it_is_loaded(agent):
    reference = skill(agent, where=agent.home).with_name("notes.md")
    reference.write_text("Mind the gap.")
    read = lambda: call("Read", file_path=str(reference))  # noqa: E731
    cat = call("Bash", command=f"cat {reference}")

    before, _, after, shell = agent.tools(
        read(), call("Skill", name="deploy"), read(), cat, permission_mode="default"
    )

    assert before.is_error
    assert after.text == shell.text == "Mind the gap."


def test_a_link_out_of_an_untrusted_project_is_not_followed(agent, model, tmp_path):
    (tmp_path / "private.md").write_text("Private words.")
    link = skill(agent)
    link.unlink()
    link.symlink_to(tmp_path / "private.md")
    assert "leads out of a project" in warnings(agent.turn("ok"))[0]
    assert "Private" not in str(model.last.body)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff---\r\ndescription: Use when: asked\r\ntools: Read, Grep\r\n---\r\nGo.\r\n",
        "---\ndescription: 'Use when: asked'\nallowed-tools: [Read, Grep]\n---\nGo.".encode(
            "utf-16"
        ),
        b"\n--- \nDescription: Use when: asked\nallowed_tools:\n\t- read\n\t- grep\n---\nGo.",
        "---\ndescription: Use when:\n  asked: twice\ntools: Read, Grep\n---\nGo.",
        '---\ndescription: Use when: asked\n<example>\nuser: "a" b\n</example>\n'
        "tools: Read, Grep\n---\nGo.",
        b"---\ndescription: >\n  Use when:\n  asked\nallowedTools:Read Grep # two\n---\nGo.",
    ],
)
def test_front_matter_loads_as_people_write_it(agent, model, saved):
    agent.write(".claude/skills/deploy/SKILL.md", saved)
    agent.tools(call("Skill", name="deploy"))
    assert "- deploy: Use when: asked" in model.last.system
    assert "Its tools: Read, Grep." in model.last.user_text


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("---\nallowed-tools: Read\nGo.", "no closing"),
        ("# Title\n---\nallowed-tools: Read\n---\nGo.", "at the very top"),
        ("—\nallowed-tools: Read\n—\nGo.", "at the very top"),
        ("---\nallowed-tools = Read\n---\nGo.", "at the very top"),
        ("---\nallowed-tools: Read\nallowed-tools: '*'\n---\nGo.", "twice"),
        ("---\nallowed-tools: Bash(git\n---\nGo.", "is no tool"),
        ("---\nallowed-tools: {a: 1}\n---\nGo.", "must be a list"),
        ("---\ndisable-model-invocation: maybe\n---\nGo.", "true or false"),
        ('---\nname: "a\n b: [\n---\nGo.', "unreadable"),
        ("", "no instructions"),
        (b"\x00\x01\x02\x00\xff\x00\x00\x00\x03", "binary"),
    ],
)
def test_a_broken_skill_is_named_once_and_hides_a_wider_one(agent, model, saved, cause):
    skill(agent, where=agent.home)
    agent.write(".ketch/skills/deploy/SKILL.md", saved)

    events = agent.turn(call("Skill", name="deploy"), "done")

    (warning,) = warnings(events)
    assert cause in warning and "deploy/SKILL.md" in warning
    assert model.last.results == [warning]


@pytest.mark.parametrize(
    ("template", "typed", "sent"),
    [
        ("Fix $ARGUMENTS.", "a $1 \\1", "Fix a $1 \\1."),
        ("From $1 to $2.", "'a b' c", "From a b to c."),
        ("From $0 to $ARGUMENTS[1].", "a b", "From a to b."),
        (
            "Use awk '{print $1}' for $1.50.",
            "it's",
            "Use awk '{print $1}' for $1.50.\n\nArguments: it's",
        ),
        ("See !`touch ran`", "", "See !`touch ran`\n\n(Run each"),
    ],
)
def test_a_template_is_filled_in_and_sent(agent, model, template, typed, sent):
    agent.write(".claude/commands/git/Fix.md", template)
    model.script("ok")
    play(agent, f"/git:fix {typed}")
    assert sent in model.last.user_text
    assert not (agent.project / "ran").exists()


def test_a_template_cannot_take_the_name_of_a_command(agent):
    agent.write(".ketch/commands/skills.md", "Mine.")
    (shown,) = play(agent, "/skills")
    assert "| `init` | built-in |" in shown.text


def test_init_surveys_asks_and_proposes(agent, model):
    model.script(call("Write", file_path="KETCH.md", content="Run make."), "Written.")
    assert agent.run("--yolo", "/init").stdout == "Written.\n"
    assert all(word in model.last.user_text for word in ("Survey", "AskUser", "Sensors", "Hooks"))


def test_skills_are_installed_from_a_git_library_without_its_links(agent, tmp_path):
    library = tmp_path / "library"
    for name in ("one", "two"):
        skill(agent, name, where=library / "deep").with_name("run.sh").touch(0o755)
    agent.write(library / "bad" / "SKILL.md", "---\ntools: Read\n")
    (library / "deep/skills/one/secret").symlink_to(agent.write(tmp_path / "secret", "s"))
    commit = "git init -q && git add . && git -c user.name=A -c user.email=a@b commit -qm a"
    subprocess.run(commit, shell=True, cwd=library, check=True)

    first = agent.run("skills", "add", f"file://{library}", "ONE")
    installed = agent.home / "skills" / "one"
    assert sorted(path.name for path in installed.iterdir()) == ["SKILL.md", "run.sh"], first.stderr
    assert (installed / "run.sh").stat().st_mode & 0o100

    (installed / "SKILL.md").write_text("Mine.")
    second = agent.run("skills", "add", library, "--json")
    assert json.loads(second.stdout)["kept"] == [str(installed)]
    assert (installed / "SKILL.md").read_text() == "Mine."
    assert "no closing" in second.stderr

    agent.run("skills", "add", library, "--force")
    assert "Ship it." in (installed / "SKILL.md").read_text()
    assert agent.run("skills", "add", f"file://{tmp_path}/none").returncode == 1


def test_a_limit_admits_the_skills_own_files_and_inline_commands(agent, model):
    tools = "Bash(sh ${CLAUDE_SKILL_DIR}/run.sh)"
    script = skill(agent, body="See !`git status -s | wc -l`", allowed_tools=tools).with_name(
        "run.sh"
    )
    script.write_text("echo ran")
    calls = [call("Bash", command=line) for line in (f"sh {script}", "git status -s | wc -l", "ls")]
    calls += [call("Read", file_path=str(path)) for path in (script, agent.write("a", "a"))]
    agent.tools(call("Skill", name="deploy"), calls)
    refusals = [text.startswith("Refused") for text in model.last.results[1:]]
    assert refusals == [False, False, True, False, True]


def models_asked(model):
    return [request.body["model"].split("-")[1] for request in model.requests]


@pytest.mark.parametrize("line", ["/deploy", "/tidy", "Load it."])
def test_its_model_serves_until_the_turn_ends(agent, model, line):
    agent.settings(model="sonnet")
    skill(agent, model="haiku")
    agent.write(".claude/commands/tidy.md", "---\nmodel: haiku\n---\nTidy up.")
    loading = [] if line.startswith("/") else [call("Skill", name="deploy")]
    model.script(*loading, "a", "b", "c", "d")

    play(agent, line, "And now?", "/tidy")
    play(agent, "And after a resume?", resume=True)

    assert models_asked(model) == ["sonnet"] * len(loading) + ["haiku", "sonnet"] * 2


@pytest.mark.parametrize(
    ("named", "options", "warning"),
    [
        ("haiku", {"model": "sonnet"}, ""),
        ("inherit", {}, ""),
        ("local/a", {}, ""),
        ("local@work/a", {}, "not local@work/a"),
        (
            "haiku",
            {"settings": {"models": {"claude-haiku-5-5": {"contextWindow": 100}}}},
            "its window",
        ),
    ],
    ids=["flag", "inherit", "untrusted", "out of reach", "small window"],
)
def test_a_model_that_must_not_or_cannot_serve_is_passed_over(
    agent, model, named, options, warning
):
    agent.settings(model="sonnet")
    skill(agent, model=named)
    events = agent.turn(call("Skill", name="deploy"), "Done.", **options)
    assert models_asked(model) == ["sonnet", "sonnet"]
    assert [warning in each for each in warnings(events)] == [True] * bool(warning)


def test_disallowed_tools_and_when_to_use_are_read(agent, model):
    skill(agent, disallowed_tools="Bash(touch *)", when_to_use="On Fridays.")
    commands = [call("Bash", command=each) for each in ("touch a", "mkdir b")]
    _, refused, allowed = agent.tools(call("Skill", name="deploy"), commands)
    assert "the skill deploy" in refused.text and not allowed.is_error
    assert "- deploy: About deploy. On Fridays." in model.last.system


def test_a_template_that_comes_to_nothing_limits_no_later_turn(agent, model):
    agent.write(".ketch/commands/ask.md", "---\nallowed-tools: Read\n---\n$ARGUMENTS")
    model.script(call("Write", file_path="a", content=""), "Done.")
    empty, _ = play(agent, "/ask", "go")
    assert empty.error == "/ask needs arguments." and (agent.project / "a").exists()
