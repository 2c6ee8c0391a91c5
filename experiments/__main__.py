"""The Python half of the nearslice command."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from . import arguments
from .errors import CommandError, explain
from .interruption import interruptible

INTERRUPTED = 130


def plot_natively(command: str, given: list[str]) -> None:
    """`--plot` is ours, and the other options are the native program's."""
    parser = arguments.Parser(prog=f"nearslice {command}", add_help=False, allow_abbrev=False)
    parser.add_argument("--plot", type=Path, required=True)
    if command == "probe":
        from . import heat_map

        parser.add_argument("--out", type=Path)
        ours, native = parser.parse_known_args(given)
        heat_map.probe_and_plot(ours.plot, ours.out, native)
    else:
        from . import trace_plot

        ours, native = parser.parse_known_args(given)
        trace_plot.info_and_plot(ours.plot, native)


def dispatch() -> None:
    if sys.argv[1:2] in (["probe"], ["trace"]):
        plot_natively(sys.argv[1], sys.argv[2:])
        return

    given = arguments.parse()
    if given.command == "metron":  # which needs none of the slow imports
        from .metron import commands

        commands.run(given)
        return
    if given.command == "npf-results":
        from .papers import testbed

        testbed.print_results(given.role)
        return
    from . import doctor, job, report, search  # now, so that bad usage is answered at once
    from .replay import Setup, Traffic

    def values_for(options: type) -> dict[str, Any]:
        return {field.name: getattr(given, field.name) for field in fields(options)}

    if given.command in ("run", "search"):
        setup, traffic = Setup(**values_for(Setup)), Traffic(**values_for(Traffic))
        if given.command == "run":
            job.run(setup, traffic, job.Options(**values_for(job.Options)))
        else:
            goal = search.Goal(**values_for(search.Goal))
            search.run(setup, traffic, goal, given.out, as_json=given.json)
    elif given.command == "report":
        report.redraw(given.folders)
    elif given.command == "doctor":
        doctor.run(as_json=given.json)
    elif given.command == "experiment":
        from .papers import runner, session

        given.runs = given.runs or (3 if given.quick else 9)
        settings = session.Settings(**values_for(session.Settings))
        runner.run(given.name, given.out, settings, fresh=given.fresh)
    else:
        from . import bench

        bench.run(given)


def main() -> int:
    try:
        with interruptible():
            dispatch()
    except CommandError as error:
        print(f"nearslice: {error}", file=sys.stderr)
        return error.status
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CommandError.status
    except OSError as error:
        print(f"nearslice: {explain(error)}", file=sys.stderr)
        return CommandError.status
    except MemoryError:
        print("nearslice: out of memory: free some, or raise the limit", file=sys.stderr)
        return CommandError.status
    except KeyboardInterrupt:
        print("nearslice: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
