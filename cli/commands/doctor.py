"""Say what this machine offers, and how to get the rest."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from .. import files, machine
from ..doctor import bundle, features, testbed
from ..errors import InputError
from ..parser import Parser
from ..terminal import note

FORMAT = 1


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    parser.option("--nic", metavar="ADDRESS", help="the NIC that you will use, like 0000:17:00.0")
    parser.shared("--cpus", help="the CPUs that will poll it, like 1-8")
    parser.option(
        "--bundle", type=Path, metavar="FILE", help="save what it takes to support this processor"
    )
    parser.shared("--json")


def main(options: Namespace) -> None:
    if options.bundle:
        files.check_output(options.bundle)
        if not options.bundle.parent.is_dir():
            raise InputError(f"there is no folder {options.bundle.parent}: give another --bundle")
    of_testbed = list(testbed.checks(options.nic, options.cpus))
    described, checks = machine.describe(), [*features.checks(), *of_testbed]
    if options.json:
        listed = list(map(asdict, checks))
        print(json.dumps({"format": FORMAT, "machine": described, "checks": listed}, indent=1))
    else:
        print(f"{machine.one_line(described)}\n")
        for check in checks:
            print(f"{'ok' if check.ok else '--'}  {check.name:<17} {check.detail}")
            if check.remedy:
                print(f"{'':<22}-> {check.remedy}")
    if options.bundle:
        files.write_whole(options.bundle, json.dumps(bundle.collect(options.cpus), indent=1) + "\n")
        note(f"Wrote {options.bundle}. It has no host name or address.")
