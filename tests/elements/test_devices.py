"""LoadGen beside a device that is full, that has an MTU, or that misses packets."""

import struct

import pytest
from captures import ENCAPSULATIONS, TCP, UDP, ethernet, packet, pcap
from support import (
    BUILD,
    SOURCE,
    bad_checksums,
    click_command,
    click_environment,
    execute,
    handler_values,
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
    """The ring is emptied at 50 kpps at most, a twentieth of the rate."""
    configuration = f"""DPDKInfo(1023);
        gen :: LoadGen({trace}, RATE 1Mpps, LOOPS 5, THREADS {threads}, BACKPRESSURE true,
            STOP true) -> send :: ToDPDKDevice(0, N_QUEUES {threads}, BURST 1);
        FromDPDKDevice(0, N_QUEUES {threads}, NUMA false, MAXTHREADS 1, THREADOFFSET {threads})
            -> BusyWork(20us) -> meter :: LatencyMeter(SOURCE gen);"""
    handlers = ("gen.summary", "send.dropped", "meter.lost")
    command = click_command(configuration, *handlers, threads=threads + 1, eal=RING)
    done = execute(*command, env=click_environment(tmp_path))
    sent, dropped, lost = handler_values(done.stdout).values()
    assert (sent["sent"], sent["bottleneck"], dropped, lost) == (10000, "link", 0, 0)
    assert "its device was full" in done.stderr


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

    done = replay(tmp_path, pcap([*frames, runt]), f"MTU {mtu}")
    assert all(map(fits, done.frames))
    assert done.trace["segmented"] == sum(not fits(frame) for frame in frames)
    assert done.frames[-1] == runt.ljust(60, b"\0")
    assert bad_checksums(tmp_path / "back") == 0
