"""Run, save and plot the experiments of the papers."""

from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path

from .. import catalogue, files, machine
from ..catalogue import EXPERIMENTS
from ..errors import CommandError, InputError
from ..findings import Findings, UnavailableError
from ..hosts import chains, replay
from ..options import CHAINS, ONE_AT_A_TIME
from ..parser import Parser
from ..process import native_json
from ..reports import index
from ..reports.answer import listed
from ..runner import open_runner, settings_of
from ..terminal import note

_STEPS_FILE = "steps.jsonl"
_WITH_CHAIN = [name for name, entry in EXPERIMENTS.items() if entry.get("takes_chain")]
_WITH_CHAIN_LISTED = listed(_WITH_CHAIN)


def define(parser: Parser) -> None:
    names = EXPERIMENTS | {"all": {"title": "Each in turn"}}
    parser.set_defaults(main=main)
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.epilog = catalogue.listing(names)
    parser.option("name", type=str.lower, choices=list(names), metavar="NAME", help="see below")
    parser.shared("--out", default="results")
    parser.shared("--runs", help="how many times to run each arm (default: 9, or 3 with --quick)")
    parser.shared("--quick", "--fresh")
    parser.shared("--seed", default=1)
    parser.shared("--trace", **ONE_AT_A_TIME)
    parser.shared("--engine", "--set")
    parser.shared("--chain", default=None, help=f"{CHAINS}, for {_WITH_CHAIN_LISTED}")
    parser.option(
        "--hardware", type=Path, metavar="FILE", help="run `a4` with these real workloads"
    )


def _run_one(name: str, options: Namespace) -> None:
    if name not in _WITH_CHAIN:
        options = Namespace(**vars(options) | {"chain": None, "set": None})
    with open_runner(options, f"{name}/{_STEPS_FILE}", keep=True) as runner:
        try:
            findings: Findings = catalogue.definition(EXPERIMENTS[name])(runner)
        except UnavailableError as reason:
            findings = Findings("", [], [f"Skipped: {reason}."], kind="skipped")
            runner.log.restart()
        settings = {"runs": options.runs} | settings_of(options)
        result = findings.result(name, runner.log.started, machine.describe(), settings)
        index.replace_result(options.out / name, result)
        index.publish(options.out / name)


def _check_inputs(options: Namespace) -> None:
    """A wrong option must cost no measurements."""
    for name, paths in {"trace": options.trace or [], "hardware": [options.hardware]}.items():
        if missing := [path for path in files.in_folders(*paths) if not path.is_file()]:
            raise InputError(f"{missing[0]} is not a file: give --{name} the name of one")
    if options.trace:
        replay.check(["stock"], trace=options.trace, rate="max")
    if options.hardware:
        native_json("a4-workloads", {"config": options.hardware})
    engine = replay.choose_engine(options.engine)
    if options.chain or options.set:
        if options.name not in ("all", *_WITH_CHAIN):
            raise InputError(f"--chain and --set are for {_WITH_CHAIN_LISTED}: leave them out")
        chains.load([options.chain or chains.ROUTER], dict(options.set or []), None, engine)


def main(options: Namespace) -> None:
    options.runs = options.runs or (3 if options.quick else 9)
    names = list(EXPERIMENTS) if options.name == "all" else [options.name]
    _check_inputs(options)
    files.protect(*files.in_folders(*options.trace or []), options.hardware, options.chain)
    index.check_outputs(options.out, [options.out / name for name in names])
    for name in names:
        files.check_output(options.out / name / _STEPS_FILE, files.STEPS)
    files.make_folder(options.out)
    failed = []
    for number, name in enumerate(names, 1):
        note(f"Experiment {number} of {len(names)}, {name}: {EXPERIMENTS[name]['title']}")
        try:
            _run_one(name, options)
        except CommandError as error:
            if options.name != "all" or isinstance(error, InputError):
                raise
            note(f"nearslice: {name}: {error}")
            failed.append(name)
        page = index.write(options.out)
    print(f"Index: {page.resolve()}")
    if failed:
        raise CommandError(f"{', '.join(failed)} failed: the same command resumes at the failure")
