import pytest

from support.suites import SuiteFolder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return SuiteFolder(tmp_path, monkeypatch)
