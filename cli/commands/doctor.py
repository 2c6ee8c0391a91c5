"""Say what this machine offers, and how to get the rest."""

import json
import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import installation, machine
from ..hosts.fastclick import missing_flow_elements
from ..parser import Parser
from ..process import native_json

FORMAT = 1

_CLICK_FEATURES = {
    "HAVE_DPDK": "DPDK",
    "HAVE_BATCH": "batching",
    "HAVE_USER_MULTITHREAD": "threads",
    "HAVE_DYNAMIC_LINKING": "dynamic linking",
    "HAVE_ZEROCOPY": "zero copy",
}


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    parser.shared("--json")


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: str


def _check(name: str, ok: object, detail: str, remedy: str) -> Check:
    return Check(name, bool(ok), detail, "" if ok else remedy)


def _fastclick() -> Iterator[Check]:
    prefix = Path(installation.CLICK_PREFIX) if installation.CLICK_PREFIX else None
    if not prefix and (buildtool := shutil.which("click-buildtool")):
        prefix = Path(buildtool).resolve().parents[1]
    if not prefix or not (prefix / "bin/click").exists():
        remedy = (
            "install it as the README says and build again; until then, runs use the embedded host"
        )
        yield _check("FastClick", False, "not found", remedy)
        return
    headers = "".join(path.read_text() for path in prefix.glob("include/click/config*.h"))
    has = {
        name: re.search(rf"^#define {macro} 1", headers, re.MULTILINE)
        for macro, name in _CLICK_FEATURES.items()
    }
    yield _check(
        "FastClick",
        all(has.values()),
        f"under {prefix}, with {', '.join(name for name in has if has[name]) or 'too little'}",
        f"install it again with {', '.join(name for name in has if not has[name])}",
    )
    built = installation.click()
    yield _check(
        "package", built, str(installation.PACKAGE) if built else "not built", "./dev build"
    )
    lacking = missing_flow_elements(prefix / "bin/click")
    yield _check(
        "flow elements",
        not lacking,
        f"no {', '.join(lacking)}" if lacking else "present, for bench chain",
        "only bench chain needs them: use a FastClick with the flow subsystem and C++17",
    )


def _huge_pages() -> Check:
    meminfo = dict(re.findall(r"^(\w+):\s+(\d+)", Path("/proc/meminfo").read_text(), re.MULTILINE))
    free, total = (int(meminfo.get(f"HugePages_{kind}", 0)) for kind in ("Free", "Total"))
    return _check(
        "huge pages",
        free,
        f"{free} free of {total}",
        "NICs and memif need them, runs do not: as root, dpdk-hugepages.py --setup 1G",
    )


def _cat(guest: bool) -> Check:
    if any(Path("/sys/fs/resctrl/info").glob("L3*/cbm_mask")):
        return _check("CAT", True, "resctrl is mounted", "")
    if "cat_l3" in Path("/proc/cpuinfo").read_text().split():
        remedy = "as root, mount -t resctrl resctrl /sys/fs/resctrl"
        return _check("CAT", False, "the processor has it, but resctrl is not mounted", remedy)
    remedy = "use bare metal" if guest else "if the processor has it, boot with rdt=l3cat"
    return _check("CAT", False, "not offered", f"placement does not need it; {remedy}")


def _checks() -> Iterator[Check]:
    sources = native_json("sources", {})
    guest, cpus = sources["guest"], len(machine.allowed_cpus())
    yield _check("cores", cpus >= 2, f"{cpus} usable", "runs need 2: widen the affinity or cpuset")
    yield from _fastclick()
    yield _huge_pages()
    yield _check(
        "virtualisation",
        not guest,
        "a guest" if guest else "none: bare metal",
        "slices are found by timing alone; pin the virtual CPUs on the host, so that they stay put",
    )
    yield _check(
        "pagemap",
        not sources["pagemap"],
        sources["pagemap"] or ("readable, but only guest-physical" if guest else "readable"),
        "run as root to use known functions and counters; timing needs neither",
    )
    yield _check(
        "PMU",
        not sources["counters"],
        sources["counters"] or "a lookup counter for each slice",
        "timing works without; on bare metal, load intel_uncore or amd_uncore and run as root",
    )
    yield _cat(guest)


def main(options: Namespace) -> None:
    described, checks = machine.describe(), list(_checks())
    if options.json:
        listed = list(map(asdict, checks))
        print(json.dumps({"format": FORMAT, "machine": described, "checks": listed}, indent=1))
        return
    print(f"{machine.one_line(described)}\n")
    for check in checks:
        print(f"{'ok' if check.ok else '--'}  {check.name:<16}{check.detail}")
        if check.remedy:
            print(f"{'':<20}-> {check.remedy}")
