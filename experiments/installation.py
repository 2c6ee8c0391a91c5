"""Where the other parts of nearslice are, as the launcher tells us."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

ROOT = Path(os.environ.get("NEARSLICE_ROOT", "build"))
NATIVE = ROOT / "libexec/nearslice/nearslice-native"
PACKAGE = ROOT / "lib/nearslice.uo"
CONF = ROOT / "share/nearslice/conf"
VERSION = os.environ.get("NEARSLICE_VERSION", "unknown")
DPDK_VERSION = os.environ.get("NEARSLICE_DPDK_VERSION", "unknown")


def click_prefix() -> Path | None:
    prefix = os.environ.get("NEARSLICE_CLICK_PREFIX")
    return Path(prefix) if prefix else None


def click() -> Path | None:
    """The FastClick that the package was built for. A package fits no other."""
    prefix = click_prefix()
    program = (prefix or Path()) / "bin/click"
    return program if prefix and program.exists() and PACKAGE.exists() else None


@cache
def click_version() -> str | None:
    """With a digest of the program, as every FastClick of the last years has the same number."""
    if not (program := click()):
        return None
    header = program.parents[1] / "include/click/config.h"
    number = re.search(r'CLICK_VERSION "(.*)"', header.read_text() if header.exists() else "")
    digest = hashlib.sha256(program.read_bytes()).hexdigest()
    return f"{number[1] if number else 'unknown'}, SHA-256 {digest[:12]}"
