"""The huge pages that an agent's processes share.

They are mounted where only those processes see them, so they are free again however the agent ends.
"""

import os
from pathlib import Path

from .. import sysfs
from ..errors import CommandError

_BASE_MEBIBYTES = 192  # FastClick's own pool, and the tables of a chain with routes
_QUEUE_MEBIBYTES = 32
_USUAL_KIB = 2048


def _page_kib(queues: int) -> int:
    """The size of which enough pages are free."""
    needed = _BASE_MEBIBYTES + queues * _QUEUE_MEBIBYTES
    folder = sysfs.root() / "kernel/mm/hugepages"
    free = {
        int(size.name[len("hugepages-") : -len("kB")]): int(sysfs.read(size / "free_hugepages"))
        for size in folder.glob("hugepages-*kB")
    }
    if enough := [kib for kib, pages in free.items() if pages * kib >> 10 >= needed]:
        return max(enough)
    pages, there = (needed << 10) // _USUAL_KIB, free.get(_USUAL_KIB, 0)
    setting = folder / f"hugepages-{_USUAL_KIB}kB/nr_hugepages"
    total = int(sysfs.read(setting) or 0) + pages - there
    raise CommandError(
        f"the agent needs {pages} free huge pages of 2 MiB, and there are {there}: reserve them "
        f"with `echo {total} | sudo tee {setting}`"
    )


def mounting(folder: Path, queues: int, *namespaces: str) -> list[object]:
    """The start of a command that runs the rest of it with huge pages in `folder`."""
    script = f'mount -t hugetlbfs -o pagesize={_page_kib(queues)}K none "$0"; exec "$@"'
    if os.geteuid() != 0:
        raise CommandError("the agent mounts huge pages for its processes: run it as root")
    folder.mkdir(exist_ok=True)
    return ["unshare", "--mount", *namespaces, "sh", "-ec", script, folder]


def joining(pid: int) -> list[object]:
    """The start of a command that runs the rest of it with the huge pages of that process."""
    return ["nsenter", f"--target={pid}", "--mount", "--root", "--wd"]
