"""A chain under our Metron agent, on an emulated igb."""

import json

from cabled import start_replay
from emulated_server import in_server_test, until
from support import nearslice

pytestmark = in_server_test

_AGENT = "curl -sSf -u :$(cat /root/.local/state/nearslice/agent-8080.secret) 127.0.0.1:8080/metron"


def test_a_chain_scales_out_and_back_under_two_way_traffic_and_every_flow_stays(guest):
    def read(handler):
        return guest.run(f"{_AGENT}/service_chains_proxy/nearslice/{handler}").stdout

    def received():
        return [int(read(f"slaveFD0C{core}.count")) for core in range(2)]

    def flows():
        """Each one's public address and port, and its backend."""
        tables = (read(f"slave/chain/{name}.table").splitlines() for name in ("nat", "lb"))
        return [sorted(line.rsplit(" ", 2)[0] for line in table) for table in tables]

    def wait_for_more(*cores):
        before = received()
        until(lambda: all(received()[core] > before[core] + 400 for core in cores), received)
        return [now > then for now, then in zip(received(), before, strict=True)]

    sizes = ["--packets=400", "--flows=100", "--size=100", "--two-way"]
    nearslice("trace", "synth", guest.folder / "both.pcap", *sizes)
    device = guest.addresses["igb-dut"]
    agent = guest.start(f"exec nearslice metron agent --device {device} --cpus 1,3")
    agent.wait_for("Listening on")
    guest.run("nearslice metron deploy --max-cpus 2 --timeout 170 --set ROUTE_COUNT=10")
    traffic = ("TRACE=both.pcap", "TWO_WAY=true", "LOOPS=0", "MAX_HOLD=20", "RATE=200pps")
    generator = start_replay(guest, "igb", *traffic)

    assert wait_for_more(0) == [True, False]
    first = flows()
    assert [len(table) for table in first] == [100, 100]
    guest.run("nearslice metron deploy --scale 2")
    assert (wait_for_more(0, 1), flows()) == ([True, True], first)
    guest.run("nearslice metron deploy --scale 1")
    assert (wait_for_more(0), flows()) == ([True, False], first)

    statistics = json.loads(guest.run("nearslice metron deploy --stats --json").stdout)
    counts = generator.stop().counts()
    replies = json.loads(counts["replies"])
    assert (statistics["dropped"], replies["replies_skipped"]) == ({}, 0)
    assert replies["replies_sent"] > 500
    assert int(counts["lost"]) < 100  # which were on their way when it stopped
    agent.signal("INT").wait(130)
