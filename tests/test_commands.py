"""doctor, probe, routes and bench. What they measure is never judged here."""

import gzip
import json
import os
from pathlib import Path

import pytest
from support import COMMAND, CPUS, DATA, execute, nearslice, needs_click, needs_data, needs_two_cpus


def test_probe_reports_every_cpu_and_slice():
    found = json.loads(nearslice("probe", "--json", f"--cpus={CPUS[0]},{CPUS[-1]}").stdout)
    assert [cpu["cpu"] for cpu in found["cpus"]] == sorted({CPUS[0], CPUS[-1]})
    assert (found["method"] == "none") == (found["slices"] == 0)
    for cpu in found["cpus"]:
        assert len(cpu["latency_cycles"]) == found["slices"]
        assert cpu["verified_gain_percent"] < 100


def test_probe_keeps_to_its_cpuset():
    found = json.loads(execute("taskset", "-c", CPUS[-1], COMMAND, "probe", "--json").stdout)
    assert [cpu["cpu"] for cpu in found["cpus"]] == CPUS[-1:]


def test_doctor_gives_a_remedy_for_all_that_is_lacking():
    checks = {
        one["name"]: one for one in json.loads(nearslice("doctor", "--json").stdout)["checks"]
    }
    assert {"FastClick", "huge pages", "pagemap", "PMU", "CAT", "virtualisation"} <= set(checks)
    assert all(bool(one["remedy"]) != one["ok"] for one in checks.values())
    assert checks["virtualisation"]["ok"] != ("hypervisor" in Path("/proc/cpuinfo").read_text())
    assert "PMU" in nearslice("doctor").stdout


def test_probe_names_a_cpu_that_it_cannot_use():
    assert "CPU 999" in nearslice("probe", "--cpus=999", status=2).stderr


def test_the_generated_routes_read_back_unchanged(tmp_path):
    generated = nearslice("routes").stdout
    assert len({line.split()[0] for line in generated.splitlines()}) == 3121
    assert generated.startswith("0.0.0.0/0 ")
    (tmp_path / "routes").write_text(generated.replace("\n", "\r\n"), encoding="utf-16")
    assert nearslice("routes", tmp_path / "routes").stdout == generated


@needs_data
def test_a_gzipped_bgp_table_is_read_whole():
    path = DATA / "routes/bgp-20080501-full.txt.gz"
    prefixes = [line.split()[0] for line in nearslice("routes", path).stdout.splitlines()]
    assert prefixes == gzip.decompress(path.read_bytes()).decode().split()


@needs_click
def test_bench_chain_reports_the_ratio_of_its_own_rates(monkeypatch):
    # The stock flow manager counts on new memory being zero, and ASan would fill it.
    monkeypatch.setenv("ASAN_OPTIONS", os.getenv("ASAN_OPTIONS", "") + ":max_malloc_fill_size=0")
    try:
        found = json.loads(nearslice("bench", "chain", "--quick", "--runs=1", "--json").stdout)
    except AssertionError as failure:
        if "the stock chain needs" not in str(failure):
            raise
        pytest.skip("this FastClick has no flow elements")
    assert "FlowIPManager_CuckooPP" in found["baseline"]
    assert found["ratio"] == pytest.approx(
        found["mpps"]["nearslice"][0] / found["mpps"]["stock"][0]
    )


@needs_two_cpus
def test_bench_placement_reports_the_ratio_of_its_own_samples():
    try:
        found = json.loads(
            nearslice(
                "bench", "placement", "--quick", "--runs=1", "--drift-seconds=1", "--json"
            ).stdout
        )
    except AssertionError as failure:
        if "no slices" not in str(failure):
            raise
        pytest.skip("timing shows no slices on this machine")
    (headline,) = (c for c in found["cases"] if (c["case"], c["mbufs"]) == ("in_llc", 8192))
    assert found["ratio"] == pytest.approx(headline["cycles"]["stock"] / headline["cycles"]["auto"])
    assert found["memory_ratio"] > 1
