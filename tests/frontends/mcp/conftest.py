import pytest
from support.cast import Cast
from support.slash import git


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture
def repository(agent):
    agent.write("app.py", "old\n")
    git(agent, "add", ".")
    git(agent, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "First")
