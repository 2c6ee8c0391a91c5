"""Bad input gives one clear message, and an interruption leaves nothing behind."""

import gzip
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import COMMAND, CPUS, each_engine, execute, nearslice, needs_two_cpus

pytestmark = needs_two_cpus


@pytest.fixture
def folder(trace, tmp_path):
    good = trace.read_bytes()
    files = {
        "good": good,
        "empty": b"",
        "text": b"this is not a capture at all\n",
        "header-only": good[:24],
        "huge-record": good[:32] + b"\xff\xff\xff\x7f" + good[36:],
        "bad-gzip": gzip.compress(good)[:10] + b"\xff" * 100,
        "routes": b"10.0.0.0/8\n# fine so far\n10.0.0.300/24\n",
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    return tmp_path


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--trace=missing", "cannot open trace missing"),
        ("--trace=/dev/null", "is not a file"),
        ("--trace=.", "bad-gzip is damaged"),
        ("--trace=empty", "is not a capture"),
        ("--trace=text", "is not a capture"),
        ("--trace=header-only", "has no packets"),
        ("--trace=huge-record", "is damaged after 0 packets"),
        ("--trace=bad-gzip", "data is invalid"),
        ("--routes=routes", "routes, line 3: '10.0.0.300/24'"),
        ("--routes=empty", "has no routes"),
        ("--rate=fast", "'fast' is not a rate"),
        ("--placement=stock,closest", "unknown placement 'closest'"),
        ("--runs=0", "from 1 to 10000"),
        ("--duration=nan", "number of seconds"),
        ("--colour=blue", "unrecognized arguments"),
        ("--cpus=0,0", "two different CPUs"),
        ("--capture=out/result.json", "would overwrite"),
        ("--profile=text", "profile text is damaged"),
        ("--capture=good", "would overwrite"),
        ("--out=good/below", "cannot create"),
    ],
)
def test_bad_input_gives_one_message(options, cause, folder):
    done = nearslice("run", "--trace=good", "--out=out", options, status=2, cwd=folder)
    (message,) = done.stderr.splitlines()
    assert cause in message
    assert not done.stdout
    assert not (folder / "out").exists()


def test_too_few_cores(trace, tmp_path):
    command = [COMMAND, "run", "--trace", trace, "--out", tmp_path]
    (message,) = execute("taskset", "-c", CPUS[0], *command, status=2).stderr.splitlines()
    assert "too few cores" in message


def children_of(pid):
    def parent(stat):
        try:
            return int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            return None

    return [int(s.parent.name) for s in Path("/proc").glob("[0-9]*/stat") if parent(s) == pid]


@each_engine
@pytest.mark.parametrize("target", ["command", "host"])
def test_an_interrupted_job_keeps_its_runs_and_leaves_nothing(engine, target, trace, tmp_path):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    scratch.mkdir()
    options = [f"--engine={engine}", "--placement=nearest", "--runs=50", "--duration=0.3"]
    with subprocess.Popen(
        [COMMAND, "run", "--trace", trace, "--out", out, *options],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
    ) as job:
        assert any("round 1 at" in line for line in job.stderr)
        time.sleep(0.1)
        while not (hosts := children_of(job.pid)):
            assert job.poll() is None
        if target == "command":
            os.killpg(job.pid, signal.SIGINT)  # as a terminal does
        else:
            os.kill(hosts[0], signal.SIGKILL)
        message = job.stderr.read()

    assert job.returncode == (130 if target == "command" else 1)
    assert ("interrupted" if target == "command" else "ended by a signal") in message
    assert "Traceback" not in message
    assert not Path(f"/proc/{hosts[0]}").exists()
    assert not list(scratch.iterdir())
    result = json.loads((out / "result.json").read_text())
    assert result["runs"]
    assert not result["complete"]
    assert "ended early" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("run --placement=stock --loops=1 --runs=50", "result.json"),
        ("run --placement=stock --loops=1 --runs=50 --samples", "result.json"),
        ("experiment memory --runs=50", "memory/steps.jsonl"),
    ],
)
def test_a_full_disk_is_named_and_finished_runs_stay(options, kept, trace, tmp_path):
    size = "32k" if "experiment" in options else "600k" if "samples" in options else "128k"
    script = f"""mkdir disk; mount -t tmpfs -o size={size} none disk || exit 77
        {COMMAND} {options} --trace={trace} --out=disk; status=$?; cp -r disk copy; exit $status"""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("no mount namespace can be made")
    said = execute(*unshare, "sh", "-c", script, cwd=tmp_path, status=1).stderr
    assert "No space left on device" in said
    assert "Traceback" not in said
    assert not list(tmp_path.rglob("*.part"))
    text = (tmp_path / "copy" / kept).read_text()
    assert (
        json.loads(text)["runs"] if "run " in options else json.loads(text.split("\n")[1])["value"]
    )


def test_an_interrupted_job_resumes_with_its_samples(trace, tmp_path):
    options = ["run", "--trace", trace, "--out", tmp_path, "--engine=embedded", "--samples"]
    options += ["--placement=stock", "--runs=3", "--loops=1", "--json"]
    with subprocess.Popen([COMMAND, *options], stderr=subprocess.PIPE, text=True) as job:
        assert any("round 1 at" in line for line in job.stderr)
        job.kill()
    before = json.loads((tmp_path / "result.json").read_text())
    after = json.loads(nearslice(*options).stdout)
    assert (after["complete"], after["started"]) == (True, before["started"])
    assert after["runs"][0] == before["runs"][0]
    named = {
        tmp_path / run["samples_file"]
        for run in after["loopback"] + after["runs"] + after["control"]
    }
    assert named == set(tmp_path.glob("samples/*"))
    assert len(named) == 7
