"""What it takes to add a processor to nearslice, with nothing that names a host or a network.

Every field is chosen here by name, so that nothing else can slip in.
"""

import json
import tempfile
from pathlib import Path

from .. import Json, machine, sysfs
from ..process import native_json

FORMAT = 1
KIND = "nearslice bundle"

_CPUINFO = ("vendor_id", "cpu family", "model", "model name", "stepping", "microcode", "flags")
_CACHE = ("level", "type", "size", "ways_of_associativity", "number_of_sets", "shared_cpu_list")


def _pmus() -> Json:
    return {
        pmu.name: {
            str(path.relative_to(pmu)): sysfs.read(path)
            for pattern in ("cpumask", "caps/pmu_name", "format/*")
            for path in sorted(pmu.glob(pattern))
        }
        for pmu in sorted(sysfs.root().glob("bus/event_source/devices/*"))
    }


def _slices(cpus: list[int] | None) -> Json:
    """Probes from the first usable CPU of each node, unless the user has chosen others."""
    by_node = {sysfs.node_of(cpu): cpu for cpu in reversed(machine.usable_cpus())}
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        saved = Path(scratch) / "profile"
        arguments = {"cpus": cpus or sorted(by_node.values()), "method": "auto", "json": True}
        found = native_json("probe", arguments | {"out": saved})
        return found | {"function": json.loads(saved.read_text()).get("function")}


def collect(cpus: list[int] | None) -> Json:
    described, cpuinfo = machine.describe(), machine.cpuinfo()
    caches = sorted(sysfs.cpu_folder(0).glob("cache/index*"))
    return {
        "format": FORMAT,
        "kind": KIND,
        # A kernel that was built locally may have a host's name after its number.
        "machine": described | {"kernel": described["kernel"].partition("-")[0]},
        "processor": {name: cpuinfo.get(name) for name in _CPUINFO},
        "caches": [{name: sysfs.read(cache / name) for name in _CACHE} for cache in caches],
        "cpus": [
            {
                "cpu": cpu,
                "socket": sysfs.socket_of(cpu),
                "node": sysfs.node_of(cpu),
                "siblings": sysfs.siblings_of(cpu),
            }
            for cpu in sysfs.online_cpus()
        ],
        "pmus": _pmus(),
        "nics": [
            {"model": nic.model, "driver": nic.driver, "node": nic.node} for nic in sysfs.nics()
        ],
        "slices": _slices(cpus),
    }
