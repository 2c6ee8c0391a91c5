"""Hot-swapping a configuration gives back the memory of the one that it replaces."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import SANITIZED, click_command, click_environment, needs_click

pytestmark = needs_click

SOURCE = "gen :: LoadGen(trace, RATE 100kpps, LOOPS 0, QUIET true{})"
CONFIGURATIONS = {
    "LoadGen": SOURCE.format("") + " -> Discard;",
    "queued packets": SOURCE.format("")
    + " -> queue :: Queue(64) -> RatedUnqueue(50000) -> Discard;",
    "SlicePool": "SliceInfo(SIMULATE 4); pool :: SlicePool(PLACEMENT nearest);"
    + SOURCE.format(", POOL pool")
    + " -> SliceCheck(pool) -> Discard;",
    "SliceKVS": "SliceInfo(SIMULATE 4);"
    + SOURCE.format("")
    + " -> CheckFrame -> SliceKVS(FILL 50000, PLACEMENT nearest) -> Discard;",
    "the chain": SOURCE.format("")
    + " -> CheckFrame -> RouteLookup(GENERATE 10) -> NAPT(203.0.113.1, CAPACITY 20000)"
    + " -> FlowBalancer(198.51.100.1, CAPACITY 20000) -> LatencyMeter;",
}


@contextmanager
def router(configuration, folder):
    """Yields the process, and a function that sends it a command of ControlSocket's."""
    command = [*click_command(configuration), "--allow-reconfigure", "--unix-socket=control"]
    with (
        subprocess.Popen(command, cwd=folder, env=click_environment(folder)) as click,
        socket.socket(socket.AF_UNIX) as stream,
    ):
        try:
            while stream.connect_ex(str(folder / "control")):
                assert click.poll() is None
                time.sleep(0.02)
            stream.settimeout(60)
            lines = stream.makefile()
            lines.readline()

            def ask(request):
                stream.sendall(request.encode())
                answer = lines.readline()
                assert answer.startswith("200"), answer + "".join(lines.readline() for _ in "ab")
                return lines.read(int(lines.readline().split()[1])) if "READ" in request else ""

            yield click, ask
        finally:
            click.kill()


def resident_mebibytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_swapped_out_element_frees_its_memory(name, trace, tmp_path):
    """DPDK has 128 MiB, which 25 pools would overflow."""
    (tmp_path / "trace").symlink_to(trace)
    with router(CONFIGURATIONS[name], tmp_path) as (click, ask):
        sizes = []
        for number in range(25):
            text = f'require(package "nearslice"); {CONFIGURATIONS[name]} s{number} :: Idle;'
            ask(f"WRITEDATA hotconfig {len(text)}\r\n{text}")
            while f"s{number}\n" not in ask("READ list\r\n") or ask("READ gen.count\r\n") == "0":
                time.sleep(0.005)
            sizes.append(resident_mebibytes(click))
    assert SANITIZED or sizes[-1] - max(sizes[:10]) < 15
