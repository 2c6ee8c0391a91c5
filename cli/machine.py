"""The machine that measurements run on."""

import hashlib
import os
import platform
import re
from functools import cache
from pathlib import Path

from . import Json, installation, sysfs
from .errors import InputError

_SC_LEVEL2_CACHE_SIZE = 191  # glibc's, for which Python has no name


def share_a_core(first: int, second: int) -> bool:
    return second in sysfs.siblings_of(first)


def l2_bytes() -> int:
    return int(os.sysconf(_SC_LEVEL2_CACHE_SIZE))


def usable_cpus() -> list[int]:
    """The allowed CPUs, and the isolated ones too unless the user has narrowed the affinity.

    The best for measuring come last: they are isolated, and of one node.
    """
    usable, isolated = os.sched_getaffinity(0), set(sysfs.isolated_cpus())
    if isolated:
        os.sched_setaffinity(0, sysfs.online_cpus())  # which the kernel cuts down to the cpuset
        pinnable = os.sched_getaffinity(0)
        os.sched_setaffinity(0, usable)
        usable = pinnable if pinnable <= usable | isolated else usable
    return sorted(usable, key=lambda cpu: (cpu in isolated, sysfs.node_of(cpu), cpu))


def last_cpu() -> int:
    """The CPU for a measurement that needs only one."""
    return usable_cpus()[-1]


def cores() -> list[int]:
    """One usable CPU of each core, in the same order."""
    usable = usable_cpus()
    last_of_core = {sysfs.siblings_of(cpu)[0]: cpu for cpu in usable}.values()
    return [cpu for cpu in usable if cpu in last_of_core]


def doublings(limit: int) -> list[int]:
    """The powers of two up to `limit`, and `limit` itself."""
    return sorted({2**power for power in range(limit.bit_length())} | {limit})


def choose_cpus(wanted: list[int] | None) -> tuple[int, int]:
    """The generator's CPU and the chain's: by default the last two cores of one node."""
    allowed = usable_cpus()
    if len(allowed) < 2:
        raise InputError(
            "too few cores: this needs 2, one to write packets and one to read them, and this "
            f"process may use only CPU {allowed[0]}; widen its affinity or cpuset"
        )
    if wanted is None:
        chain, others = allowed[-1], allowed[:-1]
        apart = [cpu for cpu in others if not share_a_core(cpu, chain)]
        near = [cpu for cpu in apart if sysfs.node_of(cpu) == sysfs.node_of(chain)]
        return (near or apart or others)[-1], chain
    if len(wanted) != 2 or wanted[0] == wanted[1] or not set(wanted) <= set(allowed):
        raise InputError(f"--cpus needs two different CPUs out of {sysfs.as_list(allowed)}")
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


def cpuinfo() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def describe() -> Json:
    fields = cpuinfo()
    return {
        "processor": f"{fields['model name']} (family {fields['cpu family']}, "
        f"model {fields['model']})",
        "cpus": os.cpu_count(),
        "virtual": "hypervisor" in fields["flags"].split(),
        "kernel": platform.release(),
        "dpdk": installation.DPDK_VERSION,
        "fastclick": _click_version(),
        "nearslice": installation.VERSION,
    }


def one_line(machine: Json) -> str:
    kind = "virtual CPUs" if machine["virtual"] else "CPUs"
    return f"{machine['processor']}, {machine['cpus']} {kind}, DPDK {machine['dpdk']}"
