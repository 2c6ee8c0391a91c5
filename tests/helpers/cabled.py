"""LoadGen on node 0 of the emulated server, cabled to a chain on node 1."""

from collections import Counter, namedtuple

from captures import TCP, UDP, ethernet, packet, pcap
from emulated_server import NODE_1_MEMORY, Nic
from support import BUILD, SOURCE

FRAMES = 1500
Header = namedtuple("Header", "cpu physical iova")

# The address bits whose parity gives each bit of the slice on a Xeon E5 with eight, from table 2 of
# Maurice et al., RAID 2015.
_XEON_BITS = (
    (6, 10, 12, 14, 16, 17, 18, 20, 22, 24, 25, 26, 27, 28, 30, 32, 33, 35, 36),
    (7, 11, 13, 15, 17, 19, 20, 21, 22, 23, 24, 26, 28, 29, 31, 33, 34, 35, 37),
    (8, 12, 13, 16, 19, 22, 23, 26, 27, 30, 31, 34, 35, 36, 37),
)
ON_XEON_SLICE_5 = ("PROFILE=intel-8-xeon", "INSIST=true", "PLACEMENT=slices:5")


def xeon_slice(address):
    return sum(sum(address >> bit for bit in bits) % 2 << n for n, bits in enumerate(_XEON_BITS))


def simulated_slice(address):
    return address // 64 % 8


def pairs(*models):
    """For each model, the NICs MODEL-client and MODEL-dut."""
    return {
        f"{model}-{role}": Nic(model, node, cable)
        for cable, model in enumerate(models)
        for node, role in enumerate(("client", "dut"))
    }


def write_trace(server, sizes=(60, 100, 700, 1514)):
    frames = (
        ethernet(
            packet(
                b"x" * (sizes[n % len(sizes)] - 54),
                (TCP, UDP)[n % 7 == 0],
                (f"10.0.0.{n % 250 + 1}", "192.0.2.1"),
            )
        )
        for n in range(FRAMES)
    )
    (server.folder / "trace.pcap").write_bytes(pcap(list(frames)))


def preload(*shims):
    return f"HEADER_LOG=headers LD_PRELOAD={':'.join(f'{BUILD}/obj/{name}.so' for name in shims)}"


def start_chain(server, model, cpus, *parameters, more="", shims=(), eal=""):
    text = f'require(library {SOURCE}/conf/router-napt-lb.click); Script(print "ready"); {more}'
    environment = preload("physical-log", *shims)
    words = ("-e", text, *parameters)
    return server.click(cpus, [f"{model}-dut"], *words, eal=eal, environment=environment).wait_for(
        "ready\n"
    )


def start_replay(server, model, *parameters, eal=""):
    settings = dict(
        one.split("=") for one in ("RATE=1kpps", "SETTLE=0.2", "DRAIN=0.7", *parameters)
    )
    words = (SOURCE / "conf/loadgen.click", *map("=".join, settings.items()))
    return server.click(2, [f"{model}-client"], *words, eal=eal)


def headers(server):
    """Where each header arrived, as the kernel's page tables say. All must be on node 1."""
    lines = (server.folder / "headers").read_text().splitlines()
    found = [Header(*map(int, line.split())) for line in lines]
    assert min(one.physical for one in found) >= NODE_1_MEMORY
    return found


def slices_by_cpu(server, slice_of):
    return Counter((one.cpu, slice_of(one.physical)) for one in headers(server))
