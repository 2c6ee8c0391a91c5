"""A resctrl file system over FUSE, with the rules of the kernel's documentation.

    fake_resctrl.py MOUNT LOG SETTINGS

Each change is a line of LOG. Writing N to /.kill ends the process that asks for the Nth change
from then on, once that change is made.
"""

import errno
import json
import os
import re
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

from fusepy import FUSE, FuseOSError, Operations, fuse_get_context

FILES = ("schemata", "cpus", "cpus_list", "tasks", "mode")


class Resctrl(Operations):
    def __init__(self, log, *, ways=11, classes=16, ids=(0,), cdp=False, least=1, cpus=16):
        self.log, self.full, self.ids, self.least = log, 2**ways - 1, ids, least
        self.resources = ["L3DATA", "L3CODE"] if cdp else ["L3"]
        self.classes, self.cpus = classes // len(self.resources), set(range(cpus))
        self.info = {"last_cmd_status": "ok"}
        for name in self.resources:
            self.info |= {
                f"{name}/cbm_mask": f"{self.full:x}",
                f"{name}/min_cbm_bits": least,
                f"{name}/num_closids": self.classes,
                f"{name}/shareable_bits": f"{3 << ways - 2:x}",
            }
        self.groups, self.tasks, self.fuse = {}, {}, 0
        self.groups[""] = self.new_group()
        self.groups[""].cpus = set(self.cpus)

    def new_group(self):
        masks = {(name, id_): self.full for name in self.resources for id_ in self.ids}
        for other in self.groups.values():
            for key, mask in other.masks.items():
                masks[key] &= ~mask if other.mode == "exclusive" else self.full
        return SimpleNamespace(masks=masks, cpus=set(), mode="shareable")

    def refuse(self, why, number=errno.EINVAL):
        self.info["last_cmd_status"] = why
        raise FuseOSError(number)

    def changed(self, *words):
        self.info["last_cmd_status"] = "ok"
        print(*words, file=self.log, flush=True)
        self.fuse -= 1
        if self.fuse == 0:
            os.kill(fuse_get_context()[2], 9)

    def text(self, path):
        if path.startswith("/info/") and path[6:] in self.info:
            return f"{self.info[path[6:]]}\n"
        name, _, file = path[1:].rpartition("/")
        if name not in self.groups or file not in FILES:
            raise FuseOSError(errno.ENOENT)
        group = self.groups[name]
        lines = {
            "schemata": [
                f"{one:>6}:" + ";".join(f"{id_}={group.masks[one, id_]:03x}" for id_ in self.ids)
                for one in self.resources
            ],
            "cpus": [f"{sum(1 << cpu for cpu in group.cpus):08x}"],
            "cpus_list": [",".join(map(str, sorted(group.cpus)))],
            "tasks": [
                t for t, at in self.tasks.items() if at == name and Path(f"/proc/{t}").exists()
            ],
            "mode": [group.mode],
        }
        return "".join(f"{line}\n" for line in lines[file])

    def getattr(self, path, fh=None):
        if path[1:] in (*self.groups, "info", *(f"info/{name}" for name in self.resources)):
            return {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 2}
        return {
            "st_mode": stat.S_IFREG | 0o644,
            "st_size": path != "/.kill" and len(self.text(path)),
        }

    def readdir(self, path, fh):
        if path.startswith("/info"):
            below = (
                key.removeprefix(f"{path}/"[6:]) for key in self.info if key.startswith(path[6:])
            )
            return list({key.split("/")[0] for key in below})
        return [*FILES, *(["info", *filter(None, self.groups)] if path == "/" else [])]

    def read(self, path, size, offset, fh):
        return self.text(path).encode()[offset : offset + size]

    def truncate(self, path, length, fh=None):
        pass

    def mkdir(self, path, mode):
        if "/" in path[1:]:
            raise FuseOSError(errno.EPERM)
        if len(self.groups) >= self.classes:
            self.refuse("Out of CLOSIDs", errno.ENOSPC)
        self.groups[path[1:]] = self.new_group()
        self.changed("mkdir", path[1:])

    def rmdir(self, path):
        self.groups[""].cpus |= self.groups.pop(path[1:]).cpus
        self.tasks = {task: "" if at == path[1:] else at for task, at in self.tasks.items()}
        self.changed("rmdir", path[1:])

    def write(self, path, data, offset, fh):
        name, _, file = path[1:].rpartition("/")
        if file == ".kill":
            self.fuse = int(data)
            return len(data)
        if name not in self.groups:
            raise FuseOSError(errno.ENODEV)
        text = getattr(self, f"set_{file}")(name, data.decode()) or data.decode()
        self.changed(file, name or "/", *text.split())
        return len(data)

    def set_schemata(self, name, text):
        if not text.endswith("\n"):
            raise FuseOSError(errno.EINVAL)
        staged = {}
        for line in text.splitlines():
            resource, _, entries = line.strip().partition(":")
            for entry in entries.split(";"):
                match = re.fullmatch(r"\s*(\d+)=\s*((?:0x)?[0-9a-fA-F]+)\s*", entry)
                key = match and (resource, int(match[1]))
                if key not in self.groups[name].masks or key in staged:
                    self.refuse("Unknown or repeated resource or id")
                mask = staged[key] = int(match[2], 16)
                if mask & ~self.full or not re.fullmatch(f"1{{{self.least},}}0*", f"{mask:b}"):
                    self.refuse("Bad mask")
                for other, group in self.groups.items():
                    if other != name and group.mode == "exclusive" and group.masks[key] & mask:
                        self.refuse("Overlaps with exclusive group")
        self.groups[name].masks |= staged

    def set_mode(self, name, text):
        self.groups[name].mode = text.strip()

    def set_cpus(self, name, text):
        bits = int(text.replace(",", ""), 16)
        self.give(name, {cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1})

    def set_cpus_list(self, name, text):
        spans = (span.split("-") for span in text.strip().split(",") if span)
        self.give(name, {cpu for ends in spans for cpu in range(int(ends[0]), int(ends[-1]) + 1)})

    def give(self, name, cpus):
        dropped = self.groups[name].cpus - cpus
        if cpus - self.cpus or (dropped and not name):
            self.refuse("Can only assign online CPUs, and not drop any from the default group")
        for group in self.groups.values():
            group.cpus -= cpus
        self.groups[""].cpus |= dropped
        self.groups[name].cpus = cpus

    def set_tasks(self, name, text):
        task = int(text) or fuse_get_context()[2]
        if not Path(f"/proc/{task}").exists():
            self.refuse(f"No task {task}", errno.ESRCH)
        self.tasks[task] = name
        return str(task)


if __name__ == "__main__":
    with Path(sys.argv[2]).open("w") as changes:
        fake = Resctrl(changes, **json.loads(sys.argv[3]))
        uncached = {"direct_io": True, "attr_timeout": 0, "entry_timeout": 0}
        FUSE(fake, sys.argv[1], foreground=True, nothreads=True, **uncached)
