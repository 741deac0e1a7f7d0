import pytest
from support.counting import CountingModel


@pytest.fixture
def model_type():
    return CountingModel


@pytest.fixture
def window(agent, model):
    """Gives the model a window, which ketch knows of, and writes any other settings."""

    def give(tokens, **settings):
        model.window = tokens
        known = {"contextWindow": tokens}
        agent.settings(models={"claude-sonnet-5-5": known, "gpt-4.1": known}, **settings)

    return give
