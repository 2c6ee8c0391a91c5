"""doctor, probe and routes. What they measure is never judged here."""

import gzip
import json
from pathlib import Path

from support import COMMAND, CPUS, DATA, execute, nearslice, needs_data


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
    assert len({line.split()[0] for line in generated.splitlines()}) == 3121 + 625
    assert generated.startswith("0.0.0.0/0 ")
    (tmp_path / "routes").write_text(generated.replace("\n", "\r\n"), encoding="utf-16")
    assert nearslice("routes", tmp_path / "routes").stdout == generated


@needs_data
def test_a_gzipped_bgp_table_is_read_whole():
    path = DATA / "routes/bgp-20080501-full.txt.gz"
    prefixes = [line.split()[0] for line in nearslice("routes", path).stdout.splitlines()]
    assert prefixes == gzip.decompress(path.read_bytes()).decode().split()
