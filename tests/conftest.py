import pytest
from support import nearslice


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """2,000 synthetic packets."""
    path = tmp_path_factory.mktemp("trace") / "campus.pcap"
    nearslice("trace", "synth", path, "--packets=2000", "--flows=200")
    return path
