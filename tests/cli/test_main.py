"""What all commands share: how they start, their options, and how they print."""

import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from support import BUILD, COMMAND, SOURCE, execute, nearslice

from cli.main import make_parser
from cli.options import SHARED


@pytest.mark.parametrize(
    "command", ["routes", "trace synth - --packets=1", "exec --placement=stock true"]
)
def test_a_native_command_loads_no_large_library(command):
    done = execute(sys.executable, "-X", "importtime", COMMAND, *command.split())
    loaded = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "matplotlib", "scipy", "rich", "jinja2"}


@pytest.mark.parametrize("start", ["", "trap '' INT HUP;"])
def test_a_program_under_exec_inherits_no_trace_of_python(start):
    def inherited(*prefix):
        script = f'{start} "$@" env; "$@" grep -E "Sig(Blk|Ign)" /proc/self/status'
        environment = {"PATH": os.environ["PATH"], "PYTHONHOME": "/nowhere", "ODD": "a=b\n"}
        return execute("sh", "-c", script, "sh", *prefix, env=environment).stdout

    assert inherited(COMMAND, "exec", "--placement=stock") == inherited()


def parsers(parser):
    yield parser
    for child in parser.subcommands.choices.values() if "subcommands" in vars(parser) else ():
        yield from parsers(child)


def test_a_shared_option_reads_its_value_in_one_way():
    """The exceptions name an output file, one placement, Metron's number of cores, and lists."""
    differing = {
        (parser.prog.split()[1], name)
        for parser in parsers(make_parser())
        for action in parser._actions
        for name in set(action.option_strings) & set(SHARED)
        if action.type != SHARED[name].get("type")
    }
    assert differing == {
        ("trace", "--out"),
        ("exec", "--placement"),
        ("metron", "--cpus"),
        ("metron", "--placement"),
        ("run", "--chain"),
        ("search", "--chain"),
    }


def test_every_command_is_in_the_help_and_in_the_manual():
    listed = set(re.findall(r"^    ([a-z]\S+)", nearslice("--help").stdout, re.MULTILINE))
    modules = {path.stem.replace("_", "-") for path in SOURCE.glob("cli/commands/[!_]*.py")}
    assert listed == modules
    assert all((BUILD / f"share/man/man1/nearslice-{name}.1").exists() for name in modules)
    assert "invalid choice: 'rum'" in nearslice("rum", status=2).stderr


def test_an_output_may_be_given_as_an_option(tmp_path):
    nearslice("trace", "synth", "-o", "one", "--packets=5", cwd=tmp_path)
    nearslice("trace", "convert", "one", "--pad", "two", cwd=tmp_path)
    nearslice("trace", "convert", "--out=three", "one", cwd=tmp_path)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    assert "required: FILE" in nearslice("trace", "synth", status=2).stderr


def on_a_terminal(*arguments, cwd):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    streams = {"stdout": theirs, "stderr": theirs}
    with subprocess.Popen([COMMAND, *arguments], env=environment, cwd=cwd, **streams) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while block := os.read(ours, 65536):
                shown += block
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def test_a_terminal_shows_the_same_figures_as_a_pipe(tmp_path):
    shutil.copy(SOURCE / "tests/formats/result-1.json", tmp_path / "result.json")
    plain, drawn = nearslice("report", tmp_path).stdout, on_a_terminal("report", ".", cwd=tmp_path)
    assert "─" in drawn
    assert not re.search("[─\x1b]", plain)
    figures = re.compile(r"\d[\d,]*\.\d+")
    assert sorted(figures.findall(drawn)) == sorted(figures.findall(plain))


def test_progress_on_a_terminal_is_a_bar(tmp_path):
    shown = on_a_terminal("bench", "partition", "--quick", "--runs=1", cwd=tmp_path)
    assert re.search(r"━.*\[1/2\] round 1: workloads", shown)
