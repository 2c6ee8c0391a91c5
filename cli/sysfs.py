"""What the kernel says of a server's CPUs, memory and NICs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path


def root() -> Path:
    """Tests put a fake in its place."""
    return Path(os.environ.get("NEARSLICE_SYSFS") or "/sys")


def read(path: Path) -> str:
    """Returns an attribute, which is empty if the kernel lacks it or will not say."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _cpus_in(path: Path) -> list[int]:
    spans = (span.split("-") for span in read(path).split(",") if span)
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def as_list(cpus: Iterable[int]) -> str:
    """Writes CPUs as the kernel does, like 0-3,8."""
    runs = groupby(enumerate(sorted(set(cpus))), lambda pair: pair[1] - pair[0])
    spans = ([cpu for _, cpu in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def cpu_folder(cpu: int) -> Path:
    return root() / f"devices/system/cpu/cpu{cpu}"


def online_cpus() -> list[int]:
    return _cpus_in(root() / "devices/system/cpu/online")


def isolated_cpus() -> list[int]:
    return _cpus_in(root() / "devices/system/cpu/isolated")


def siblings_of(cpu: int) -> list[int]:
    """The CPUs of one core."""
    return _cpus_in(cpu_folder(cpu) / "topology/thread_siblings_list") or [cpu]


def socket_of(cpu: int) -> int:
    return int(read(cpu_folder(cpu) / "topology/physical_package_id") or 0)


def node_of(cpu: int) -> int:
    return next((int(link.name[4:]) for link in cpu_folder(cpu).glob("node[0-9]*")), 0)


def governor_of(cpu: int) -> str:
    return read(cpu_folder(cpu) / "cpufreq/scaling_governor")


def free_huge_mebibytes() -> dict[int, int]:
    """By node, in pages of every size."""
    return {
        int(node.name[4:]): sum(
            int(read(size / "free_hugepages")) * int(size.name[10:-2]) >> 10
            for size in node.glob("hugepages/hugepages-*kB")
        )
        for node in sorted(root().glob("devices/system/node/node[0-9]*"))
    }


def has_iommu() -> bool:
    return any(root().glob("class/iommu/*"))


@dataclass(frozen=True)
class Nic:
    address: str
    model: str  # the vendor's number and the device's, like 8086:1572
    driver: str  # the kernel's, which is empty if it has none
    node: int | None
    link: str  # up, down, or empty if the kernel cannot see it


def _nic(folder: Path) -> Nic:
    driver, node = folder / "driver", int(read(folder / "numa_node") or -1)
    interfaces = [*folder.glob("net/*"), *folder.glob("virtio*/net/*")]
    links = {read(interface / "carrier") for interface in interfaces}
    return Nic(
        folder.name,
        ":".join(read(folder / part).removeprefix("0x") for part in ("vendor", "device")),
        driver.resolve().name if driver.exists() else "",
        node if node >= 0 else None,
        "up" if "1" in links else "down" if links else "",
    )


def nics() -> list[Nic]:
    devices = sorted(root().glob("bus/pci/devices/*"))
    return [_nic(folder) for folder in devices if read(folder / "class").startswith("0x02")]
