"""Where the other parts of nearslice are, as the launcher tells us."""

import os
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
