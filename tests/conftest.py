import signal
from fnmatch import fnmatchcase
from pathlib import Path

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
    parser.addoption("--extended", action="store_true", help="Also run the tests that tests/extended.txt names.")


def pytest_collection_modifyitems(config, items):
    lines = Path(__file__).with_name("extended.txt").read_text().splitlines()
    patterns = [line.replace("[", "[[]") for line in lines if line.startswith("tests/")]

    def is_left_out(item):
        if config.getoption("--quick") and (item.get_closest_marker("slow") or SLOW_FIXTURES & set(item.fixturenames)):
            return True
        return not config.getoption("--extended") and any(fnmatchcase(item.nodeid, each) for each in patterns)

    left_out = set(filter(is_left_out, items))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path.resolve())
    yield made
    made.close()
