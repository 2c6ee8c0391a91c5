"""No command destroys an input or another program's file, or mixes two jobs' results."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from support import (
    COMMAND,
    SOURCE,
    click_command,
    click_environment,
    execute,
    nearslice,
    needs_click,
    needs_two_cpus,
    run_job,
)

QUICK_RUN = "--runs=1 --loops=1 --placement=stock --engine=embedded"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def inputs(trace, tmp_path):
    """Each input is also reached by a symbolic link and by a hard one."""
    shutil.copy(trace, tmp_path / "trace")
    shutil.copy(SOURCE / "conf/a4.toml", tmp_path / "config")
    shutil.copy(SOURCE / "tests/formats/profile-1.json", tmp_path / "profile")
    shutil.copy(SOURCE / "tests/formats/a4-samples-1.jsonl", tmp_path / "samples")
    (tmp_path / "key").write_text("ab" * 32)
    (tmp_path / "routes").write_text("0.0.0.0/0\n")
    (tmp_path / "table").write_text("2\n46\n2aaaaaaaa000\n")
    (tmp_path / "script").write_text("true\n")
    (tmp_path / "out").mkdir()
    return tmp_path


@pytest.mark.parametrize("link", [os.symlink, os.link], ids=["symbolic", "hard"])
@pytest.mark.parametrize(
    ("command", "source", "output"),
    [
        ("trace convert trace x", "trace", "x"),
        ("trace convert - x <trace", "trace", "x"),
        ("trace convert trace - >>x", "trace", "x"),
        ("trace convert trace x --anonymise --key=key", "key", "x"),
        ("trace synth x --fit=trace", "trace", "x"),
        ("trace split trace out", "trace", "out/part-1.pcap"),
        ("trace info trace --plot=x.png", "trace", "x.png"),
        ("probe import table --out=x", "table", "x"),
        ("exec --placement=stock --stats=x -- sh script", "script", "x"),
        ("exec --placement=stock --stats=x --profile=profile true", "profile", "x"),
        ("a4 config --simulate --record=x", "config", "x"),
        ("a4 config --replay=samples --record=x", "samples", "x"),
        ("run --trace=trace --out=out --capture=x", "trace", "x"),
        ("run --trace=- --out=out --capture=x <trace", "trace", "x"),
        ("run --trace=trace --out=out --capture=x --profile=profile", "profile", "x"),
        ("run --trace=trace --out=out", "trace", "out/result.json"),
        ("run --trace=trace --out=out --routes=routes", "routes", "out/report.html"),
        ("search --trace=trace --out=out", "trace", "out/search.json"),
        ("experiment a4 --trace=trace --out=out", "trace", "out/index.html"),
    ],
)
def test_no_command_writes_over_its_input(command, source, output, link, inputs):
    link(inputs / source, inputs / output)
    before = contents(inputs)
    said = execute("sh", "-c", f"{COMMAND} {command}", cwd=inputs, status=2).stderr
    assert "would overwrite" in said
    assert contents(inputs) == before


def test_an_input_is_not_its_own_output_by_the_same_name(inputs):
    nearslice("trace", "convert", "trace", "./trace", cwd=inputs, status=2)
    assert "one file" in nearslice("probe", "--out=x.png", "--plot=x.png", status=2).stderr


@needs_two_cpus
def test_an_input_named_like_a_draft_survives(trace, tmp_path):
    for name in ("c.pcap.part", "c.pcap.1.part", "result.json.part"):
        shutil.copy(trace, tmp_path / name)
    before = contents(tmp_path)
    options = ["--placement=stock", "--engine=embedded", "--capture", tmp_path / "c.pcap"]
    run_job(tmp_path / "c.pcap.part", tmp_path, *options)
    nearslice("trace", "convert", "c.pcap.1.part", "c.pcap", cwd=tmp_path)
    assert contents(tmp_path).items() > before.items()


@needs_click
@pytest.mark.parametrize(
    ("configuration", "cause"),
    [
        ("LoadGen(trace, STOP true) -> LatencyMeter(CAPTURE ./trace)", "would overwrite"),
        ("FromDump(trace, STOP true) -> LatencyMeter(SAMPLES trace)", "would overwrite"),
        (
            "LoadGen(trace, STOP true) -> CheckFrame -> RouteLookup(FILE routes)"
            " -> LatencyMeter(SAMPLES routes)",
            "would overwrite",
        ),
        ("LoadGen(trace, STOP true) -> LatencyMeter(SAMPLES x, CAPTURE ./x)", "one file"),
        (
            "LoadGen(trace, STOP true) -> LatencyMeter(SAMPLES x) -> LatencyMeter(SAMPLES x)",
            "one file",
        ),
    ],
)
def test_a_meter_writes_over_no_file_of_its_router(configuration, cause, inputs, tmp_path_factory):
    before = contents(inputs)
    environment = click_environment(tmp_path_factory.mktemp("runtime"))
    done = execute(*click_command(configuration), cwd=inputs, env=environment, status=1)
    assert cause in done.stderr
    assert contents(inputs) == before


@needs_two_cpus
def test_a_replaced_file_keeps_its_mode_and_its_link(trace, tmp_path):
    def write_all():
        command = f"run --trace={trace} --out=. {QUICK_RUN} --samples --capture=back"
        nearslice(*command.split(), cwd=tmp_path)
        nearslice("trace", "convert", trace, "converted", cwd=tmp_path)
        nearslice("exec", "--placement=stock", "--stats=stats", "true", cwd=tmp_path)

    write_all()
    for name in ("converted", "result.json"):
        (tmp_path / name).rename(tmp_path / f"{name}-target")
        (tmp_path / name).symlink_to(f"{name}-target")
    paths = list(contents(tmp_path))
    for path in paths:
        path.chmod(0o600)
    write_all()
    assert {path: path.stat().st_mode & 0o777 for path in paths} == dict.fromkeys(paths, 0o600)
    assert (tmp_path / "converted").is_symlink()
    assert (tmp_path / "result.json").is_symlink()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("experiment a4", "index.html"),
        ("experiment a4", "a4/result.json"),
        ("experiment a4 --fresh", "a4/steps.jsonl"),
        ("run", "report.html"),
        ("run", "result.json"),
        ("run --samples", "samples/stock-1.csv"),
        ("search", "search.json"),
    ],
)
def test_another_programs_file_is_not_replaced(command, name, trace, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"my": "thesis"}')
    done = nearslice(*command.split(), "--trace", trace, "--out", tmp_path, status=2)
    assert f"{name} was not written by nearslice" in done.stderr
    assert contents(tmp_path) == {tmp_path / name: b'{"my": "thesis"}'}


@needs_two_cpus
def test_a_folder_takes_one_job_at_a_time(trace, tmp_path):
    options = ["--trace", trace, "--out", tmp_path, "--engine=embedded", "--placement=stock"]
    with subprocess.Popen(
        [COMMAND, "run", *options, "--runs=99", "--loops=1"], stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            assert any("round 1 at" in line for line in job.stderr)
            job.send_signal(signal.SIGSTOP)
            for command in (["run", *options], ["search", *options], ["report", tmp_path]):
                assert "another job is running" in nearslice(*command, status=2, timeout=30).stderr
        finally:
            job.kill()
    assert run_job(trace, tmp_path, "--engine=embedded", "--placement=stock")["complete"]


@needs_two_cpus
def test_a_later_job_removes_the_samples_of_an_earlier_one(trace, tmp_path):
    def samples():
        return sorted(path.name for path in (tmp_path / "samples").iterdir())

    options = ["--engine=embedded", "--placement=stock"]
    run_job(trace, tmp_path, *options, "--samples", "--runs=2")
    shutil.copy(tmp_path / "samples/stock-1.csv", tmp_path / "samples/kept-by-hand.csv")
    assert len(samples()) == 6
    result = run_job(trace, tmp_path, *options, "--samples", "--loops=2")
    assert samples() == ["control-1.csv", "kept-by-hand.csv", "loopback-1.csv", "stock-1.csv"]
    assert (tmp_path / result["runs"][0]["samples_file"]).read_text().count("\n") == 4001
    run_job(trace, tmp_path, *options)
    assert samples() == ["kept-by-hand.csv"]
    assert json.loads((tmp_path / "result.json").read_text())["runs"][0]["samples_file"] is None
