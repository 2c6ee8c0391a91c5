"""`nearslice exec` beside the same programs without it."""

import json
import os
import random
import signal
import sys

import pytest
from support import COMMAND, SANITIZED, SOURCE, execute, nearslice

pytestmark = pytest.mark.skipif(SANITIZED, reason="ASan has a malloc of its own")

PYTHON = """
import concurrent.futures, hashlib, json, subprocess
work = lambda n: hashlib.sha256(json.dumps({str(i): [i] * (i % 9) for i in range(n)}).encode())
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    print([one.hexdigest() for one in pool.map(work, range(0, 4000, 100))])
print(subprocess.check_output(["echo", "child"]))"""
CXX = "#include <map>\nint f(std::map<int, int> &m) { return m[3]; }"
LINES = "".join(f"{random.Random(n).random()}\n" for n in range(20000))


@pytest.mark.parametrize(
    ("command", "given"),
    [
        ([sys.executable, "-"], PYTHON),
        (["sort", "--parallel=2"], LINES),
        (["g++", "-O1", "-S", "-xc++", "-", "-o-"], CXX),
    ],
    ids=["python3", "sort", "g++"],
)
def test_a_program_gives_the_same_output_with_its_allocations_placed(command, given, tmp_path):
    options = ["--placement", "nearest", "--stats", tmp_path / "stats", "--", *command]
    done = nearslice("exec", *options, input=given)
    assert done.stdout == execute(*command, input=given).stdout
    counts = json.loads((tmp_path / "stats").read_text())
    if counts["method"] == "none":
        assert "nothing is placed" in done.stderr
    else:
        assert counts["placed_bytes"] == sum(counts["placed_bytes_per_slice"]) > 0
        assert counts["processes"] >= (2 if command[0] == "g++" else 1)


def test_the_malloc_family_forks_and_threads_behave_as_with_glibc(tmp_path):
    program = tmp_path / "family"
    execute("gcc", "-w", "-fno-builtin", SOURCE / "tests/lib/heap/malloc_family.c", "-o", program)
    options = ["--simulate=8", "--placement=slices:2+5", "--arena=4M", "--stats=stats"]
    *ours, slices = nearslice("exec", *options, program, cwd=tmp_path).stdout.splitlines()
    *glibcs, any_slices = execute(program).stdout.splitlines()
    assert ours == glibcs
    assert (slices, any_slices) == ("0x24", "0xff")
    counts = json.loads((tmp_path / "stats").read_text())
    assert counts["processes"] == 21
    assert [n for n, size in enumerate(counts["placed_bytes_per_slice"]) if size] == [2, 5]


@pytest.fixture(scope="module")
def misuse(tmp_path_factory):
    program = tmp_path_factory.mktemp("misuse") / "misuse"
    execute("gcc", "-w", "-fno-builtin", SOURCE / "tests/lib/heap/misuse.c", "-o", program)
    return program


@pytest.mark.parametrize("size", [16, 64])
@pytest.mark.parametrize(
    "fault",
    [
        *("interior", "realloc-interior", "twice", "twice-after-a-write", "twice-after-many"),
        *("twice-after-realloc", "twice-across-threads", "overwritten-link", "none"),
    ],
)
def test_misuse_that_glibc_aborts_on_is_aborted_on(fault, size, misuse):
    status = 0 if fault == "none" else -signal.SIGABRT
    if fault != "twice-across-threads":  # which glibc misses
        execute(misuse, fault, size, status=status)
    options = ["--simulate=8", "--placement=nearest", "--arena=4M", misuse, fault, size]
    assert ("nearslice: " in nearslice("exec", *options, status=status).stderr) == bool(status)


def test_the_program_keeps_its_status_options_and_limits():
    script = 'ulimit -v 200000; sh -c \'echo "$0" "$1"\' "$@"; exit 7'
    options = ["--simulate=8", "--placement=dynamic", "--", "sh", "-c", script, "sh", "--", "-h"]
    done = nearslice("exec", *options, status=7)
    assert (done.stdout, done.stderr) == ("-- -h\n", "")


def test_a_program_may_limit_its_memory_or_bring_its_own_allocator():
    script = "import resource as r; r.setrlimit(r.RLIMIT_AS, (1 << 30,) * 2); bytearray(10 << 20)"
    command = ["exec", "--simulate=8", "--placement=nearest", sys.executable, "-c", script]
    assert not nearslice(*command).stderr
    done = nearslice(*command, env=os.environ | {"LD_PRELOAD": "libjemalloc.so.2"})
    assert "an allocator of its own" in done.stderr


def test_nothing_is_preloaded_or_measured_where_there_are_no_slices(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    execute(COMMAND, "exec", "--placement=nearest", "true", env=environment)
    (cached,) = (tmp_path / "nearslice").iterdir()
    flat = json.loads(cached.read_text()) | {"method": "none", "slices": 0, "cpus": []}
    cached.write_text(json.dumps(flat))
    done = nearslice("exec", "--placement=nearest", "env", env=environment)
    assert "LD_PRELOAD" not in done.stdout
    assert "showed no slices" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--placement=closest true", "unknown placement"),
        ("--simulate=4 --placement=slices:9 true", "out of range"),
        ("--simulate=4 --arena=900T true", "more than is available"),
        ("--placement=stock --stats=/dev/null true", "regular file"),
        ("--placement=stock no-such-program", "cannot run no-such-program"),
        ("", "PROGRAM is required"),
    ],
)
def test_bad_usage_is_named(options, cause):
    assert cause in nearslice("exec", *options.split(), status=2).stderr
