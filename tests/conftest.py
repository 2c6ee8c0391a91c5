import signal

import fake_server
import pytest
from support import nearslice

# A shell's background job ignores it, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def server(tmp_path):
    with fake_server.server(tmp_path) as fake:
        yield fake


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """2,000 synthetic packets."""
    path = tmp_path_factory.mktemp("trace") / "campus.pcap"
    nearslice("trace", "synth", path, "--packets=2000", "--flows=200")
    return path
