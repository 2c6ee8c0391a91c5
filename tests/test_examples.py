"""Runs what the manual, the elements' pages and the files in conf/ tell users to type."""

import os
import re
import shutil

import pytest
from support import (
    CLICK_PREFIX,
    COMMAND,
    CPUS,
    DATA,
    SANITIZED,
    SOURCE,
    click_command,
    click_environment,
    examples,
    execute,
    nearslice,
    needs_click,
    needs_data,
    needs_two_cpus,
)

pytestmark = needs_two_cpus

# For each page, the test that runs each of its examples.
RUN_BY = {
    "README.md": ["test_install", "test_examples", "test_install"],
    "docs/commands.md": ["test_examples"] * 3,
    "docs/control.md": ["test_control"] * 4,
    "docs/tutorial.md": ["test_examples"] * 5,
    "docs/experiments.md": ["test_papers"],
    "docs/memory.md": ["test_heap_and_store", "test_heap_and_store", "test_examples"],
    "docs/metron.md": ["test_agent"] * 3,
    "docs/partitioning.md": ["test_examples", "test_partition"],
    "docs/routes.md": ["test_examples"],
    "docs/testbed.md": ["test_npf"],
}
VIRTUAL = "--no-huge -m 512 --no-pci"


def test_every_example_in_the_manual_has_a_test():
    pages = [SOURCE / "README.md", *SOURCE.glob("docs/*.md"), *SOURCE.glob("patches/*.md")]
    counts = {str(page.relative_to(SOURCE)): len(examples(page)) for page in pages}
    assert {page: n for page, n in counts.items() if n} == {p: len(t) for p, t in RUN_BY.items()}


@pytest.fixture
def shell(trace, tmp_path):
    """Runs a script in a folder that has the files which examples name."""
    shutil.copytree(SOURCE / "conf", tmp_path / "conf")
    for name in (
        "campus.pcap",
        "conf/campus.pcap",
        "conf/local/campus.pcap",
        "conf/examples/campus.pcap",
    ):
        shutil.copy(trace, tmp_path / name)
    path = f"{COMMAND.parent}:{CLICK_PREFIX}/bin:{os.environ['PATH']}"

    def run(script, folder="."):
        environment = click_environment(tmp_path) | {"PATH": path}
        return execute("bash", "-ec", script, cwd=tmp_path / folder, env=environment)

    return run


def test_run_and_search(shell):
    run, search, _ = examples("docs/commands.md")
    assert "Against stock" in shell(f"{run.strip()} --runs 1 --loops 1").stdout
    assert (
        "The highest rate"
        in shell(
            f"{search.strip()} --duration 20ms --runs 1 --resolution 50% --loss 90% --p99 1s"
        ).stdout
    )


@needs_click
def test_the_tutorial(shell, tmp_path):
    chain, *steps = examples("docs/tutorial.md")
    (tmp_path / "firewall.click").write_text(chain)
    shell(re.sub(r"(?m)^(nearslice run .*)", r"\1 --runs 2 --duration 20ms", "".join(steps)))
    for figure in ("checksum/figures/differences", "curve/figures/loss"):
        assert (tmp_path / f"{figure}.pdf").exists()
    assert "unchecked.click" in (tmp_path / "checksum/figures/differences.csv").read_text()


@needs_data
def test_probe_import(shell, tmp_path):
    for table in DATA.rglob("*SKX_28-slice.tbl"):
        shutil.copy(table, tmp_path)
    assert int(shell(examples("docs/commands.md")[2]).stdout.split()[-1]) in range(28)


def test_routes(tmp_path):
    (tmp_path / "routes").write_text(examples("docs/routes.md")[0])
    prefixes = re.findall(r"^\S+", nearslice("routes", tmp_path / "routes").stdout, re.MULTILINE)
    assert sorted(prefixes) == [
        "0.0.0.0/0",
        "10.0.0.0/8",
        "10.1.0.0/16",
        "10.2.0.0/16",
        "2001:db8::/32",
    ]


@pytest.mark.skipif(SANITIZED, reason="ASan has a malloc of its own")
def test_exec(shell, tmp_path):
    (tmp_path / "script.py").write_text("print(6 * 7)")
    assert shell(examples("docs/memory.md")[2]).stdout == "42\n"
    assert "placed" in (tmp_path / "stats.json").read_text()


def test_partition(server):
    before = server.mount().snapshot()
    process = server.start("sleep", "60")
    script = examples("docs/partitioning.md")[0].replace("2-3", str(CPUS[0]))
    lines = [line.partition("#")[0].split()[1:] for line in script.splitlines()]
    show, hold, keep, restore = ([w.replace("4711", str(process.pid)) for w in n] for n in lines)
    holder = server.hold(*hold[2:])
    server.run(*keep)
    assert {"web", "batch"} <= set(re.findall(r"\w+", server.run(*show).stdout))
    holder.terminate()
    holder.wait()
    server.run(*restore)
    assert server.snapshot() == before


def commands_in_conf():
    for path in sorted(SOURCE.glob("conf/**/*.*")):
        text = re.sub(r" \\\n//\s*", " ", path.read_text())
        for block in re.findall(r"(?:^(?://|#)   (?:click|nearslice) .*\n)+", text, re.MULTILINE):
            if path.parent.name != "metron":  # which test_metron runs
                script = re.sub(r"^(//|#)   ", "", block, flags=re.MULTILINE).strip()
                folder = "." if "conf/" in script else path.parent.relative_to(SOURCE)
                yield pytest.param(script, folder, id=path.name)


@needs_click
@pytest.mark.parametrize(("script", "folder"), list(commands_in_conf()))
def test_the_commands_at_the_top_of_each_configuration(script, folder, shell):
    """Virtual devices stand for NICs. Tap devices are made in a namespace."""
    devices = (f"--vdev net_{'tap' if 'gateway' in script else 'ring'}{n}" for n in range(2))
    script = re.sub(r"-a 0000:\S+", lambda _: next(devices), script)
    script = re.sub(r"-l 0(-\d)?", lambda _: f"-l {CPUS[0]},{CPUS[1]}", script)
    if "--dpdk" in script and VIRTUAL[:9] not in script:
        script = script.replace("--dpdk", f"--dpdk {VIRTUAL}")
    if "net_tap" in script:
        script = f"unshare --map-root-user --net {script}"
    if re.search(r"gateway|PLACEMENT=nearest", script) and "TRACE" not in script:
        script += " DURATION=0.1"
    script += " --runs 1 --loops 1" * script.startswith("nearslice run")
    printed = shell(script + " SETTLE=0" * ("loadgen.click" in script), folder).stdout
    assert re.search(
        r'^received \d|^nat_drops |"right":[1-9]|^step |^Report: ', printed, re.MULTILINE
    ), printed


def click_examples():
    yield pytest.param(examples("README.md")[1], id="README")
    for header in sorted(SOURCE.glob("elements/*.hh")):
        for text in re.findall(r"^=e\n(.*?)^=a", header.read_text(), re.MULTILINE | re.DOTALL):
            if "CachePartition" not in text:  # which needs CAT, and test_partition runs
                yield pytest.param(text, id=header.stem)


@needs_click
@pytest.mark.parametrize("text", list(click_examples()))
def test_the_click_examples_start(text, trace, tmp_path):
    for name in ("campus", "trace", "requests"):
        shutil.copy(trace, tmp_path / f"{name}.pcap")
    (tmp_path / "routes.txt").write_text("default\n")
    text = re.sub(r"\bfrom_\w+", "Idle", re.sub(r"\bto_\w+|\.\.\.", "Discard", text))
    text = text.replace("wait 10s", "wait 1ms").replace(
        "192.0.2.1 1);", "192.0.2.1 1); Idle -> rt => Discard, Discard;"
    )
    eal = ["--no-huge", "-m512", "--no-shconf", "--vdev=net_ring0"]
    threads = 2 if "RingTestbed(" in text else 1
    command = click_command(f'{text} Script(print "running", stop);', threads=threads, eal=eal)
    if "LoopbackOnly" in text:
        command = ["unshare", "--map-root-user", "--net", *command]
    assert "running" in execute(*command, cwd=tmp_path, env=click_environment(tmp_path)).stdout
