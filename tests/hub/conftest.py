import pytest
from hub_standin import hub, xet_hub  # noqa: F401

from wall_e_core import hub_errors
from wall_e_core.sources.hub import client


@pytest.fixture
def server(hub, monkeypatch):  # noqa: F811
    """The Hub, with streams that give up at the first fault."""
    monkeypatch.setattr(client, "STREAM_RETRIES", 0)
    return hub


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a rate limit was waited for, without the waiting."""

    class Clock:
        def __init__(self):
            self.waits = []
            self.sleep = self.waits.append

    clock = Clock()
    monkeypatch.setattr(hub_errors, "time", clock)
    return clock.waits
