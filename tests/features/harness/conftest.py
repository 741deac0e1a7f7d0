import pytest
from features.teams.conftest import repository
from support.staff import Staff

__all__ = ["repository"]


@pytest.fixture
def model_type():
    return Staff
