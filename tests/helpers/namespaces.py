"""Network namespaces of the test's own, in a user namespace, so that they need no root."""

import subprocess
import time
from pathlib import Path

from support import execute

LIFETIME = "240"


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Host:
    def __init__(self, network, unshare):
        self._network = network
        self.pid = network.keep(subprocess.Popen([*unshare, "sleep", LIFETIME])).pid
        wait_until(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n", "a namespace")
        self.enter = [
            "nsenter",
            f"--target={self.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        self.shell("ip link set lo up")

    def run(self, *command, **options):
        return execute(*self.enter, *command, **options).stdout

    def shell(self, script):
        return self.run("sh", "-ec", f"PATH=$PATH:/usr/sbin:/sbin; {script}")

    def start(self, *command, **options):
        arguments = [*self.enter, "timeout", "--foreground", LIFETIME, *map(str, command)]
        return self._network.keep(subprocess.Popen(arguments, text=True, **options))

    def link(self, name, peer, peer_name):
        self.shell(f"ip link add name {name} type veth peer name {peer_name} netns {peer.pid}")
        for host, device in ((self, name), (peer, peer_name)):
            host.shell(f"ip link set {device} up")

    def wait_for_port(self, port):
        wait_until(lambda: self.run("ss", "-Hlntu", f"sport = {port}"), f"port {port}")


class Network:
    def __init__(self):
        self._processes = []
        self.first = Host(self, ["unshare", "--map-root-user", "--net"])

    def add_host(self):
        return Host(self, [*self.first.enter, "unshare", "--net"])

    def keep(self, process):
        self._processes.append(process)
        return process

    def close(self):
        for process in reversed(self._processes):
            process.terminate()
            process.wait()
