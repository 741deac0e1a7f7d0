import json
import sys

from support.driver import REPOSITORY
from support.model import Reply, call


def test_the_example_is_fixed_and_the_session_resumes(agent, model, dialect):
    for path in (REPOSITORY / "examples/shop").glob("*.py"):
        agent.write(path.name, path.read_bytes())
    tests = call("Bash", command=f"{sys.executable} -B -m unittest")
    model.script(
        Reply(thinking="Look first.", calls=[call("Read", file_path="cart.py"), tests]),
        call("Edit", file_path="cart.py", old_string="price +", new_string="price *"),
        call("Bash", **json.loads(tests.arguments)),
        "Fixed.",
        "It added where it should multiply.",
    )

    done = agent.run("--yolo", "Fix the tests")

    assert (done.returncode, done.stdout) == (0, "Fixed.\n")
    assert "FAILED" in model.last.results[1]
    assert model.last.results[3].endswith("OK")
    assert "+        cost += price * quantity" in done.stderr
    assert agent.run("-c", "Why?").stdout == "It added where it should multiply.\n"
    model.assert_append_only()
