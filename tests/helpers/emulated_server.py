"""A server that QEMU emulates: two NUMA nodes, an IOMMU, huge pages, isolated cores and NICs.

Even CPUs are on node 0 and odd ones on node 1. Every cable ends in another emulated NIC, so no
packet leaves QEMU.
"""

import os
import re
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import pytest
from support import BUILD, CLICK_PREFIX, SANITIZED, SOURCE

PARTS = BUILD / "server"
PATIENCE = 180  # seconds; one start of the chain takes a tenth of that
NODE_1_MEMORY = 1 << 32  # where it starts, with 2 GiB for each node

on_the_server = [
    pytest.mark.server,
    pytest.mark.skipif(
        not CLICK_PREFIX or SANITIZED or not (PARTS / "initramfs").exists(),
        reason="the emulated server needs FastClick, no sanitizers, and what ./dev test unpacks",
    ),
]
in_server_test = [
    *on_the_server,
    pytest.mark.skipif(not os.environ.get("NEARSLICE_SERVER"), reason="./dev server-test runs it"),
]

_MODELS = {"virtio": "virtio-net-pci,disable-legacy=on,iommu_platform=on"}
_FIRST_BUS = (0x40, 0x80)


@dataclass(frozen=True)
class Nic:
    """`cable` is a number that its two ends share, or a socket to another server."""

    model: str
    node: int
    cable: object


def until(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what()}"
        time.sleep(0.05)


def boot_options(huge_pages):
    """Those that the manual gives, for our CPUs and memory."""
    manual = " ".join(re.findall(r"Boot with `(.*?)`", (SOURCE / "docs/testbed.md").read_text()))
    size, number = huge_pages
    ours = manual.replace("1-8", "1-3").replace("=1G", f"={size}")
    return re.sub(r"hugepages=\d+", f"hugepages={number}", ours)


class Job:
    def __init__(self, server, name):
        self._server, self._name = server, name

    def _read(self, suffix):
        path = self._server.folder / f"{self._name}.{suffix}"
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def stdout(self):
        return self._read("out")

    @property
    def stderr(self):
        return self._read("err")

    @property
    def ended(self):
        return bool(self._read("status"))

    def __str__(self):
        return self._read("sh") + self.stdout + self.stderr + self._server.console()

    def wait_for(self, text):
        until(lambda: self.ended or text in self.stdout + self.stderr, self.__str__)
        assert text in self.stdout + self.stderr, str(self)
        return self

    def wait(self, status=0, patience=PATIENCE):
        until(lambda: self.ended, self.__str__, patience)
        assert int(self._read("status")) == status, str(self)
        return self

    def signal(self, name):
        self._server.run(f"kill -{name} {self._read('pid').strip()} || true")
        return self

    def stop(self):
        return self.signal("INT").wait()

    def counts(self):
        """The lines of a name and a value that it printed."""
        return dict(re.findall(r"^(\S+) (.*)$", self.stdout, re.M))


class Server:
    def __init__(self, folder, nics, stack, gibibytes, huge_pages):
        self.folder, self.addresses, self._numbers, self._jobs = folder, {}, count(), []
        self._monitor, monitor = map(stack.enter_context, socket.socketpair())
        qemu = PARTS / "qemu/usr"
        # With a thread for each CPU, QEMU now and then loses a CPU's timer. With one for all, it
        # changes CPUs at each interrupt, so without ticks a polling CPU would starve the others.
        ticks = "nohz=off skew_tick=1 tsc=reliable no_timer_check"
        kernel = f"console=ttyS0 quiet panic=-1 mitigations=off {ticks}"
        shares = {"host": "/", "extras": PARTS / "guest", "folder": folder}
        words = f"""-nodefaults -display none -no-reboot -machine q35
            -accel tcg,thread=single -cpu max -smp 4,sockets=4
            -m {2 * gibibytes}G -device intel-iommu,intremap=on,aw-bits=48
            -chardev socket,id=monitor,fd={monitor.fileno()} -mon monitor""".split()
        for node, bus in enumerate(_FIRST_BUS):
            words += f"""-object memory-backend-ram,id=memory{node},size={gibibytes}G
                -numa node,nodeid={node},memdev=memory{node},cpus={node},cpus={node + 2}
                -device pxb-pcie,id=node{node},bus_nr={bus},numa_node={node},bus=pcie.0""".split()
        for tag, path in shares.items():
            access = "" if tag == "folder" else ",readonly=on"
            words += [
                "-fsdev",
                f"local,id={tag},path={path},security_model=none,multidevs=remap{access}",
            ]
            words += ["-device", f"virtio-9p-pci,bus=pcie.0,fsdev={tag},mount_tag={tag}"]
        for name, nic in nics.items():
            words += self._plug(name, nic)
        words += ["-L", qemu / "share/qemu", "-L", qemu / "share/seabios"]
        words += ["-kernel", PARTS / "kernel", "-initrd", PARTS / "initramfs"]
        words += ["-append", f"{kernel} {boot_options(huge_pages)} FOLDER={folder}"]
        words += ["-serial", f"file:{folder}/console", "-serial", "stdio"]

        cables = [nic.cable for nic in nics.values() if isinstance(nic.cable, socket.socket)]
        log = stack.enter_context((folder / "qemu.log").open("w"))
        self._qemu = subprocess.Popen(
            [qemu / "bin/qemu-system-x86_64", *words],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[one.fileno() for one in (monitor, *cables)],
            env={"QEMU_MODULE_DIR": qemu / "lib/x86_64-linux-gnu/qemu"},
        )
        stack.enter_context(self._qemu)
        stack.callback(self._qemu.kill)

    def _plug(self, name, nic):
        slot = sum(int(one[5:7], 16) >> 7 == nic.node for one in self.addresses.values())
        self.addresses[name] = f"0000:{_FIRST_BUS[nic.node] + 1 + slot:02x}:00.0"
        port = f"id={name}-port,bus=node{nic.node},chassis={len(self.addresses)},io-reserve=0"
        between_servers = isinstance(nic.cable, socket.socket)
        cable = (
            f"socket,fd={nic.cable.fileno()}" if between_servers else f"hubport,hubid={nic.cable}"
        )
        model = _MODELS.get(nic.model, nic.model)
        return f"""-device pcie-root-port,{port} -netdev {cable},id={name}-cable
            -device {model},id={name},bus={name}-port,netdev={name}-cable,romfile=""".split()

    def console(self):
        logs = (self.folder / name for name in ("qemu.log", "console"))
        return "".join(log.read_text(errors="replace")[-3000:] for log in logs if log.exists())

    def wait_for_boot(self):
        until(
            lambda: (self.folder / "booted").exists() or self._qemu.poll() is not None, self.console
        )
        assert self._qemu.poll() is None, self.console()

    def start(self, script):
        """Runs shell commands as root, in the shared folder. Only an `exec` gets signals."""
        name = f"job{next(self._numbers)}"
        path = f"{BUILD}/bin:{CLICK_PREFIX}/bin:/usr/sbin:/usr/bin"
        settings = f"PATH={path} CLICKPATH={BUILD}/lib: HOME=/root XDG_CACHE_HOME=/run"
        (self.folder / f"{name}.sh").write_text(
            f"cd {self.folder}; echo $$ >{name}.pid; export {settings}\n{script}\n"
        )
        self._qemu.stdin.write(f"{name}\n".encode())
        self._qemu.stdin.flush()
        self._jobs.append(Job(self, name))
        return self._jobs[-1]

    def run(self, script, status=0):
        return self.start(script).wait(status)

    def end_jobs(self):
        for job in [job for job in self._jobs if not job.ended]:
            job.signal("KILL")
            until(lambda job=job: job.ended, job.__str__)

    def bind(self, *names):
        """Hands NICs to DPDK, with the manual's commands."""
        manual = (SOURCE / "docs/testbed.md").read_text()
        load, bind = re.search(r"run `(modprobe .*?)` and `(dpdk-devbind.*?)`", manual).groups()
        self.run(f"{load}; {bind.replace('ADDRESS', ' '.join(map(self.addresses.get, names)))}")

    def set_link(self, state, *names):
        self._monitor.sendall("".join(f"set_link {name} {state}\n" for name in names).encode())

    def click(self, cpus, nics, *words, eal="", environment=""):
        """`words` are Click's own. Processes that share their first NIC share DPDK's memory."""
        devices = " ".join(f"-a {self.addresses[name]}" for name in nics)
        dpdk = f"-l {cpus} {devices} --file-prefix {nics[0]} --no-telemetry {eal}"
        return self.start(
            f"{environment} exec click --dpdk {dpdk} -- {shlex.join(map(str, words))}"
        )


@contextmanager
def emulated_server(folder, nics, gibibytes=2, huge_pages=("2M", 1200)):
    """Its nodes have `gibibytes` each."""
    with ExitStack() as stack:
        server = Server(folder, nics, stack, gibibytes, huge_pages)
        server.wait_for_boot()
        yield server
