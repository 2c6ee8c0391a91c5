"""Input past a limit is refused, in 256 MiB of address space and without a traceback."""

import json
import os
import signal
import subprocess
import time

import pytest
from captures import pcapng_section, zstd
from support import COMMAND, SANITIZED, SOURCE, execute, nearslice, needs_two_cpus, run_job

MIB = 1 << 20
PROFILE = "probe slice-of --profile=f"
A4 = f"a4 {SOURCE}/conf/a4.toml --replay=f"


def bomb(piece, mebibytes):
    """Frames of zstd, which expand to that much of `piece`."""
    return zstd(piece * (MIB // len(piece))) * mebibytes


def refusal(command, folder):
    limit = "" if SANITIZED else "ulimit -v 262144;"
    done = execute("sh", "-c", f"{limit} exec {COMMAND} {command}", cwd=folder, status=2, input="")
    (message,) = done.stderr.splitlines()
    return message


@pytest.mark.parametrize(
    ("command", "make", "cause"),
    [
        (PROFILE, lambda: bomb(b"[", 250), "over 4 MiB"),
        (PROFILE, lambda: b"[" * MIB, "limit of 32 levels"),
        (PROFILE, lambda: json.dumps(dict.fromkeys(range(250_000), 0)).encode(), "no profile"),
        ("routes f", lambda: bomb(b"1 ", 250), "a line of over 1 MiB"),
        ("routes f", lambda: bomb(b"\n", 250), "over 8000000 lines"),
        ("routes f", lambda: bomb(b"#" * 1023 + b"\n", 300), "over 256 MiB"),
        ("routes /dev/zero", bytes, "a line of over 1 MiB"),
        ("metron rules f", lambda: bomb(b"1 ", 250), "a line of over 1 MiB"),
        ("probe import f --out=p", lambda: bomb(b"1 ", 250), "over 4 MiB"),
        ("probe slice-of --profile=intel-2 <f", lambda: bomb(b"1 ", 250), "a line of over 1 MiB"),
        ("trace convert - p --anonymise --key=f", lambda: bomb(b"a", 250), "over 4 KiB"),
        ("trace info f", lambda: zstd(pcapng_section([1] * 70_000, [])), "limit of 65536"),
        ("a4 f --simulate", lambda: bomb(b"a=1\n", 250), "over 256 KiB"),
        ("a4 f --simulate", lambda: b"a." * 50_000 + b"a=1", "a line of over 8 KiB"),
        ("a4 f --simulate", lambda: b"a=" + b"[\n" * 50_000, "nested"),
        (
            "a4 f --simulate",
            lambda: b"[[workload]]\ncores=[" + b'"0-8191",\n' * 20_000 + b"]",
            "each CPU once",
        ),
        (A4, lambda: b"[" * 100_000 + b"\n", "limit of 32 levels"),
        (A4.replace("=f", "=/dev/zero"), bytes, "limit of 256 KiB"),
        ("report f", lambda: b"," * MIB, "past the limits"),
        ("report f", lambda: b"\n" * 60 * MIB, "past the limits"),
    ],
    ids=lambda value: value.split(" /")[0] if isinstance(value, str) else "",
)
def test_a_file_past_its_limits_is_refused(command, make, cause, tmp_path):
    (tmp_path / "f").write_bytes(make())
    assert cause in refusal(command, tmp_path)


@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [
        (b"[" * 100_000, 0, "limit of 32 levels"),
        (b'{"format": 1, "runs": ' + b"[" * 40 + b"]" * 40 + b"}", 0, "limit of 32 levels"),
        (b"[" * MIB, 900 * MIB, "limit of 32 levels"),
        (b"{}", 900 * MIB, "is damaged"),
        (b"{}", 2000 * MIB, "limit of 1 GiB"),
    ],
    ids=["deep", "nested", "deep and large", "large", "too large"],
)
def test_a_result_past_its_limits_is_refused(start, size, cause, tmp_path):
    (tmp_path / "result.json").write_bytes(start)
    os.truncate(tmp_path / "result.json", max(size, len(start)))
    assert cause in refusal("report .", tmp_path)


def test_saved_steps_that_nest_too_deeply_are_refused(tmp_path):
    (tmp_path / "a4").mkdir()
    (tmp_path / "a4/steps.jsonl").write_text('{"format": 1, "a": ' + "[" * 100_000 + "\n")
    assert "32 levels" in nearslice("experiment", "a4", "--out", tmp_path, status=2).stderr


def test_files_well_above_real_use_are_read(tmp_path):
    comments = (b"#" * 16_000 + b"\n") * 1500
    (tmp_path / "routes").write_bytes(zstd(comments + b"10.0.0.0/8\n"))
    assert nearslice("routes", tmp_path / "routes").stdout == "10.0.0.0/8 - 0\n"
    result = json.loads((SOURCE / "tests/formats/result-1.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(result | {"more": [*range(10**6)]}))
    assert "Latency of all packets" in nearslice("report", tmp_path).stdout


@pytest.mark.parametrize(
    ("rate", "cause"),
    [
        (f"{2**64}pps", "0.001 pps to 100 Gpps"),
        ("1e30bps", "out of range"),
        ("0.0001x", "give from 0.001 x"),
        ("-5pps", "positive number"),
    ],
)
def test_a_rate_out_of_range_is_told_the_range(rate, cause, trace, tmp_path):
    done = nearslice("run", "--trace", trace, "--out", tmp_path, f"--rate={rate}", status=2)
    assert cause in done.stderr


@needs_two_cpus
def test_a_low_rate_is_printed_with_its_digits(trace, tmp_path):
    options = ["--engine=embedded", "--placement=stock", "--rate=20pps", "--duration=0.2"]
    (run,) = run_job(trace, tmp_path, *options)["runs"]
    assert run["requested_pps"] == 20
    row = next(
        line.split()
        for line in nearslice("report", tmp_path).stdout.splitlines()
        if line.split()[:3] == ["stock", "1", "4"]
    )
    assert row[6] == "0.0200"
    assert float(row[9]) == pytest.approx(run["received_bps"] / 1e9, rel=0.01)


def test_ctrl_c_at_any_moment_of_the_start_gives_no_traceback(tmp_path):
    """The command waits for its trace for ever, so every delay finds it running."""
    for delay_ms in (0, 3, 6, 10, 15, 20, 30, 45, 70, 100, 150, 250, 400):
        with subprocess.Popen(
            [COMMAND, "trace", "info", "-", "--plot", tmp_path / "p.png"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as job:
            time.sleep(delay_ms / 1000)
            os.killpg(job.pid, signal.SIGINT)
            assert job.wait(60) in (130, -signal.SIGINT), delay_ms
            assert set(job.stderr.read().splitlines()) <= {"nearslice: interrupted"}, delay_ms
