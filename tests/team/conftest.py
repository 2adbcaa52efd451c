import pytest

from support.postgres import postgres  # noqa: F401
from support.team import serving


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    address = request.getfixturevalue("postgres").fresh() if request.param == "postgres" else None
    with serving(tmp_path_factory.mktemp("server"), address, "--rate", "1000000") as started:
        yield started


@pytest.fixture
def team(server):
    return server.workspace()


@pytest.fixture
def agent(team):
    return team.agent
