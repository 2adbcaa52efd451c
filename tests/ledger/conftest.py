import pytest

from trueloop.ledger import Ledger

from support.postgres import database, postgres  # noqa: F401


@pytest.fixture
def ledger(database):  # noqa: F811
    made = Ledger(database)
    yield made
    made.database.close()
