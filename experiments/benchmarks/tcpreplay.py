"""LoadGen beside tcpreplay, on a veth pair between two network namespaces of their own."""

import shutil
import struct
from pathlib import Path
from statistics import median

from cli import Json, installation, machine
from cli.errors import CommandError
from cli.hosts.fastclick import Router, library
from cli.outcome import Outcome
from cli.process import run_child
from cli.runner import Dice, Runner, control_of, repeated_by, with_control
from cli.statistics import paired_ratio
from cli.terminal import Table

from .arrivals import gap_errors_ns, times_ns

OURS, PEER = "nearslice", "tcpreplay"
FLAT_OUT = 0
RATES = (FLAT_OUT, 1000, 10_000, 100_000)  # in pps
_FRAMES = 1000
_FLAT_OUT_LOOPS = 500


def _write_trace(path: Path) -> Path:
    """Writes 60-byte UDP frames from the near end of veth.sh to the far end's discard port."""
    ethernet = bytes.fromhex("020000000002 020000000001 0800")
    ip = bytes.fromhex("4500002e 00000000 4011f6bb c0000201 c0000202")
    records = (
        struct.pack("<4I", 0, number, 60, 60)
        + (ethernet + ip + struct.pack("!4H", 10_000 + number, 9, 26, 0)).ljust(60, b"\0")
        for number in range(_FRAMES)
    )
    path.write_bytes(struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))
    return path


def _send(arm: str, pps: int, trace: Path) -> Json:
    """Sends for a second at `pps`, or flat out, and gives what the far end saw."""
    loops = pps // _FRAMES or _FLAT_OUT_LOOPS
    observer, *_, sender = machine.usable_cpus()
    dump = trace.with_name("arrivals.pcap")
    on_veth: list[object] = ["unshare", "--map-root-user", "--net", "sh"]
    on_veth += [installation.CONF / "bench/veth.sh", observer]
    # Flat out, watching every packet would be most of the work.
    watched, stride = ("udp", 1) if pps else ("udp src port 10000", _FRAMES)
    on_veth += [watched, loops * _FRAMES // stride, dump]
    if arm == OURS:
        settings = {"TRACE": trace, "RATE": f"{pps}pps" if pps else "max", "LOOPS": loops}
        graph, devices = [library("bench/to-veth.click")], ["net_pcap0,tx_iface=near"]
        Router(graph, settings, [sender], devices, launcher=on_veth).run([])
    else:
        command = ["taskset", "--cpu-list", sender, "tcpreplay", "--intf1=near", "--preload-pcap"]
        command += [f"--pps={pps}" if pps else "--topspeed", f"--loop={loops}", trace]
        if (done := run_child([*on_veth, *command], 60)).returncode != 0:
            raise CommandError(f"tcpreplay did not deliver its packets:\n{done.stderr.strip()}")
    times = times_ns(dump)
    achieved = stride * (len(times) - 1) * 1e9 / float(times[-1] - times[0])
    return {"pps": achieved} | (gap_errors_ns(times, pps) if pps else {})


def _cells(pps: int, rounds: list[Json]) -> list[str]:
    return [
        f"{median(one[name] for one in rounds):,.0f}" if pps or name == "pps" else ""
        for name in ("pps", "jitter_p50_ns", "jitter_p99_ns")
    ]


def measure(runner: Runner) -> Outcome:
    if not all(map(shutil.which, ("tcpreplay", "dumpcap", "editcap"))):
        raise CommandError("that case needs tcpreplay and dumpcap: install tcpreplay and tshark")
    if len(machine.usable_cpus()) < 2:
        raise CommandError("that case needs two CPUs: widen the affinity, or choose another")
    trace = _write_trace(runner.scratch / "veth.pcap")

    def one_round(pps: int, dice: Dice) -> Json:
        arms = (PEER, OURS) if pps else with_control(PEER, OURS)
        return {arm: _send(repeated_by(arm), pps, trace) for arm in dice.order(arms)}

    runs = runner.sweep(RATES[:1] if runner.options.quick else RATES, one_round)
    top = {arm: [one[arm]["pps"] for one in runs[FLAT_OUT]] for arm in with_control(PEER, OURS)}
    rows = [
        [
            f"{pps:,}" if pps else "flat out",
            *(cell for arm in (OURS, PEER) for cell in _cells(pps, [one[arm] for one in rounds])),
        ]
        for pps, rounds in runs.items()
    ]
    table = Table(
        "On a veth pair: the median rate that arrived, and each gap's error in ns",
        ["pps", "LoadGen", "p50", "p99", PEER, "p50", "p99"],
        rows,
    )
    ratio, control = (paired_ratio(top[arm], top[PEER]) for arm in (OURS, control_of(PEER)))
    details = {"veth": [{"pps": pps, "rounds": rounds} for pps, rounds in runs.items()]}
    return Outcome("tcpreplay --preload-pcap --topspeed", ratio, control, details, [table])
