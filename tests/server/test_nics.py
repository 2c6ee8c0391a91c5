"""The shipped configurations on each emulated NIC. Placement is checked by physical address."""

import json

import pytest
from cabled import (
    FRAMES,
    ON_XEON_SLICE_5,
    headers,
    pairs,
    preload,
    simulated_slice,
    slices_by_cpu,
    start_chain,
    start_replay,
    write_trace,
    xeon_slice,
)
from emulated_server import emulated_server, in_server_test
from support import SOURCE

pytestmark = in_server_test


def replay_all(server, model, *parameters, **options):
    counts = start_replay(server, model, *parameters, **options).wait().counts()
    assert (counts["received"], counts["lost"]) == (counts["sent"], "0")
    return int(counts["sent"])


@pytest.mark.parametrize("model", ["igb", "e1000e", "virtio", "vmxnet3"])
@pytest.mark.parametrize(
    ("iova", "binding"),
    [
        ("pa", "by restarting the port"),
        ("va", "by restarting the port"),
        ("va", "before the port started"),
    ],
)
def test_every_header_arrives_in_the_chosen_slice(guest, model, iova, binding):
    eal, shims = f"--iova-mode={iova}", ["pool-hook"] * binding.startswith("before")
    more = 'Script(print "binding $(director.binding)");'
    chain = start_chain(guest, model, 1, *ON_XEON_SLICE_5, more=more, shims=shims, eal=eal)
    assert replay_all(guest, model, eal=eal) == FRAMES
    counts = chain.stop().counts()
    assert (counts["binding"], counts["placed_fraction"]) == (binding, "1")
    assert slices_by_cpu(guest, xeon_slice) == {(1, 5): FRAMES}
    assert {one.iova == one.physical for one in headers(guest)} == {iova == "pa"}


def test_pages_of_a_gibibyte_serve_too(tmp_path):
    with emulated_server(tmp_path, pairs("igb"), gibibytes=5, huge_pages=("1G", 4)) as server:
        server.bind("igb-client", "igb-dut")
        write_trace(server)
        chain = start_chain(server, "igb", 1, *ON_XEON_SLICE_5)
        replay_all(server, "igb")
        chain.stop()
    assert slices_by_cpu(server, xeon_slice) == {(1, 5): FRAMES}


def test_a_pool_moves_under_traffic(guest):
    more = f"""Script(label more, wait 10ms, goto more $(lt $(rx.count) {FRAMES // 2}),
        write director.move 6);"""
    parameters = ("SIMULATE=8", "PLACEMENT=nearest", "DRIFT=on", "NDESC=256")
    chain = start_chain(guest, "igb", 1, *parameters, more=more)
    replay_all(guest, "igb", "LOOPS=2", "RATE=500pps")
    assert chain.stop().counts()["moves"] == "1"
    slices = [simulated_slice(one.physical) for one in headers(guest)]
    assert (set(slices[: FRAMES // 2]), set(slices[-FRAMES // 2 :])) == ({1}, {6})


def test_auto_tries_each_layout_behind_a_nic_and_loses_nothing(guest):
    chain = start_chain(guest, "igb", 1, "SIMULATE=8", "NDESC=256")
    sent = replay_all(guest, "igb", "LOOPS=6", "RATE=500pps")
    chain.stop()
    in_nearest = slices_by_cpu(guest, simulated_slice)[1, 1] / sent
    assert 0.2 < in_nearest < 0.9


def test_a_secondary_process_receives_into_the_primarys_placed_pool(guest):
    primary = """require(package "nearslice"); NICInfo;
        SliceInfo(PROFILE intel-8-xeon, INSIST true);
        FromDPDKDevice(0, ACTIVE false) -> Idle -> ToDPDKDevice(0);
        CacheDirector(CPUS 3, PLACEMENT slices:5); Script(print "ready");"""
    secondary = """require(package "nearslice"); NICInfo;
        FromDPDKDevice(0) -> check :: SliceCheck -> EtherMirror -> ToDPDKDevice(0, BURST 1);
        DriverManager(print "ready", pause, print "placed $(check.placed)");"""
    guest.click(1, ["igb-dut"], "-e", primary).wait_for("ready\n")
    options = {"eal": "--proc-type=secondary", "environment": preload("physical-log")}
    chain = guest.click(3, ["igb-dut"], "-e", secondary, **options).wait_for("ready\n")
    replay_all(guest, "igb")
    assert chain.stop().counts()["placed"] == str(FRAMES)
    assert slices_by_cpu(guest, xeon_slice) == {(3, 5): FRAMES}


def test_the_generator_receives_on_a_core_of_its_own(guest):
    chain = start_chain(guest, "igb", 1, "SIMULATE=8")
    words = (SOURCE / "conf/loadgen.click", "RATE=500pps", "DRAIN=0.7")
    log = preload("physical-log").replace("=headers", "=returned")
    counts = guest.click("0,2", ["igb-client"], *words, environment=log).wait().counts()
    chain.stop()
    assert counts["received"] == str(FRAMES)
    lines = (guest.folder / "returned").read_text().splitlines()
    assert {line.split()[0] for line in lines} == {"2"}


def test_frames_of_every_length_cross_the_wire(guest):
    chain = start_chain(guest, "igb", 1, "SIMULATE=8", "BYPASS=true")
    lengths = (1510, 1514, 1515, 1518, 1519, 1522, 2048, 2049, 3000)
    write_trace(guest, lengths)
    try:
        assert replay_all(guest, "igb") > FRAMES
    finally:
        write_trace(guest)
    assert chain.stop().counts()["hw_errors"] == "0"


@pytest.mark.parametrize(
    ("cpus", "device", "said"),
    [
        ("1,3", "FromDPDKDevice(0)", ["only 1 of 2 threads poll rx"]),
        (
            "1,2",
            "FromDPDKDevice(0, NUMA false)",
            ["port 0 is on NUMA node 1, and rx polls it from another, on CPU 2."],
        ),
        ("1,3", "FromDPDKDevice(0, NUMA false, MODE none)", []),
    ],
)
def test_cache_director_names_idle_threads_and_far_cores(guest, cpus, device, said):
    text = f"""require(package "nearslice"); SliceInfo(SIMULATE 8); rx :: {device} -> Discard;
        CacheDirector(PLACEMENT nearest); DriverManager(stop);"""
    printed = guest.click(cpus, ["igb-dut"], "-e", text).wait().stderr
    assert printed.count("CacheDirector: warning") == len(said)
    assert all(one in printed for one in said)


def test_a_lack_of_huge_pages_names_the_node_and_what_it_has(guest):
    text = """require(package "nearslice"); SliceInfo(SIMULATE 8); NICInfo; DPDKInfo(4095);
        FromDPDKDevice(0) -> Discard; CacheDirector(PLACEMENT stock, SIZE 600000);"""
    printed = guest.click(1, ["igb-dut"], "-e", text).wait(status=1).stderr
    assert "reserve more huge pages on NUMA node 1" in printed
    assert 1000 < int(printed.partition(" MiB available")[0].split()[-1]) <= 1200


_HOSTS = """
for side in inside outside; do ip netns add $side; done
ip link set $(ls /sys/bus/pci/devices/%s/virtio*/net) netns inside name link
ip link set $(ls /sys/bus/pci/devices/%s/virtio*/net) netns outside name link
for host in $(seq 2 9); do ip -n inside address add 10.0.0.$host/24 dev link; done
ip -n outside address add 203.0.113.254/24 dev link
for side in inside outside; do ip -n $side link set dev link up; done
ip -n inside route add default via 10.0.0.1
"""

_TELL_SOURCE = """
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 7))
print("ready", flush=True)
while True:
    source = server.recvfrom(99)[1]
    server.sendto(source[0].encode(), source)
"""

_ASK_SOURCE = """
import json, socket
told = []
for flow in range(200):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.bind((f"10.0.0.{2 + flow % 8}", 0))
        client.settimeout(20)
        client.sendto(b"who am I", ("203.0.113.254", 7))
        told.append(client.recv(99).decode())
print(json.dumps(told))
"""


def test_the_gateway_steers_both_directions_with_queues_that_outgrow_its_pool(guest):
    guest.run(_HOSTS % (guest.addresses["inside-host"], guest.addresses["outside-host"]))
    words = (SOURCE / "conf/gateway.click", "NDESC=4096", "PLACEMENT=stock")
    gateway = guest.click("1,3", ["inside", "outside"], *words).wait_for("forwarding\n")
    guest.start(f"exec ip netns exec outside python3 -c '{_TELL_SOURCE}'").wait_for("ready\n")
    guest.run("ip netns exec inside ping -c 1 -w 60 203.0.113.254")
    told = guest.run(f"ip netns exec inside python3 -c '{_ASK_SOURCE}'").stdout
    assert json.loads(told) == ["203.0.113.1"] * 200
    counts = gateway.stop().counts()
    assert counts["steering"].startswith("by RSS")
    assert int(counts["handed_over"]) < 10  # of 400, and without steering half
