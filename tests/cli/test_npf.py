"""The NPF files, the filter that they use, and `nearslice report` on NPF's CSV."""

import csv
import json
import os
import random
import re
import shutil

import numpy as np
import pytest
from support import (
    BUILD,
    CLICK_PREFIX,
    COMMAND,
    CPUS,
    SOURCE,
    click_command,
    click_environment,
    examples,
    execute,
    nearslice,
    needs_click,
    needs_two_cpus,
)

PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98, 99)


def row(arm, p99, gbps=1.0, **variables):
    measured = {f"y_P{one}": p99 * one / 99 for one in PERCENTILES} | {"y_MEAN": p99 / 2}
    rates = {"y_RECEIVED_GBPS": gbps, "y_DUT_PLACED": 1}
    return {"ARM": arm, **variables, **measured, **rates}


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def reported(path):
    nearslice("report", path)
    return json.loads((path.parent / f"{path.stem}-report/result.json").read_text())


def test_the_fit_finds_a_known_knee_and_none_in_a_line(tmp_path):
    noise = random.Random(1)
    curves = {"stock": lambda x: 15 + 0.2 * x + 0.3 * max(x - 37, 0) ** 2, "nearest": lambda x: x}
    rows = [
        row(arm, curve(gbps) * noise.gauss(1, 0.01), gbps, RATE=f"{gbps}Gbps", ROUND=number)
        for arm, curve in curves.items()
        for gbps in range(10, 81, 10)
        for number in range(5)
    ]
    noise.shuffle(rows)
    chart = reported(write_csv(tmp_path / "knee.csv", rows))["charts"][0]
    assert list(chart["samples"]["stock"]) == [str(gbps) for gbps in range(10, 81, 10)]
    assert list(chart["fits"]) == ["stock"]
    assert chart["fits"]["stock"]["knee"] == pytest.approx(37, abs=3)


def test_the_report_names_the_method_and_the_share_that_changed_core(tmp_path):
    counts = {"y_DUT_RECEIVED": 800, "y_DUT_HANDED_OVER": 700, "y_DUT_METHOD_TIMING_PER_LINE": 1}
    notes = reported(write_csv(tmp_path / "run.csv", [row("stock", 100) | counts]))["notes"]
    assert "The method of the slice map was timing-per-line." in notes
    assert any(note.startswith("88% of the packets were handed to another core") for note in notes)


def test_rounds_are_paired_and_names_stay_text(tmp_path):
    name = "=$a^{<script>"
    rows = [row("stock", 100, ROUND=1), row(name, 150, ROUND=2), row("stock", 200, ROUND=2)]
    rows += [row(name, 90, ROUND=1), row("stock", 5, ROUND=3)]
    rows.append(row(name, 5, ROUND=3) | {"y_DUT_PLACED": ""})
    result = reported(write_csv(tmp_path / "run.csv", rows))
    assert result["charts"][1]["samples"][name]["p99"] == pytest.approx([10, 25])
    assert "2 of 6 rows are left out" in result["notes"][-1]
    assert "<script>" not in (tmp_path / "run-report/index.html").read_text()
    assert f"\n'{name},p75,1," in (tmp_path / "run-report/1-gains.csv").read_text()

    text = (tmp_path / "run.csv").read_text().upper().replace(",", " , ").replace("\n", "\r\n\r\n")
    (tmp_path / "typed.csv").write_text(f"\ufeff{text}", newline="")
    assert reported(tmp_path / "typed.csv")["charts"] == result["charts"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("y_P99", "y_OTHER", "has no column Y_P99"),
        ("stock,", "stock,1,", "run.csv:2 has 21 of 20 cells"),
        (",50.0,", ",fast,", "'fast' under"),
        (",50.0,", ",,", "no round that every arm finished"),
    ],
)
def test_a_wrong_csv_is_refused_by_its_cause(old, new, cause, tmp_path):
    path = write_csv(tmp_path / "run.csv", [row("stock", 100)])
    path.write_text(path.read_text().replace(old, new))
    (message,) = nearslice("report", path, status=2).stderr.splitlines()
    assert cause in message


@needs_click
def test_the_filter_gives_the_percentiles_of_the_samples(trace, tmp_path):
    library = f"require(library {SOURCE}/conf/loadgen.click)"
    eal = ["--no-huge", "-m512", "--no-shconf", "--vdev=net_ring0"]
    command = click_command(library, eal=eal)
    parameters = [f"TRACE={trace}", "SETTLE=0", "RATE=20kpps", "SAMPLES=samples.csv", "JSON=true"]
    printed = execute(*command, *parameters, cwd=tmp_path, env=click_environment(tmp_path)).stdout
    lines = nearslice("npf-results", "client", input=f"EVENT KEPT\n{{torn\n{printed}").stdout
    results = {name: float(text) for name, text in re.findall(r"^RESULT-(\S+) (.*)", lines, re.M)}
    assert "EVENT KEPT\n{torn\n" in lines
    assert results["SENT"] == results["RECEIVED"] == 2000
    with (tmp_path / "samples.csv").open() as table:
        samples = [int(one["latency_ns"]) / 1000 for one in csv.DictReader(table)]
    for one in PERCENTILES:
        low, high = np.percentile(samples, [one - 1, one + 1])
        assert 0.99 * low <= results[f"P{one}"] <= 1.01 * high
    lost_link = printed.replace("link_failed false", "link_failed true")
    assert "RESULT-P99" not in nearslice("npf-results", "client", input=lost_link, status=1).stdout
    assert "ended before" in nearslice("npf-results", "dut", input="", status=1).stderr


@pytest.mark.skipif(not shutil.which("npf"), reason="NPF is not on PATH: ./dev slow-test adds it")
@needs_click
@needs_two_cpus
@pytest.mark.parametrize(
    ("name", "rates", "rounds", "first_chart"),
    [
        ("latency", "20kpps CHAIN=forwarding", 2, "1-cdf"),
        ("knee", "'{10kpps,20kpps,30kpps}'", 1, "1-knee"),
    ],
)
def test_the_manuals_npf_command_runs_over_memif(name, rates, rounds, first_chart, trace, tmp_path):
    memif = f"--no-huge -m 512 --no-pci --no-shconf --vdev net_memif0,socket=ns{os.getpid()},role"
    variables = f"PREFIX={BUILD} CLICK={CLICK_PREFIX}/bin/click DURATION=0.3 WARM_UP=0 SETTLE=0.5"
    (script,) = examples("docs/testbed.md")
    for old, new in {
        'CLIENT_EAL="-l 1-8 -a 0000:17:00.0': f'CLIENT_EAL="-l {CPUS[0]} {memif}=client',
        "-l 1-8 -a 0000:17:00.0": f"-l {CPUS[1]} {memif}=server",
        "/usr/local": str(BUILD),
        "seq 9": f"seq {rounds}",
        "root@left:/var/tmp,nfs=0": "localhost",
        "root@right:/var/tmp,nfs=0": "localhost",
        "/var/tmp/campus.pcap SENDERS=4": f"{trace} {variables} RATE={rates}",
        "latency": name,
    }.items():
        assert old in script
        script = script.replace(old, new)
    environment = click_environment(tmp_path) | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    environment.pop("MAKEOVERRIDES", None)  # NPF would have the shell expand it
    printed = execute("bash", "-ec", script, cwd=tmp_path, env=environment).stdout

    with (tmp_path / f"{name}.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == printed.count("RESULT-P99 ") == 3 * rounds * len(rates.split(","))
    for one in rows:
        assert float(one["y_DUT_SENT"]) == float(one["y_RECEIVED"]) > 0
        assert float(one["y_SENT"]) == float(one["y_RECEIVED"]) + float(one["y_LOST"])
    result = json.loads((tmp_path / f"{name}-report/result.json").read_text())
    assert result["charts"][0]["name"] == first_chart
    assert list(result["placement"]) == ["stock", "stock, again", "nearest"]
