import pytest


@pytest.fixture
def no_sandbox(monkeypatch):
    """Spares a third of a campaign's time, in tests that are not about what a proposer or a candidate can reach."""
    monkeypatch.setenv("TRUELOOP_SANDBOX", "off")
