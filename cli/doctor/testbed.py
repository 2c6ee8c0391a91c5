"""Whether a server is set up as docs/testbed.md says."""

from collections.abc import Iterator

from .. import sysfs
from ..errors import InputError
from ..sysfs import Nic, as_list
from . import Check, check

_FOR_DPDK = ("vfio-pci", "uio_pci_generic", "igb_uio", "mlx5_core")
_LEAST_MEBIBYTES = 256  # FastClick's own pool takes over half of that


def _find(address: str) -> Nic:
    nics = sysfs.nics()
    for nic in nics:
        if address.strip().lower() in (nic.address, nic.address.removeprefix("0000:")):
            return nic
    listed = ", ".join(nic.address for nic in nics) or "none"
    raise InputError(f"there is no NIC at {address!r}: this machine has {listed}")


def _nic(nic: Nic) -> Check:
    facts = [
        nic.model,
        f"bound to {nic.driver or 'no driver'}",
        "on no known node" if nic.node is None else f"on node {nic.node}",
        f"link {nic.link or 'unknown until DPDK starts the port'}",
    ]
    remedy = (
        "check the cable, and bring the interface up"
        if nic.driver in _FOR_DPDK
        else f"for DPDK, unless you log in through it: dpdk-devbind.py -b vfio-pci {nic.address}"
    )
    ready = nic.driver in _FOR_DPDK and nic.link != "down"
    return check(f"NIC {nic.address}", ready, ", ".join(facts), remedy)


def _huge_pages(needed_nodes: set[int]) -> Check:
    free = sysfs.free_huge_mebibytes()
    return check(
        "huge pages",
        all(free.get(node, 0) >= _LEAST_MEBIBYTES for node in needed_nodes),
        ", ".join(f"{mebibytes:,} MiB free on node {node}" for node, mebibytes in free.items()),
        "NICs and memif need them, runs do not: as root, dpdk-hugepages.py --setup 1G",
    )


def _cores(chosen: list[int] | None) -> Iterator[Check]:
    isolated = sysfs.isolated_cpus()
    cpus = chosen or isolated or sysfs.online_cpus()
    shared = as_list(set(cpus) - set(isolated))
    yield check(
        "isolation",
        not shared,
        f"CPU {as_list(isolated)}" if isolated else "none",
        f"other tasks may run on CPU {shared}: boot with isolcpus= and the CPUs that will poll",
    )
    paired = as_list(cpu for cpu in cpus if len(sysfs.siblings_of(cpu)) > 1)
    yield check(
        "SMT",
        not paired,
        f"CPU {paired} each share a core with a sibling" if paired else "off",
        "turn it off in the firmware, or leave each sibling idle",
    )
    governors = {sysfs.governor_of(cpu) for cpu in cpus} - {""}
    yield check(
        "governor",
        governors <= {"performance"},
        ", ".join(sorted(governors)) or "none: the kernel does not set the clock speed",
        "as root, cpupower frequency-set -g performance",
    )


def _nodes() -> Check:
    nodes = {sysfs.node_of(cpu) for cpu in sysfs.online_cpus()}
    sockets = {sysfs.socket_of(cpu) for cpu in sysfs.online_cpus()}
    return check(
        "NUMA",
        len(nodes) <= len(sockets),
        f"nodes: {len(nodes)}, sockets: {len(sockets)}",
        "a node then has only part of its socket's slices: turn sub-NUMA clustering off",
    )


def _fit(nic: Nic, cpus: list[int] | None) -> Check:
    local = [cpu for cpu in sysfs.online_cpus() if nic.node in (None, sysfs.node_of(cpu))]
    suitable = {cpu for cpu in local if cpu == sysfs.siblings_of(cpu)[0] != 0}
    best = as_list(suitable & set(sysfs.isolated_cpus()) or suitable)
    if cpus is None:
        return check("fit", True, f"poll the NIC from some of CPU {best}", "")
    faults = []
    if far := as_list(set(cpus) - set(local)):
        faults.append(f"the NIC's node lacks CPU {far}")
    if twins := as_list(cpu for cpu in cpus if len(set(sysfs.siblings_of(cpu)) & set(cpus)) > 1):
        faults.append(f"CPU {twins} share cores")
    if 0 in cpus:
        faults.append("CPU 0 does the kernel's chores")
    detail = "; ".join(faults) or f"CPU {as_list(cpus)} suit the NIC"
    return check("fit", not faults, detail, f"choose from CPU {best}")


def checks(address: str | None, cpus: list[int] | None) -> Iterator[Check]:
    """`address` and `cpus` are the NIC and the cores that the user means to use, if any."""
    chosen = None if address is None else _find(address)
    if absent := as_list(set(cpus or ()) - set(sysfs.online_cpus())):
        raise InputError(f"there is no CPU {absent}: choose from {as_list(sysfs.online_cpus())}")
    yield _nodes()
    yield from _cores(cpus)
    # FastClick makes a pool on node 0 too.
    yield _huge_pages({0, chosen and chosen.node or 0, *map(sysfs.node_of, cpus or ())})
    yield check(
        "IOMMU",
        sysfs.has_iommu(),
        "on" if sysfs.has_iommu() else "off",
        "vfio-pci needs it, runs do not: enable it in the firmware, and boot with intel_iommu=on",
    )
    yield from map(_nic, [chosen] if chosen else sysfs.nics())
    if chosen:
        yield _fit(chosen, cpus)
