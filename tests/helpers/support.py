"""Paths and helpers for tests that drive the built product as a user would."""

import csv
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NEARSLICE_BUILD", SOURCE / "build"))
COMMAND = BUILD / "bin/nearslice"
CLICK_PREFIX = os.environ.get("NEARSLICE_CLICK_PREFIX", "")
SLOW = bool(os.environ.get("NEARSLICE_SLOW"))
SANITIZED = bool(os.environ.get("NEARSLICE_SANITIZED"))
DATA = SOURCE.parent / "shared/data"
CPUS = sorted(os.sched_getaffinity(0))


def click_has(macro):
    """Whether FastClick was configured with what this macro stands for."""
    header = Path(CLICK_PREFIX, "include/click/config-userlevel.h")
    return bool(CLICK_PREFIX) and f"#define {macro} 1" in header.read_text()


# Where its packets are mbufs, FastClick makes its own pool even if there is no device.
CLICK_POOL_MIB = 272 * click_has("CLICK_PACKET_USE_DPDK")

needs_click = pytest.mark.skipif(not CLICK_PREFIX, reason="built without FastClick")
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="no public data in ../shared/data")
needs_tshark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="only one CPU")
each_engine = pytest.mark.parametrize(
    "engine", ["embedded", pytest.param("click", marks=needs_click)]
)


def execute(*command, status=0, timeout=300, **options):
    done = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def nearslice(*arguments, **options):
    return execute(COMMAND, *arguments, **options)


def examples(page):
    """The fenced blocks of a page of the manual."""
    return re.findall(r"^```\S+\n(.*?)^```", (SOURCE / page).read_text(), re.M | re.S)


def run_job(trace, out, *options, drawn=False):
    """One pass under one placement, unless `options` say otherwise."""
    defaults = ["--runs=1", "--loops=1", "--placement=nearest", "--rate=20kpps"]
    command = [COMMAND] if drawn else [sys.executable, Path(__file__).with_name("undrawn.py")]
    words = ["run", "--trace", trace, "--out", out, *defaults, *options]
    execute(*command, *words, env=os.environ | {"NEARSLICE_BUILD": str(BUILD)})
    return json.loads((out / "result.json").read_text())


def tshark(capture, *arguments):
    checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
    return execute("tshark", "-nr", capture, *checks, *arguments).stdout.splitlines()


def tshark_fields(capture, *fields):
    lines = tshark(capture, "-Tfields", "-Eoccurrence=f", *(f"-e{field}" for field in fields))
    return [tuple(line.split("\t")) for line in lines]


def bad_checksums(capture):
    protocols = ("ip", "tcp", "udp", "icmp", "icmpv6")
    return len(tshark(capture, "-Y", "||".join(f"{name}.checksum.status==0" for name in protocols)))


def read_frames(path):
    """Of a little-endian pcap file."""
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        (length,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16 : at + 16 + length])
        at += 16 + length
    return frames


def write_frames(path, frames):
    records = (struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(struct.pack("<IHHQII", 0xA1B2C3D4, 2, 4, 0, 65535, 1) + b"".join(records))


def click_command(configuration, *handlers, threads=1, eal=()):
    lcores = ",".join(f"{n}@{CPUS[n % len(CPUS)]}" for n in range(threads))
    return [
        f"{CLICK_PREFIX}/bin/click",
        "--dpdk",
        f"--lcores={lcores}",
        *(eal or ["--no-huge", f"-m{128 + CLICK_POOL_MIB}", "--no-shconf"]),
        *["--no-pci", "--no-telemetry", "--log-level=error", "--"],
        f'--expression=require(package "nearslice"); {configuration}',
        *(f"--handler={handler}" for handler in handlers),
    ]


def click_environment(folder):
    return os.environ | {"CLICKPATH": f"{BUILD}/lib:", "RUNTIME_DIRECTORY": str(folder)}


def handler_values(output):
    """Of two or more handlers that give JSON."""
    return {name: json.loads(text) for name, text in re.findall(r"^(\S+):\n(.*)$", output, re.M)}


def replay(folder, capture, generator="", link="", **options):
    """LoadGen into LatencyMeter over a TestLink, so on a simulated clock."""
    if isinstance(capture, bytes):
        (folder / "trace").write_bytes(capture)
        capture = "trace"
    configuration = f"""gen :: LoadGen({capture}, CLOCK link, STOP true, {generator})
        -> link :: TestLink({link})
        -> meter :: LatencyMeter(SOURCE gen, CLOCK link, CAPTURE back, SAMPLES samples.csv,
                                 SAMPLES_HELD 50000);"""
    command = click_command(configuration, "gen.trace", "gen.summary", "meter.summary")
    done = execute(*command, cwd=folder, env=click_environment(folder), **options)
    trace, sent, meter = handler_values(done.stdout).values()
    with (folder / "samples.csv").open() as table:
        samples = [
            {name: int(text) if text.isdigit() else text for name, text in row.items()}
            for row in csv.DictReader(table)
        ]
    frames = read_frames(folder / "back")
    return SimpleNamespace(
        trace=trace, sent=sent, meter=meter, samples=samples, frames=frames, said=done.stderr
    )
