import pytest
from support.cast import LEAD, Cast
from support.slash import git


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture
def repository(agent):
    """The project, with a commit."""
    agent.write("app.py", "one\ntwo\nthree\n")
    agent.write(".gitignore", ".env\nbuild/\n")
    git(agent, "add", "-A")
    git(
        agent, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start"
    )
    return agent.project


@pytest.fixture
def waiting_lead(model):
    model.play(LEAD, then="Waiting.")


@pytest.fixture
def outside_git(agent):
    """Worktrees have tests of their own."""
    (agent.project / ".git").rename(agent.project / "not-git")
