"""Namespaces with only loopback, and huge pages that are reserved for them and given back."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from namespaces import LIFETIME, wait_until
from support import execute

RESERVED = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
PAGES = 256


def free_pages():
    return int(RESERVED.with_name("free_hugepages").read_text())


class Room:
    """Processes in it see its own huge-page and DPDK folders, which vanish with it."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        script = f"""ip link set lo up; mkdir huge; mount -t tmpfs none /var/run
            mount -t hugetlbfs -o pagesize=2M none huge; exec sleep {LIFETIME}"""
        holder = self._keep(["unshare", "--net", "--mount", "sh", "-ec", script], cwd=folder)
        name = Path(f"/proc/{holder.pid}/comm")
        wait_until(lambda: holder.poll() is not None or name.read_text() == "sleep\n", "namespaces")
        if holder.returncode is not None:
            pytest.skip("cannot make namespaces with a huge-page mount")
        self._enter = ["nsenter", f"--target={holder.pid}", "--net", "--mount", f"--wd={folder}"]

    def _keep(self, command, **options):
        process = self._stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self._stack.callback(end, process)
        return process

    def run(self, *command, **options):
        return execute(*self._enter, *command, **options)

    def start(self, log, *command, **options):
        with (self.folder / log).open("w") as output:
            return self._keep([*self._enter, *command], stdout=output, stderr=output, **options)

    def wait_for_log(self, process, log, pattern):
        def said():
            ended, text = process.poll() is not None, (self.folder / log).read_text()
            assert re.search(pattern, text) or not ended, text
            return re.search(pattern, text)

        wait_until(said, pattern)


def children(pid):
    listed = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in listed for child in path.read_text().split()]


def descendants(pid):
    return [one for child in children(pid) for one in (child, *descendants(child))]


def end(process):
    if process.poll() is None:
        for pid in children(process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, 9)
        process.kill()


@contextmanager
def reserved(pages=PAGES):
    if not os.access(RESERVED, os.W_OK):
        pytest.skip("secondary processes need huge pages, and only root can reserve them")
    before = int(RESERVED.read_text())
    try:
        RESERVED.write_text(str(before + pages))
        if free_pages() < pages:
            pytest.skip(f"the kernel could not find {pages} huge pages")
        yield
    finally:
        RESERVED.write_text(str(before))


@contextmanager
def room(folder):
    with reserved(), ExitStack() as stack:
        yield Room(folder, stack)
