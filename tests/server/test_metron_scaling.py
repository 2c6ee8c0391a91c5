"""A chain under our Metron agent, on an emulated igb."""

import json

from cabled import start_replay
from emulated_server import PATIENCE, in_server_test
from support import BUILD, SOURCE, nearslice

pytestmark = in_server_test


def test_a_chain_scales_out_and_back_under_two_way_traffic_and_every_flow_stays(guest):
    sizes = ["--packets=400", "--flows=100", "--size=100", "--two-way"]
    nearslice("trace", "synth", guest.folder / "both.pcap", *sizes)
    device = guest.addresses["igb-dut"]
    agent = guest.start(f"exec nearslice metron agent --device {device} --cpus 1,3")
    assert "warning" not in agent.wait_for("Listening on").stderr
    guest.run("nearslice metron deploy --max-cpus 2 --timeout 170 --set ROUTE_COUNT=10")
    script = SOURCE / "tests/helpers/scaling_controller.py"
    controller = guest.start(f"PYTHONPATH={BUILD}/share/nearslice exec python3 -B {script}")
    controller.wait_for("ready")
    traffic = ("TRACE=both.pcap", "TWO_WAY=true", "LOOPS=0", "MAX_HOLD=20", "RATE=200pps")
    generator = start_replay(guest, "igb", *traffic)

    seen = json.loads(controller.wait(patience=2 * PATIENCE).stdout.removeprefix("ready"))
    stages = seen["stages"]
    assert [stage["receiving"] for stage in stages] == [[True, False], [True, True], [True, False]]
    assert [len(table) for table in stages[0]["flows"]] == [100, 100]  # mappings, and backends
    assert stages[0]["flows"] == stages[1]["flows"] == stages[2]["flows"]

    counts = generator.stop().counts()
    replies = json.loads(counts["replies"])
    assert (seen["dropped"], replies["replies_skipped"]) == ({}, 0)
    assert replies["replies_sent"] > 500
    assert int(counts["lost"]) < 100  # which were on their way when it stopped
    agent.signal("INT").wait(130)
