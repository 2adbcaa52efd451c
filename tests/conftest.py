import signal

import pytest
from hypothesis import settings

from support.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts its background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


# Each of these starts trueloop as a command, or a server.
SLOW_FIXTURES = {"project", "server", "postgres", "database", "serve", "programs"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the tests that start commands or servers.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        slow = {item for item in items if item.get_closest_marker("slow") or SLOW_FIXTURES & set(item.fixturenames)}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path.resolve())
    yield made
    made.close()
