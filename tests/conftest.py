import signal
import sys

import fake_server
import pytest
from support import BUILD, CLICK_PREFIX, SOURCE, execute, nearslice

# The command as it is installed, which knows where its other parts are.
sys.path.insert(0, str(BUILD / "share/nearslice"))

# A shell's background job ignores it, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def server(tmp_path):
    with fake_server.server(tmp_path) as fake:
        yield fake


@pytest.fixture
def _four_cpus(tmp_path, monkeypatch):
    execute("gcc", "-shared", SOURCE / "tests/shim/four_cpus.c", "-o", tmp_path / "shim.so")
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "shim.so"))


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """2,000 synthetic packets."""
    path = tmp_path_factory.mktemp("trace") / "campus.pcap"
    nearslice("trace", "synth", path, "--packets=2000", "--flows=200")
    return path


def pytest_unconfigure(config):
    if not CLICK_PREFIX:
        print(
            "\nFastClick was not found, so the elements were neither built nor tested. "
            "The tests above ran the engines in the embedded host."
        )
