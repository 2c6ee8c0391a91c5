"""A Skylake server's sysfs: resctrl over FUSE, PCI devices, and PMUs whose events count time."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from namespaces import wait_until
from support import COMMAND, nearslice

NIC, DISK = "0000:17:00.0", "0000:5e:00.0"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


class Server:
    def __init__(self, folder, stack):
        self.sys, self.state, self._log = folder / "sys", folder / "state", folder / "changes"
        self.resctrl, self._stack = self.sys / "fs/resctrl", stack
        self.environment = os.environ | {
            "NEARSLICE_SYSFS": str(self.sys),
            "NEARSLICE_STATE": str(self.state),
        }
        self.add_device(NIC, "0000:16:00.0", 0x020000)
        self.disk_port = self.add_device(DISK, "0000:5d:02.0", 0x010802)
        self.add_pmu("cpu", {"caps/pmu_name": "skylake"})
        for name in ("uncore_cha_0", "uncore_imc_0"):
            self.add_pmu(name, {"cpumask": 0})
        for unit, bus in enumerate(("0000:16", "0000:5d")):
            self.add_pmu(f"uncore_iio_{unit}", {"cpumask": 0, "die0": bus})

    def add_device(self, address, port, kind):
        above = self.sys / f"devices/pci{port[:7]}/{port}"
        for folder, number in ((above, 0x060400), (above / address, kind)):
            for name, value in (("class", number), ("vendor", 0x8086), ("device", 0x2030)):
                put(folder / name, hex(value))
            (folder / "config").write_bytes(bytes(0x180) + b"\x91\x11" + bytes(0xE7E))
            link = self.sys / "bus/pci/devices" / folder.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(folder)
        return above

    def add_pmu(self, name, attributes):
        """Type 1 with a config of 0 is perf's CPU clock, which ignores config2."""
        fields = "event umask ch_mask fc_mask".split()
        fields += [f"filter_{one}" for one in ("opc0", "rem", "loc", "nm", "not_nm")]
        formats = {f"format/{field}": "config2:0-63" for field in fields}
        for file, text in ({"type": 1} | formats | attributes).items():
            put(self.sys / "bus/event_source/devices" / name / file, text)

    def mount(self, **settings):
        self.resctrl.mkdir(parents=True)
        script = Path(__file__).with_name("fake_resctrl.py")
        fake = self.start(sys.executable, script, self.resctrl, self._log, json.dumps(settings))
        self._stack.callback(subprocess.run, ["umount", "-lq", self.resctrl], check=False)
        wait_until(lambda: fake.poll() is not None or self.resctrl.is_mount(), "resctrl")
        if fake.returncode is not None:
            pytest.skip(f"cannot mount a FUSE file system: {fake.stderr.read()[-200:]}")
        return self

    def start(self, *command, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            list(map(str, command)), env=self.environment, **streams, **options
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def hold(self, *options):
        process = self.start(COMMAND, "partition", "set", *options)
        while "is set" not in (line := process.stderr.readline()):
            assert line
        return process

    def run(self, *arguments, **options):
        return nearslice(*arguments, env=self.environment, **options)

    def add_group(self, name, **files):
        (self.resctrl / name).mkdir()
        for file, text in files.items():
            put(self.resctrl / name / file, text)

    def changes(self):
        return [line.split() for line in self._log.read_text().splitlines()]

    def snapshot(self):
        groups = [self.resctrl, *(path.parent for path in self.resctrl.glob("*/schemata"))]
        state = {
            group.name: [(group / file).read_text().split() for file in ("schemata", "cpus_list")]
            for group in groups
        }
        tasks = {group.name: (group / "tasks").read_text() for group in groups[1:]}
        return state, tasks, (self.disk_port / "config").read_bytes()[0x180:0x182]


@contextmanager
def server(folder):
    if os.geteuid() != 0:
        pytest.skip("only root can mount the fake resctrl")
    with ExitStack() as stack:
        yield Server(folder, stack)
