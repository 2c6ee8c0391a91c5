"""The server's processors and memory, in the fields and ranges that ONOS's server driver takes."""

import os
import platform
import zlib
from collections.abc import Sequence

from .. import Json, installation, machine, sysfs

_MAX_MHZ = 4500


def memory() -> Json:
    total, free = (
        os.sysconf(name) * os.sysconf("SC_PAGE_SIZE") >> 10
        for name in ("SC_PHYS_PAGES", "SC_AVPHYS_PAGES")
    )
    return {"unit": "kBytes", "used": total - free, "free": free, "total": total}


def _caches(cpu: int, vendor: str) -> list[Json]:
    caches: list[Json] = []
    for folder in sorted(sysfs.cpu_folder(cpu).glob("cache/index*")):
        known = {path.name: sysfs.read(path) for path in folder.iterdir() if path.is_file()}
        caches.append(
            {
                "vendor": vendor,
                "level": f"L{known['level']}",
                "type": known["type"],
                "policy": "Set-Associative",
                "capacity": int(known["size"].removesuffix("K")),
                "sets": int(known["number_of_sets"]),
                "ways": int(known["ways_of_associativity"]),
                "lineLength": int(known["coherency_line_size"]),
            }
        )
    last = max((cache["level"] for cache in caches), default="")
    return [cache | {"shared": int(cache["level"] == last)} for cache in caches]


def _one_module() -> Json:
    """ONOS refuses a server without modules, or one without a speed. 1 stands for unknown."""
    return {
        "type": "DRAM",
        "manufacturer": "unknown",
        "serial": "unknown",
        "capacity": memory()["total"] >> 10,
        **dict.fromkeys(("dataWidth", "totalWidth", "speed", "speedConfigured"), 1),
    }


def server(cpus: Sequence[int]) -> Json:
    """`cpus` are those of the agent's cores."""
    processor, firmware = machine.cpuinfo(), sysfs.root() / "class/dmi/id"
    vendor, caches = processor["vendor_id"], _caches(cpus[0], processor["vendor_id"])
    return {
        "id": f"metron:nfv:dataplane:{platform.node()}",
        "chassisId": zlib.crc32(platform.node().encode()),
        "serial": sysfs.read(firmware / "product_serial") or "unknown",
        "manufacturer": sysfs.read(firmware / "sys_vendor") or vendor,
        "hwVersion": processor["model name"],
        "swVersion": f"nearslice {installation.VERSION}",
        "cpus": [
            {
                "logicalId": core,
                "physicalId": cpu,
                "socket": sysfs.socket_of(cpu),
                "vendor": vendor,
                "frequency": min(round(float(processor["cpu MHz"])), _MAX_MHZ),
            }
            for core, cpu in enumerate(cpus)
        ],
        "cpuCacheHierarchy": {
            "sockets": len({sysfs.socket_of(cpu) for cpu in cpus}),
            "cores": len(cpus),
            "levels": len({cache["level"] for cache in caches}),
            "cpuCaches": caches,
        },
        "memoryHierarchy": {"modules": [_one_module()]},
    }
