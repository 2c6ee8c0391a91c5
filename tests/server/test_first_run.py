"""One short boot of the emulated server, with what a user's first run on a real one meets."""

from cabled import (
    FRAMES,
    ON_XEON_SLICE_5,
    pairs,
    slices_by_cpu,
    start_chain,
    start_replay,
    write_trace,
    xeon_slice,
)
from emulated_server import emulated_server, on_the_server

pytestmark = on_the_server


def test_two_isolated_cores_of_the_second_socket_each_keep_their_own_placed_packets(tmp_path):
    """The processor lacks AVX-512, and a third of the frames are over the MTU."""
    with emulated_server(tmp_path, pairs("igb")) as server:
        server.bind("igb-client", "igb-dut")
        write_trace(server, sizes=(60, 1514, 1600))
        chain = start_chain(server, "igb", "1,3", *ON_XEON_SLICE_5)
        replayed = start_replay(server, "igb").wait().counts()
        counts = chain.stop().counts()

    sent = int(replayed["sent"])
    assert sent == FRAMES + FRAMES // 3
    assert int(replayed["received"]) == int(counts["received"]) == sent
    assert (counts["method"], counts["queues"], counts["handed_over"]) == ("assumed", "2", "0")
    assert counts["steering"].startswith("requests by RSS, replies by handover: port 0 refused")
    assert "warning: steering requests by RSS" in chain.stderr
    placed = slices_by_cpu(server, xeon_slice)
    assert set(placed) == {(1, 5), (3, 5)}
    assert placed.total() == sent
