"""Show, set or restore cache partitions."""

from argparse import SUPPRESS, Namespace
from collections.abc import Sequence

from .. import native, values
from ..parser import Main, Parser


def _native(name: str, *taken: str) -> Main:
    def main(options: Namespace) -> None:
        native.become(f"partition-{name}", {one: getattr(options, one) for one in taken})

    return main


def _process_ids(text: str) -> Sequence[int]:
    return [values.whole(0)(part) for part in text.split(",")]


def set_class(options: Namespace) -> None:
    cpus = None if options.cpus is None else ",".join(map(str, options.cpus))
    native.become("partition-set", vars(options) | {"cpus": cpus, "json": None})


def define(parser: Parser) -> None:
    show = _native("show", "backend", "dry_run", "json")
    parser.set_defaults(main=show)
    parser.shared("--backend", "--dry-run", "--json")

    # An option may also follow the subcommand, which must not undo one that came before it.
    about = "Draw the ways and the classes. This is the default."
    parser.subcommand("show", about, show).shared(
        "--backend", "--dry-run", "--json", default=SUPPRESS
    )

    setter = parser.subcommand("set", "Give a class its ways, until this is stopped.", set_class)
    setter.positional("name", "NAME", "a new class, or default")
    setter.positional("ways", "WAYS", "a mask like 0x0f0, or one for each cache like '0=f0;1=f'")
    setter.option("--code", metavar="WAYS", help="under CDP, the ways for code")
    setter.shared("--cpus", help="the CPUs of the class, like 0-3,8")
    setter.option("--pid", type=_process_ids, action="extend", help="the processes of the class")
    setter.flag("--keep", help="end at once, and leave the change until `partition restore`")
    setter.flag("--take", help="change a class that exists")
    setter.shared("--backend", "--dry-run", default=SUPPRESS)

    about = "Undo the changes that were kept, or that a crash left."
    restore = parser.subcommand("restore", about, _native("restore", "dry_run"))
    restore.shared("--dry-run", default=SUPPRESS)

    about = "Serve a QEMU guest's requests for partitions."
    agent = parser.subcommand("agent", about, _native("agent", "partitions", "serial", "qmp"))
    agent.positional("partitions", "PARTITIONS", "those that it may use, like 1=0x00f,2=0x0f0")
    agent.option("--serial", required=True, metavar="SOCKET", help="the guest's serial port")
    agent.option("--qmp", required=True, metavar="SOCKET", help="QEMU's monitor")
