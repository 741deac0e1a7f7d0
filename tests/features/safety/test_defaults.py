import pytest
from support.model import call


def test_read_tools_run_freely_inside_the_project(agent, model):
    agent.write("a.txt", "text")
    reads = [call("Read", file_path="a.txt"), call("Glob", pattern="*"), call("Grep", pattern="t")]
    result = agent.turn(reads, "ok", permission_mode="default")[-1]

    assert (result.outcome, result.permission_denials) == ("done", [])
    assert model.last.results[0] == "text"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "echo new > a.txt"}),
        ("Write", {"file_path": "a.txt", "content": "new"}),
        ("Edit", {"file_path": "a.txt", "old_string": "old", "new_string": "new"}),
        ("Read", {"file_path": "../outside.txt"}),
        ("Read", {"file_path": "link.txt"}),
        ("Grep", {"pattern": "private", "path": ".."}),
    ],
)
def test_all_else_is_refused_and_listed_when_nobody_can_be_asked(agent, model, tool, arguments):
    file = agent.write("a.txt", "old")
    (agent.project / "link.txt").symlink_to(agent.write("../outside.txt", "private"))
    result = agent.turn(call(tool, **arguments), "ok", permission_mode="default")[-1]

    (denial,) = result.permission_denials
    assert (denial.tool_name, denial.tool_input) == (tool, arguments)
    assert result.outcome == "needs_approval"
    assert model.last.results[0].startswith("Refused")
    assert file.read_text() == "old"
