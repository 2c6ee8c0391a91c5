import pytest
from cabled import pairs, write_trace
from emulated_server import Nic, emulated_server


@pytest.fixture(scope="session")
def booted(tmp_path_factory):
    """A pair of each kind of NIC, and two links from a gateway to NICs that the kernel keeps."""
    cabled = pairs("igb", "e1000e", "virtio", "vmxnet3")
    gateway = {"inside": Nic("igb", 1, 8), "outside": Nic("igb", 1, 9)}
    hosts = {"inside-host": Nic("virtio", 0, 8), "outside-host": Nic("virtio", 0, 9)}
    with emulated_server(tmp_path_factory.mktemp("server"), cabled | gateway | hosts) as server:
        server.bind(*cabled, *gateway)
        write_trace(server)
        yield server


@pytest.fixture
def guest(booted):
    yield booted
    booted.end_jobs()
    booted.set_link("on", "igb-client", "igb-dut")
