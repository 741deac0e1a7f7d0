import shutil

import pytest
from support.driver import require_program
from support.jobs import TEMPORAL, Fleet, Jobs, Server, commit_all


@pytest.fixture
def model_type():
    return Jobs


@pytest.fixture
def agent(agent):
    agent.write("README.md", "A project.\n")
    commit_all(agent)
    return agent


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    require_program(shutil.which("temporal") or str(TEMPORAL / "temporal"))
    started = Server(tmp_path_factory.mktemp("temporal"))
    yield started
    started.kill()


@pytest.fixture
def fleet(agent, server):
    made = Fleet(agent, server.address)
    yield made
    made.close()
    server.require_alive()
