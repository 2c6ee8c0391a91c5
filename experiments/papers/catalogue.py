"""Each experiment, beside what its paper found."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Paper:
    citation: str
    hardware: str


@dataclass(frozen=True)
class Entry:
    definition: str  # module.function, in this package
    title: str
    paper: Paper
    figure: str
    published: str


_FARSHIN = (
    'Farshin et al., "Make the Most out of Last Level Cache in Intel Processors", EuroSys 2019'
)
_HASWELL = Paper(_FARSHIN, "Xeon E5-2667 v3, with 8 cores and 8 slices of 2.5 MB")
_HASWELL_NIC = Paper(_FARSHIN, "two Xeon E5-2667 v3 servers, ConnectX-4 at 100 Gbit/s, DDIO")
_SKYLAKE = Paper(_FARSHIN, "Xeon Gold 6134, with CAT")
_NUCALLOC = Paper("Soori et al., NUCAlloc, ICS 2024", "Xeon E5-2650 and E5-2670 v3")
_A4 = Paper("Park et al., A4, ISCA 2025", "Xeon Gold 6140, with a 100 Gbit/s NIC and NVMe drives")
_PURDUE = Paper(
    'Liu et al., "Improving cache allocation for networking applications using fine-grained cache '
    'partitioning and unikernels", Purdue University',
    "an Intel host with CAT and DDIO, running unikernels under KVM",
)

CATALOGUE = {
    "access-time": Entry(
        "slices.access_time",
        "Access time to each slice",
        _HASWELL,
        "Figure 5",
        "Reads differ by up to about 20 cycles. Writes do not differ.",
    ),
    "slice-speedup": Entry(
        "slices.speedup",
        "Speed-up in each slice",
        _HASWELL,
        "Figure 6",
        "With 1.375 MB of data, near slices beat contiguous memory and far ones lose to it.",
    ),
    "working-set": Entry(
        "slices.working_set",
        "Speed-up by working-set size",
        _HASWELL,
        "Figure 7",
        "On 8 cores, the nearest slice wins while each core's data fit in it.",
    ),
    "kvs": Entry(
        "store.run",
        "Key-value store",
        _HASWELL,
        "Figure 8",
        "Up to 12.2% more transactions with skewed keys: about 160 cycles each against 194.",
    ),
    "memory": Entry(
        "packets.memory",
        "Memory spent on placement",
        _HASWELL,
        "Section 4.2",
        "The headroom of an mbuf grows to 256 bytes at the median, and to 832 at most.",
    ),
    "low-rate": Entry(
        "packets.low_rate",
        "Forwarding 64 bytes at 1,000 pps",
        _HASWELL_NIC,
        "Figure 12",
        "The higher percentiles fall by about 20%, or 1 µs.",
    ),
    "forwarding": Entry(
        "packets.forwarding",
        "Forwarding under load",
        _HASWELL_NIC,
        "Figure 13 and Table 3",
        "Tail latency falls on 8 cores, which carry 76.58 Gbit/s of a campus trace.",
    ),
    "chain": Entry(
        "packets.chain",
        "Router-NAPT-LB under load",
        _HASWELL_NIC,
        "Figure 14",
        "At 75.94 Gbit/s on 8 cores, the tail falls by up to 21.5%, or 119 µs, and the mean by 6%.",
    ),
    "knee": Entry(
        "packets.knee",
        "99th percentile against throughput",
        _HASWELL_NIC,
        "Figure 15",
        "The tail grows linearly up to 37 Gbit/s, and quadratically from there.",
    ),
    "isolation": Entry(
        "isolation.run",
        "Slice isolation against CAT",
        _SKYLAKE,
        "Figure 17",
        "Beside a noisy neighbour, one slice is about 11% faster than two ways.",
    ),
    "slice-capacity": Entry(
        "containers.capacity",
        "Capacity of a slice",
        _NUCALLOC,
        "Figure 8",
        "Latency rises past about 35,000 nodes, so the allocator's threshold is 30,000.",
    ),
    "policies": Entry(
        "containers.policies",
        "Allocation policies by container size",
        _NUCALLOC,
        "Figures 10 to 13",
        "The gain peaks at 13% to 20%, while a container fits the slices that it is given.",
    ),
    "threads": Entry(
        "containers.threads",
        "Allocation on several threads",
        _NUCALLOC,
        "Figure 14",
        "The gain is 15% on 8 threads.",
    ),
    "a4": Entry(
        "a4.run",
        "Contention with I/O, and A4's stages",
        _A4,
        "Figures 3 and 13",
        "Three sets of ways contend with I/O. A4 makes workloads of high priority 51% faster.",
    ),
    "partitions": Entry(
        "partitions.run",
        "Partitions inside an application",
        _PURDUE,
        "Figures 4 to 7",
        "Some workloads gain about 10%, but not consistently.",
    ),
}


def saved_in(out: Path) -> list[Path]:
    """The folders of the experiments that `out` holds."""
    return [out / name for name in CATALOGUE if (out / name / "result.json").is_file()]
