"""The machine that measurements run on."""

import os
import platform
from pathlib import Path

from . import Json, installation
from .errors import InputError


def _core_of(cpu: int) -> str:
    """A name that SMT siblings share."""
    try:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def allowed_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def cores() -> list[int]:
    """One allowed CPU of each core."""
    return sorted({_core_of(cpu): cpu for cpu in allowed_cpus()}.values())


def doublings(most: int) -> list[int]:
    """1, 2, 4 and so on, and `most`."""
    return sorted({2**power for power in range(most.bit_length())} | {most})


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
        "fastclick": installation.click_version(),
        "nearslice": installation.VERSION,
    }


def one_line(machine: Json) -> str:
    kind = "virtual CPUs" if machine["virtual"] else "CPUs"
    return f"{machine['processor']}, {machine['cpus']} {kind}, DPDK {machine['dpdk']}"
