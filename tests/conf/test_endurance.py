"""The chain in FastClick: for a long time, under overload, and on more cores than one."""

import os
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from support import (
    SANITIZED,
    SOURCE,
    click_command,
    click_environment,
    execute,
    handler_values,
    nearslice,
    needs_click,
    needs_two_cpus,
    read_frames,
)

pytestmark = [needs_click, needs_two_cpus]

SOAK_SECONDS = int(os.environ.get("NEARSLICE_SOAK_SECONDS", "6"))
PARTS = SOURCE / "conf/parts"
COUNTS = ("gen.count", "send.count", "forwarded.count", "tx.count", "meter.summary")

CHAIN = """
define($TIMEOUTS TCP_TIMEOUT 1, $OPENING TCP_OPENING_TIMEOUT 1, $CLOSING TCP_CLOSING_TIMEOUT 1);
elementclass Chain {
    input -> %s frames :: CheckFrame
        -> route :: RouteLookup(GENERATE 3120)
        -> DecIPTTL
        -> nat :: NAPT(ADDRESS 203.0.113.1, CAPACITY 65536,
                       $TIMEOUTS, $OPENING, $CLOSING, UDP_TIMEOUT 1)
        -> lb :: FlowBalancer(BACKEND 198.51.100.1, BACKEND 198.51.100.2, POLICY maglev,
                              CAPACITY 65536, $TIMEOUTS, $OPENING, $CLOSING, UDP_TIMEOUT 1)
        -> output;
    print_drops :: Script(TYPE PASSIVE);
}
"""
DROPS = [f"chain/{name}.drops" for name in ("frames", "route", "nat", "lb")]

# Free mbufs leave their pool while they are moved or sorted, so all that ends before the run does.
CHANGES = """
changes :: Script(export rounds 0, label again, set rounds $(add $rounds 1),
    write chain/route.set blackhole 0.0.0.0/2, write chain/lb.add 198.51.100.3 2, wait 50ms,
    write director.move $(mod $rounds 2), write chain/lb.drain 198.51.100.1, wait 50ms,
    write chain/route.remove 0.0.0.0/2, write chain/lb.remove 198.51.100.3, wait 50ms,
    write chain/lb.add 198.51.100.1, wait 350ms,
    goto again $(lt $(gen.count) $(mul $(sub $DURATION 1.5) 100000)), write director.pin stock);
"""


def command(chain, *handlers, cores=1, **parameters):
    libraries = "".join(
        f"require(library {PARTS}/{one}.click);" for one in ("replay", "ring-testbed")
    )
    eal = ["--no-huge", "-m768", "--no-shconf", "--vdev=net_ring0", "--vdev=net_ring1"]
    click = click_command(chain + libraries, *COUNTS, *handlers, threads=2 * cores, eal=eal)
    return click + [f"{name}={value}" for name, value in (parameters | {"CORES": cores}).items()]


def run(folder, *arguments, **parameters):
    done = execute(*command(*arguments, **parameters), cwd=folder, env=click_environment(folder))
    return handler_values(done.stdout)


def queue_drops(values):
    """Checks that every packet came back once, or was counted as dropped."""
    sent, taken, forwarded, returned, meter = (values[name] for name in COUNTS)
    assert taken - forwarded == sum(values.get(name, 0) for name in DROPS)
    assert (meter["received"], meter["duplicated"], meter["foreign"]) == (returned, 0, 0)
    return sent - taken + forwarded - returned


def free_mbufs(values):
    """Includes those that a device which was full at the end has neither sent nor dropped."""
    kept = queue_drops(values) - values["send.dropped"] - values["tx.dropped"]
    return values["director.available"] + kept


def resident_kib(pid):
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else None


def test_a_soak_with_churn_updates_drift_and_trials_loses_and_leaks_nothing(trace, tmp_path):
    handlers = [*DROPS, "director.available", "director.summary", "changes.rounds"]
    handlers += ["chain/nat.flows", "chain/lb.flows", "send.dropped", "tx.dropped"]
    traffic = {"TRACE": trace, "RATE": "100kpps", "FRESH_FLOWS": "true", "DRIFT": "on"}
    traffic |= {"PLACEMENT": "auto"}
    brief = run(tmp_path, CHAIN % "" + CHANGES, *handlers, DURATION=1.2, **traffic)

    memory = []
    with (
        (tmp_path / "output").open("w") as output,  # a long run's summary would fill a pipe
        subprocess.Popen(
            command(CHAIN % "" + CHANGES, *handlers, DURATION=SOAK_SECONDS, **traffic),
            stdout=output,
            env=click_environment(tmp_path),
        ) as click,
    ):
        try:
            while click.poll() is None:
                assert len(memory) < 4 * SOAK_SECONDS + 400
                memory.append(resident_kib(click.pid))
                time.sleep(0.25)
        finally:
            click.kill()
    assert click.returncode == 0
    values = handler_values((tmp_path / "output").read_text())

    dropped = queue_drops(values)
    assert values["chain/route.drops"] > 0 == values["chain/nat.drops"]
    # LoadGen keeps some empty mbufs, and replaces them 32 at a time.
    more_free = free_mbufs(values) - free_mbufs(brief)
    more_sent = values["gen.count"] - brief["gen.count"]
    assert abs(more_free) < 64
    assert (more_free - more_sent) % 32 == 0
    # 10,000 flows open each second, and each lasts for about one.
    assert max(values["chain/nat.flows"], values["chain/lb.flows"]) < 40_000
    pools = values["director.summary"]
    moves = pools["pools"][0]["moves"]
    assert moves > 0 or not pools["follows_drift"]
    trials = pools["pools"][0]["trials"]["ended"] if pools["map"]["slices"] else None
    if trials is not None and SOAK_SECONDS >= 60:  # one trial can take all of a shorter soak
        assert trials > SOAK_SECONDS / 400
    settled = memory[-4 * SOAK_SECONDS * 3 // 4 : -4]
    assert SANITIZED or max(settled) - settled[0] < 2048
    print(
        f"{SOAK_SECONDS} s: {values['gen.count']:,} packets, {dropped:,} dropped by full queues, "
        f"{values['chain/route.drops']:,} by a blackhole; {values['changes.rounds']:,} rounds of "
        f"updates, {moves:,} moves, {trials} trials; "
        f"resident from {settled[0]:,} to at most {max(settled):,} KiB"
    )


def test_at_twice_its_rate_the_chain_counts_its_drops_and_then_recovers(tmp_path):
    # Slowed, so that one core is sure to send twice what it takes.
    chain = CHAIN % ("Script(TYPE PACKET, return $(mul 0 $(add 1 2 3))) -> " * 4)
    nearslice("trace", "synth", tmp_path / "flat", "--size=60", "--packets=1000", "--flows=100")
    flat_out = run(tmp_path, chain, *DROPS, TRACE="flat", RATE="max", DURATION=0.3)
    gap = 1 / (2 * flat_out["meter.summary"]["received_pps"])

    burst, after = 50_000, 400
    times = [n * gap for n in range(burst)] + [burst * gap + 0.9 + n / 4e3 for n in range(after)]
    frames = read_frames(tmp_path / "flat")
    records = (
        struct.pack("<4I", int(at), int(at % 1 * 1e9), 60, 60) + frames[n % len(frames)]
        for n, at in enumerate(times)
    )
    header = struct.pack("<IHHQII", 0xA1B23C4D, 2, 4, 0, 65535, 1)
    (tmp_path / "overload").write_bytes(header + b"".join(records))
    values = run(tmp_path, chain, *DROPS, TRACE="overload", RATE="1x", SAMPLES="samples.csv")

    assert queue_drops(values) > 0
    lines = (tmp_path / "samples.csv").read_text().splitlines()
    column = lines[0].split(",").index("sequence")
    last = [int(line.split(",")[column]) for line in lines[1 - after :]]
    # ToDPDKDevice keeps a full queue until its next packet, which it drops.
    assert last == list(range(burst + 1, burst + after))


@pytest.mark.parametrize("placement", ["stock", "nearest"])
@pytest.mark.usefixtures("_four_cpus")
def test_two_generators_feed_two_cores_of_the_chain(placement, trace, tmp_path):
    chain = f"require(library {PARTS}/forwarding-chain.click);"
    options = {"TRACE": trace, "RATE": "5kpps", "PLACEMENT": placement}
    values = run(tmp_path, chain, "check.summary", "director.summary", cores=2, **options)
    assert values["gen.count"] == 2000 == values["meter.summary"]["received"] + queue_drops(values)
    if values["director.summary"]["layout"] == "nearest":
        assert values["check.summary"]["placed_fraction"] > 0.99
