import fake_server
import pytest
from support import nearslice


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
