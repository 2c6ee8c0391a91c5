"""LoadGen beside a device that is full, that has an MTU, or that misses packets."""

import json
import struct

import pytest
from captures import ENCAPSULATIONS, TCP, UDP, ethernet, packet, pcap
from support import (
    BUILD,
    SOURCE,
    bad_checksums,
    click_command,
    click_environment,
    click_has,
    execute,
    handler_values,
    nearslice,
    needs_click,
    needs_tshark,
    needs_two_cpus,
    replay,
)

pytestmark = needs_click

RING = ["--no-huge", "-m512", "--no-shconf", "--vdev=net_ring0"]


@needs_two_cpus
@pytest.mark.parametrize("threads", [1, 2])
def test_a_full_device_holds_the_generator_back_and_drops_nothing(threads, trace, tmp_path):
    """The ring is emptied at 10 kpps at most, a hundredth of the rate, and is full to the end."""
    configuration = f"""DPDKInfo(1023);
        gen :: LoadGen({trace}, RATE 1Mpps, LOOPS 3, THREADS {threads}, BACKPRESSURE true,
            STOP true, DRAIN 500ms) -> send :: ToDPDKDevice(0, N_QUEUES {threads}, BURST 1);
        FromDPDKDevice(0, N_QUEUES {threads}, NUMA false, MAXTHREADS 1, THREADOFFSET 1, BURST 4)
            -> BusyWork(100us) -> meter :: LatencyMeter(SOURCE gen);"""
    handlers = ("gen.summary", "send.dropped", "meter.lost")
    command = click_command(configuration, *handlers, threads=2, eal=RING)
    if not click_has("HAVE_IQUEUE"):
        refusal = execute(*command, env=click_environment(tmp_path), status=1).stderr
        assert "build FastClick without --disable-dpdk-softqueue" in refusal
        return
    done = execute(*command, env=click_environment(tmp_path))
    sent, dropped, lost = handler_values(done.stdout).values()
    assert (sent["sent"], sent["bottleneck"], dropped, lost) == (6000, "link", 0, 0)
    assert "its device was full" in done.stderr


def test_a_device_that_others_feed_too_cannot_hold_a_generator_back(trace, tmp_path):
    configuration = f"""LoadGen({trace}, BACKPRESSURE true) -> send :: ToDPDKDevice(0);
        LoadGen({trace}) -> send;"""
    command = click_command(configuration, eal=RING)
    done = execute(*command, env=click_environment(tmp_path), status=1)
    assert "connect the output to one, and nothing else" in done.stderr


@needs_two_cpus
def test_fewer_receivers_than_senders_poll_every_queue(trace, tmp_path):
    command = click_command(f"require(library {SOURCE}/conf/loadgen.click)", threads=2, eal=RING)
    parameters = (f"TRACE={trace}", "SETTLE=0", "RATE=5kpps", "THREADS=2", "RECEIVERS=1")
    printed = execute(
        *command, *parameters, "GENERATOR=MTU 0", env=click_environment(tmp_path)
    ).stdout
    assert "\nreceived 2000\n" in printed


@needs_two_cpus
def test_a_pool_has_room_for_the_transmit_ring_of_each_core_that_its_packets_reach(tmp_path):
    def mbufs(descriptors, stage):
        configuration = f"""SliceInfo(SIMULATE 8); DPDKInfo(1023); DriverManager(stop);
            director :: CacheDirector(PLACEMENT stock);
            FromDPDKDevice(0, NUMA false) -> CheckFrame -> {stage}
                -> ToDPDKDevice(0, NDESC {descriptors});"""
        command = click_command(
            configuration, "director.summary", "director.bytes", threads=2, eal=RING
        )
        printed = execute(*command, env=click_environment(tmp_path)).stdout
        return handler_values(printed)["director.summary"]["pools"][0]["mbufs"]

    for stage, rings in {"EtherMirror": 1, "NAPT(203.0.113.1)": 2}.items():
        assert mbufs(2048, stage) - mbufs(1024, stage) == rings * 1024


def test_what_the_generators_own_nic_misses_is_not_the_chains_loss(trace, tmp_path):
    """The chain loses all 2,000 packets, and the NIC claims 1,500 of them."""
    eal = [*RING[:3], "--vdev=net_pcap0,tx_pcap=sent.pcap"]
    command = click_command(f"require(library {SOURCE}/conf/loadgen.click)", eal=eal)
    fake = {"LD_PRELOAD": str(BUILD / "obj/model-nic.so"), "MISSED": "1500"}
    options = {"cwd": tmp_path, "env": click_environment(tmp_path) | fake}
    printed = execute(*command, f"TRACE={trace}", "SETTLE=0", **options).stdout
    assert "\nlost 500\ngenerator_missed 1500\n" in printed


@needs_tshark
@pytest.mark.parametrize("mtu", [1400, 1500])
def test_frames_are_made_to_fit_the_wire(mtu, tmp_path):
    wraps = [ethernet, *(ENCAPSULATIONS[name] for name in ("vlan", "qinq", "pppoe"))]
    frames = [
        wrap(packet(b"x" * (length - 40), protocol))
        for wrap in wraps
        for protocol in (TCP, UDP)
        for length in (mtu - 8, mtu, mtu + 1, mtu + 13, 2000)
    ]
    runt = frames[0][:12] + struct.pack("!H", 0x88B5)

    def fits(frame):
        return 60 <= len(frame) <= 14 + mtu + 4 * (frame[12:14] == b"\x81\x00")

    (tmp_path / "sizes.pcap").write_bytes(pcap(frames))
    done = replay(tmp_path, pcap([*frames, runt]), f"MTU {mtu}")
    assert all(map(fits, done.frames))
    assert done.trace["segmented"] == sum(not fits(frame) for frame in frames)
    counted = json.loads(nearslice("trace", "info", "--json", tmp_path / "sizes.pcap").stdout)
    assert counted["over_1514_bytes"] == sum(len(frame) > 1514 for frame in frames)
    assert done.frames[-1] == runt.ljust(60, b"\0")
    assert bad_checksums(tmp_path / "back") == 0
