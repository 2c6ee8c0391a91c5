"""Where the other parts of nearslice are. The build fills in the values between percent signs."""

from pathlib import Path

VERSION = "%VERSION%"
DPDK_VERSION = "%DPDK_VERSION%"
CLICK_PREFIX = "%CLICK_PREFIX%"  # empty if the build found no FastClick
METRON_PREFIX = "%METRON_PREFIX%"  # likewise, for the upstream Metron agent

ROOT = Path(__file__).resolve().parents[3]
COMMAND = ROOT / "bin/nearslice"
NATIVE = ROOT / "libexec/nearslice/nearslice-native"
TIMING = ROOT / "libexec/nearslice/nearslice-timing"
PACKAGE = ROOT / "lib/nearslice.uo"
CONF = ROOT / "share/nearslice/conf"
EXPERIMENTS = ROOT / "share/nearslice/experiments"


def click() -> Path | None:
    """The FastClick that the package was built for. A package fits no other."""
    program = Path(CLICK_PREFIX, "bin/click")
    return program if CLICK_PREFIX and program.exists() and PACKAGE.exists() else None


def upstream_agent() -> tuple[Path | None, Path]:
    """The FastClick that has Metron's own agent, and the package that was built for it."""
    program, package = Path(METRON_PREFIX, "bin/click"), ROOT / "lib/metron/nearslice.uo"
    return (program if METRON_PREFIX and program.exists() and package.exists() else None), package
