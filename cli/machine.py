"""The machine that measurements run on."""

import hashlib
import os
import platform
import re
from functools import cache
from pathlib import Path

from . import Json, installation
from .errors import InputError

_SC_LEVEL2_CACHE_SIZE = 191  # glibc's, for which Python has no name


def _core_of(cpu: int) -> str:
    """A name that SMT siblings share."""
    try:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def share_a_core(first: int, second: int) -> bool:
    return _core_of(first) == _core_of(second)


def l2_bytes() -> int:
    return int(os.sysconf(_SC_LEVEL2_CACHE_SIZE))


def allowed_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def last_cpu() -> int:
    """The CPU for a measurement that needs only one."""
    return allowed_cpus()[-1]


def cores() -> list[int]:
    """One allowed CPU of each core."""
    return sorted({_core_of(cpu): cpu for cpu in allowed_cpus()}.values())


def doublings(limit: int) -> list[int]:
    """The powers of two up to `limit`, and `limit` itself."""
    return sorted({2**power for power in range(limit.bit_length())} | {limit})


def choose_cpus(wanted: list[int] | None) -> tuple[int, int]:
    """The generator's CPU and the chain's: by default the last two on different cores."""
    allowed = allowed_cpus()
    if len(allowed) < 2:
        raise InputError(
            "too few cores: this needs 2, one to write packets and one to read them, and this "
            f"process may use only CPU {allowed[0]}; widen its affinity or cpuset"
        )
    if wanted is None:
        chain, others = allowed[-1], allowed[:-1]
        apart = [cpu for cpu in others if _core_of(cpu) != _core_of(chain)]
        return (apart or others)[-1], chain
    if len(wanted) != 2 or wanted[0] == wanted[1] or not set(wanted) <= set(allowed):
        raise InputError(f"--cpus needs two different CPUs out of {', '.join(map(str, allowed))}")
    return wanted[0], wanted[1]


@cache
def _click_version() -> str | None:
    """It includes a digest of the program, as every recent FastClick has the same number."""
    if not (program := installation.click()):
        return None
    header = program.parents[1] / "include/click/config.h"
    number = re.search(r'CLICK_VERSION "(.*)"', header.read_text() if header.exists() else "")
    digest = hashlib.sha256(program.read_bytes()).hexdigest()
    return f"{number[1] if number else 'unknown'}, SHA-256 {digest[:12]}"


def describe() -> Json:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpuinfo = {key.strip(): value.strip() for key, _, value in lines}
    return {
        "processor": f"{cpuinfo['model name']} (family {cpuinfo['cpu family']}, "
        f"model {cpuinfo['model']})",
        "cpus": os.cpu_count(),
        "virtual": "hypervisor" in cpuinfo["flags"].split(),
        "kernel": platform.release(),
        "dpdk": installation.DPDK_VERSION,
        "fastclick": _click_version(),
        "nearslice": installation.VERSION,
    }


def one_line(machine: Json) -> str:
    kind = "virtual CPUs" if machine["virtual"] else "CPUs"
    return f"{machine['processor']}, {machine['cpus']} {kind}, DPDK {machine['dpdk']}"
