"""`nearslice partition`, set_partition(), the element and the guest agent, on a fake resctrl."""

import json
import os
import re
import shutil
import signal

import pytest
from support import (
    BUILD,
    COMMAND,
    DATA,
    SOURCE,
    click_command,
    click_environment,
    execute,
    nearslice,
    needs_click,
    needs_data,
)

needs_pqos = pytest.mark.skipif(not shutil.which("pqos"), reason="intel-cmt-cat is not installed")


def classes_entered(server):
    """Each move of a thread, as its id and the ways that it then had."""
    ways, moves = {"/": "default"}, []
    for file, name, *words in server.changes():
        if file == "schemata":
            ways[name] = words[0].rpartition("=")[2]
        elif file == "tasks":
            moves.append((int(words[0]), ways[name]))
    return moves


@needs_data
@pytest.mark.parametrize(
    ("tree", "facts"),
    [
        ("full", [20, 8, "0xc0000", False, [0, 1, 2, 3], 5]),
        ("l2cdp", [12, 4, "0x400", False, [0], 1]),
        ("l2l3mb", [20, 8, "0xc0001", False, [0, 1], 1]),
        ("nomb.cdp", [20, 8, "0xc0000", True, [0, 1, 2, 3], 1]),
        ("nol3", None),
    ],
)
def test_published_trees_are_understood(tree, facts, tmp_path):
    (tmp_path / "fs").mkdir()
    (tmp_path / "fs/resctrl").symlink_to(DATA / f"rdt/resctrl-trees/resctrl.{tree}")
    environment = os.environ | {"NEARSLICE_SYSFS": str(tmp_path), "NEARSLICE_STATE": str(tmp_path)}
    done = nearslice("partition", "--json", env=environment, status=0 if facts else 1)
    if not facts:
        assert "rdt=l3cat" in done.stderr
        return
    shown = json.loads(done.stdout)
    names = ("ways", "most_classes", "ddio_ways", "cdp", "cache_ids")
    assert [*(shown[name] for name in names), len(shown["classes"])] == facts


def test_no_cat_gives_its_cause(server):
    assert re.search(
        "no CAT, as .*(virtual|rdt=l3cat|mount)", server.run("partition", status=1).stderr
    )


@pytest.mark.parametrize(
    "end", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_a_class_is_set_shown_and_undone(server, end):
    server.mount(ids=[0, 2], cdp=True)
    before = server.snapshot()
    other = server.start("sleep", "60")
    holder = server.hold("web", "0=0x0f0;2=3", "--code=1C", "--cpus=2-3,5", f"--pid={other.pid}")
    state, tasks, _ = server.snapshot()
    assert state["web"] == [["L3DATA:0=0f0;2=003", "L3CODE:0=01c;2=01c"], ["2,3,5"]]
    assert tasks["web"] == f"{other.pid}\n"
    picture = server.run("partition").stdout
    assert re.search(r"DD\.{9} +0x600", picture)
    assert re.search(r"\.{3}#{4}\.{4} +0xf0 +web, data, in cache 0, CPUs 2-3,5", picture)
    assert "nothing to restore" in server.run("partition", "restore").stderr

    assert "stop it first" in server.run("partition", "set", "web", "3", "--take", status=2).stderr
    holder.send_signal(end)
    holder.wait()
    if end == signal.SIGKILL:
        assert "has died" in server.run("partition").stderr
        (holder := server.hold("next", "3")).terminate()
        holder.wait()
    assert server.snapshot() == before


def test_other_owners_are_respected_and_a_refusal_changes_nothing(server):
    server.mount(least=2, classes=3)
    other = server.start("sleep", "60")
    server.add_group("theirs", schemata="L3:0=18", cpus_list="4", mode="exclusive", tasks=other.pid)
    before = server.snapshot()
    for options, cause in [
        ("web 0", "out of range"),
        ("web 0x800", "out of range"),
        ("web 0x603", "has a hole"),
        ("web 0x001", "too narrow"),
        ("web ways", "not a mask"),
        ("web 7=3", "no cache with id 7"),
        ("web 0x00c", "theirs holds exclusively"),
        ("web 3 --cpus=4", "another owner's class"),
        ("web 3 --cpus=99", "absent or offline"),
        ("web 3 --cpus=3-1", "list of CPUs"),
        ("web 3 --code=3", "only with CDP"),
        (f"web 3 --pid={other.pid}", "another owner's class"),
        ("theirs 3", "--take"),
        ("../web 3", "cannot name a class"),
    ]:
        assert cause in server.run("partition", "set", *options.split(), status=2).stderr
        assert server.snapshot() == before

    server.run("partition", "set", "web", "3", "--keep")
    assert "all 3 classes" in server.run("partition", "set", "more", "3", status=1).stderr
    server.run("partition", "set", "theirs", "0x0c0", "--take", "--cpus=6", "--keep")
    made = len(server.changes())
    assert (
        "would set web to 0=6"
        in server.run("partition", "set", "web", "6", "--take", "--dry-run").stdout
    )
    assert "would remove class web" in server.run("partition", "restore", "--dry-run").stdout
    assert len(server.changes()) == made
    server.run("partition", "restore")
    assert server.snapshot() == before


def test_a_journal_of_the_first_format_is_undone(server):
    server.mount()
    before = server.snapshot()
    server.add_group("web", cpus_list="3")
    (server.resctrl / "schemata").write_text("L3:0=f\n")
    server.state.mkdir()
    shutil.copy(SOURCE / "tests/formats/journal-1.txt", server.state / "1-1.journal")
    (server.disk_port / "config").write_bytes(bytes(0x180) + b"\x11\x11")
    server.run("partition", "restore")
    assert server.snapshot() == before


@needs_pqos
def test_pqos_reads_what_either_back_end_wrote(server, tmp_path):
    server.mount(cpus=os.cpu_count())
    before = server.snapshot()
    (tmp_path / "filesystems").write_text("nodev\tresctrl\n")
    script = f"""mount --rbind {server.sys}/fs /sys/fs; mount -t tmpfs none /run/lock
        mount --bind {tmp_path}/filesystems /proc/filesystems; exec "$@" """

    def inside(*command):
        return execute("unshare", "-m", "sh", "-ec", script, "sh", *command, env=server.environment)

    inside(COMMAND, "partition", "set", "COS2", "0x0f0", "--cpus=0", "--backend=pqos", "--keep")
    server.run("partition", "set", "COS3", "0x003", "--take", "--keep")
    shown = inside("pqos", "-I", "-s").stdout
    assert re.findall(r"COS([23]) => MASK (\w+)", shown) == [("2", "0xf0"), ("3", "0x3")]
    assert re.search(r"Core 0,.*=> COS2", shown)
    inside(COMMAND, "partition", "restore")
    assert server.snapshot() == before


@pytest.mark.parametrize(
    ("language", "ids", "expected"),
    [
        ("c", "1 1 3 2 7 0", ["f", "f0", "600", "default"]),
        ("c++", "1 0 7", ["f", "default", "600", "default"]),
    ],
)
def test_set_partition_writes_only_when_the_class_changes(
    server, language, ids, expected, tmp_path
):
    program, source = tmp_path / "switches", SOURCE / "tests/lib/partition/switches.c"
    library = [f"-I{BUILD}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lnearslice"]
    execute("g++", "-x", language, source, *library, "-o", program)
    environment = server.environment | {"NEARSLICE_PARTITIONS": "0x00f, 0x0f0, 7=0x600"}
    assert "there is no CAT" in execute(program, "1", env=environment).stdout

    before = server.mount().snapshot()
    assert not execute(program, *ids.split(), env=environment).stdout
    assert [ways for _, ways in classes_entered(server)] == expected
    assert server.snapshot() == before
    execute(program, "1", "raise", env=environment, status=-signal.SIGTERM)
    assert (server.snapshot(), list(server.state.iterdir())) == (before, [])


@needs_click
def test_the_element_switches_once_a_burst(server, tmp_path):
    configuration = """CachePartition(0x7c0 %s);
        source :: InfiniteSource(LIMIT 96, BURST 32, ACTIVE false, STOP true)
            -> inner :: CachePartition(0x00f %s)
            -> CachePartition(0x00F %s) -> passed :: Counter -> Discard;
        DriverManager(wait 50ms, write source.active true, pause, print passed.count)"""
    environment = server.environment | {"CLICKPATH": click_environment(tmp_path)["CLICKPATH"]}

    def click(keyword="", **options):
        command = click_command(configuration.replace("%s", keyword))
        return execute(command[0], command[-1], env=environment, **options)

    assert "REQUIRED false" in click(status=1).stderr
    assert click(", REQUIRED false").stdout == "96\n"
    before = server.mount().snapshot()
    assert click().stdout == "96\n"
    assert [ways for _, ways in classes_entered(server)] == ["7c0"] + ["f", "7c0"] * 3
    assert server.snapshot() == before


@pytest.mark.skipif(not shutil.which("qemu-system-x86_64"), reason="QEMU is not installed")
def test_a_bare_guest_moves_its_virtual_cpus_within_the_allowed_classes(server, tmp_path):
    before = server.mount().snapshot()
    bare = "-m32 -O1 -Wall -Werror -ffreestanding -nostdinc -nostdlib -static -fno-pie".split()
    bare += [f"-I{BUILD}/include", "-Wl,-N,-Ttext=0x100000,--build-id=none"]
    execute("gcc", *bare, SOURCE / "tests/lib/partition/guest.c", "-o", tmp_path / "guest")
    qemu = server.start(
        *"""qemu-system-x86_64 -accel tcg,thread=multi -smp 2 -nodefaults -display none
        -kernel guest
        -serial unix:serial,server=on -qmp unix:qmp,server=on,wait=off -debugcon stdio
        -device isa-debug-exit,iobase=0xf4""".split(),
        cwd=tmp_path,
    )
    server.run(
        "partition", "agent", "1=0x00f,2=0x0f0", "--serial=serial", "--qmp=qmp", cwd=tmp_path
    )
    assert qemu.communicate(timeout=60)[0] == "yyynnyy"
    threads, ways = zip(*classes_entered(server), strict=True)
    assert ways == ("f", "f0", "f0", "default")
    assert threads[0] == threads[1] == threads[3] != threads[2]
    assert qemu.pid not in threads
    assert server.snapshot() == before


def test_the_benchmark_has_a_partitioned_arm_only_with_cat(server):
    bench = ["bench", "partition", "--quick", "--runs=1", "--json"]
    assert json.loads(server.run(*bench).stdout)["ratio"] is None
    before = server.mount().snapshot()
    result = json.loads(server.run(*bench).stdout)
    assert len(result["over_shared"]) == 4
    assert server.snapshot() == before


def test_the_isolation_experiment_gives_its_victim_two_ways(server, tmp_path):
    before = server.mount().snapshot()
    server.run("experiment", "isolation", "--runs=1", "--quick", "--out", tmp_path)
    found = json.loads((tmp_path / "isolation/result.json").read_text())
    if found["kind"] == "skipped":
        pytest.skip(found["notes"][0])
    assert "two ways" in found["charts"][0]["estimates"]
    assert 2 in {
        int(ways, 16).bit_count() for _, ways in classes_entered(server) if ways != "default"
    }
    assert server.snapshot() == before


def test_a_dry_run_may_come_before_the_subcommand(server):
    server.mount()
    assert "would" in server.run("partition", "--dry-run", "set", "web", "3", "--keep").stdout
    assert not server.changes()
