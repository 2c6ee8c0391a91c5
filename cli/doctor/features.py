"""What a machine offers for finding slices, placing packets and partitioning the cache."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .. import installation, machine
from ..hosts.fastclick import missing_flow_elements
from ..process import native_json, run_child
from . import Check, check

_CLICK_FEATURES = {
    "HAVE_DPDK": "DPDK",
    "HAVE_BATCH": "batching",
    "HAVE_USER_MULTITHREAD": "threads",
    "HAVE_DYNAMIC_LINKING": "dynamic linking",
    "HAVE_ZEROCOPY": "zero copy",
}


def _package(click: Path) -> Check:
    """Loads the package, which a FastClick or a processor other than its own may refuse."""
    if not installation.click():
        return check("package", False, "not built", "./dev build")
    done = run_child([click, "--quit", installation.CONF / "parts/package-check.click"], 60)
    failure = done.returncode and (done.stderr.strip().partition("\n")[0] or "it crashed")
    detail = f"does not load: {failure}" if failure else str(installation.PACKAGE)
    return check("package", not failure, detail, "build it again, with this FastClick on PATH")


def _fastclick() -> Iterator[Check]:
    prefix = Path(installation.CLICK_PREFIX) if installation.CLICK_PREFIX else None
    if not prefix and (buildtool := shutil.which("click-buildtool")):
        prefix = Path(buildtool).resolve().parents[1]
    if not prefix or not (prefix / "bin/click").exists():
        remedy = (
            "install it as the README says and build again; until then, runs use the embedded host"
        )
        yield check("FastClick", False, "not found", remedy)
        return
    headers = "".join(path.read_text() for path in prefix.glob("include/click/config*.h"))
    has = {
        name: re.search(rf"^#define {macro} 1", headers, re.MULTILINE)
        for macro, name in _CLICK_FEATURES.items()
    }
    yield check(
        "FastClick",
        all(has.values()),
        f"under {prefix}, with {', '.join(name for name in has if has[name]) or 'too little'}",
        f"install it again with {', '.join(name for name in has if not has[name])}",
    )
    yield _package(prefix / "bin/click")
    lacking = missing_flow_elements(prefix / "bin/click")
    yield check(
        "flow elements",
        not lacking,
        f"no {', '.join(lacking)}" if lacking else "present, for bench chain",
        "only bench chain needs them: use a FastClick with the flow subsystem and C++17",
    )


def _cat(guest: bool) -> Check:
    if any(Path("/sys/fs/resctrl/info").glob("L3*/cbm_mask")):
        return check("CAT", True, "resctrl is mounted", "")
    if "cat_l3" in Path("/proc/cpuinfo").read_text().split():
        remedy = "as root, mount -t resctrl resctrl /sys/fs/resctrl"
        return check("CAT", False, "the processor has it, but resctrl is not mounted", remedy)
    remedy = "use bare metal" if guest else "if the processor has it, boot with rdt=l3cat"
    return check("CAT", False, "not offered", f"placement does not need it; {remedy}")


def checks() -> Iterator[Check]:
    sources = native_json("sources", {})
    guest, cpus = sources["guest"], len(machine.usable_cpus())
    yield check("cores", cpus >= 2, f"{cpus} usable", "runs need 2: widen the affinity or cpuset")
    yield from _fastclick()
    yield check(
        "virtualisation",
        not guest,
        "a guest" if guest else "none: bare metal",
        "slices are found by timing alone; pin the virtual CPUs on the host, so that they stay put",
    )
    yield check(
        "pagemap",
        not sources["pagemap"],
        sources["pagemap"] or ("readable, but only guest-physical" if guest else "readable"),
        "run as root to use known functions and counters; timing needs neither",
    )
    yield check(
        "PMU",
        not sources["counters"],
        sources["counters"] or "a lookup counter for each slice",
        "timing works without; on bare metal, load intel_uncore or amd_uncore and run as root",
    )
    yield _cat(guest)
