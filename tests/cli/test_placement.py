"""`placed_fraction`, judged by where the headers were and not by the map that placed them."""

import os
from collections import Counter

import pytest
from support import (
    BUILD,
    click_command,
    click_environment,
    execute,
    handler_values,
    needs_click,
    needs_two_cpus,
)

pytestmark = needs_two_cpus


def watching(folder):
    """An environment in which DPDK logs the address of every header that comes back."""
    preload = f"{os.getenv('LD_PRELOAD', '')} {BUILD}/obj/header-log.so"
    return {"LD_PRELOAD": preload, "HEADER_LOG": str(folder / "headers")}


def shares_by_slice(folder, slices):
    """Where slices repeat every `slices` lines, the address alone gives the slice."""
    addresses = [int(word, 16) for word in (folder / "headers").read_text().split()]
    assert len(addresses) == 2000
    counts = Counter(address // 64 % slices for address in addresses)
    return [counts[number] / len(addresses) for number in range(slices)]


@needs_click
@pytest.mark.parametrize("placement", ["nearest", "farthest", "stock"])
def test_the_share_reported_is_the_share_in_the_right_slice(placement, trace, tmp_path):
    """In the made-up map of 8 slices, CPU n is nearest slice n and farthest from slice n + 4."""
    configuration = f"""SliceInfo(SIMULATE 8); DPDKInfo(1023);
        director :: CacheDirector(rx, PLACEMENT {placement}, DRIFT off);
        LoadGen({trace}, RATE 20kpps, POOL director, STOP true) -> ToDPDKDevice(0, BURST 1);
        rx :: FromDPDKDevice(0) -> check :: SliceCheck(director) -> LatencyMeter;"""
    eal = ["--no-huge", "-m256", "--no-shconf", "--vdev=net_ring0"]
    command = click_command(configuration, "check.summary", "director.summary", eal=eal)
    done = execute(*command, env=click_environment(tmp_path) | watching(tmp_path))
    check, director = handler_values(done.stdout).values()
    right = (director["pools"][0]["cpu"] + 4 * (placement == "farthest")) % 8
    share = shares_by_slice(tmp_path, 8)[right]
    assert check["placed_fraction"] == pytest.approx(share, abs=1e-3)
    assert share == 1 if placement != "stock" else share < 0.6


@needs_click
@pytest.mark.parametrize("placement", ["slices:1", "stock"])
def test_the_testbed_reports_the_share_in_the_slice_that_it_was_given(placement, trace, tmp_path):
    configuration = f"""SliceInfo(SIMULATE 8); DPDKInfo(1023);
        testbed :: RingTestbed({trace}, {placement}, RATE 20kpps, DRIFT off); testbed -> testbed;"""
    eal = ["--no-huge", "-m256", "--no-shconf"]
    command = click_command(configuration, "testbed.summary", "testbed.summary", threads=2, eal=eal)
    done = execute(*command, env=click_environment(tmp_path) | watching(tmp_path))
    (arm,) = handler_values(done.stdout)["testbed.summary"]["arms"]
    share = shares_by_slice(tmp_path, 8)[
        arm["pools"]["pools"][0]["cpu"] % 8 if placement == "stock" else 1
    ]
    assert arm["headers"]["placed_fraction"] == pytest.approx(share, abs=1e-3)
    assert share == 1 if placement != "stock" else share < 0.6


@needs_click
def test_the_testbed_goes_round_its_whole_ring_and_gathers_bursts(trace, tmp_path):
    configuration = f"""SliceInfo(SIMULATE 8); DPDKInfo(1023);
        testbed :: RingTestbed({trace}, stock, RATE 1Mpps, RING 2048, BURST 16);
        testbed -> batches :: BatchStats -> testbed;"""
    eal = ["--no-huge", "-m256", "--no-shconf"]
    command = click_command(configuration, "batches.median", "batches.median", threads=2, eal=eal)
    done = execute(*command, env=click_environment(tmp_path) | watching(tmp_path))
    assert handler_values(done.stdout)["batches.median"] >= 16
    assert len(set((tmp_path / "headers").read_text().split())) == 2000
