import pytest
from support.jobs import Jobs, commit_all


@pytest.fixture
def model_type():
    return Jobs


@pytest.fixture
def agent(agent):
    agent.write("README.md", "A project.\n")
    commit_all(agent)
    return agent
