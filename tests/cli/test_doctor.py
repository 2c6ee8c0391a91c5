"""`doctor` on a fake server with two sockets, SMT and three NICs."""

import json
import os
import platform
import re

import pytest
from fake_server import put
from support import CPUS, nearslice

NICS = {
    "0000:17:00.0": ("i40e", 0, "1"),
    "0000:b1:00.0": ("vfio-pci", 1, None),
    "0000:b2:00.0": ("mlx5_core", 1, "0"),
}


@pytest.fixture
def sysfs(tmp_path):
    """CPU numbers alternate between the sockets, and CPU n has the sibling n + 8."""
    root = tmp_path / "sys"
    put(root / "devices/system/cpu/online", "0-15")
    put(root / "devices/system/cpu/isolated", "3,5")
    for cpu in range(16):
        folder = root / f"devices/system/cpu/cpu{cpu}"
        put(folder / "topology/thread_siblings_list", f"{cpu % 8},{cpu % 8 + 8}")
        put(folder / "topology/physical_package_id", cpu % 2)
        put(folder / "cpufreq/scaling_governor", "powersave" if cpu == 7 else "performance")
        (folder / f"node{cpu % 2}").mkdir()
    for node, free in enumerate((3, 0)):
        put(
            root / f"devices/system/node/node{node}/hugepages/hugepages-1048576kB/free_hugepages",
            free,
        )
    for address, (driver, node, carrier) in NICS.items():
        folder = root / "bus/pci/devices" / address
        for name, text in {"class": "0x020000", "vendor": "0x8086", "device": "0x1572"}.items():
            put(folder / name, text)
        put(folder / "numa_node", node)
        (root / driver).mkdir()
        (folder / "driver").symlink_to(root / driver)
        if carrier:
            put(folder / "net/uplink-of-rack7/carrier", carrier)
            put(folder / "net/uplink-of-rack7/address", "02:12:34:56:78:9a")
    return root


def doctor(sysfs, *options, **more):
    return nearslice("doctor", *options, env=os.environ | {"NEARSLICE_SYSFS": str(sysfs)}, **more)


def checks(sysfs, *options):
    return {
        one["name"]: one for one in json.loads(doctor(sysfs, "--json", *options).stdout)["checks"]
    }


def test_each_nic_has_its_binding_node_and_link(sysfs):
    found = checks(sysfs)
    assert [found[f"NIC {address}"]["ok"] for address in NICS] == [False, True, False]
    assert found["NIC 0000:17:00.0"]["detail"] == "8086:1572, bound to i40e, on node 0, link up"
    assert found["huge pages"]["detail"] == "3,072 MiB free on node 0, 0 MiB free on node 1"
    verdicts = {
        name: found[name]["ok"] for name in ("NUMA", "isolation", "SMT", "governor", "IOMMU")
    }
    assert verdicts == {
        "NUMA": True,
        "isolation": True,
        "SMT": False,
        "governor": True,
        "IOMMU": False,
    }


@pytest.mark.parametrize(
    ("cpus", "failed", "fit"),
    [
        ("3,5", set(), "CPU 3,5 suit the NIC"),
        ("2-3", {"fit", "isolation"}, "the NIC's node lacks CPU 2"),
        ("7,15", {"fit", "isolation", "governor"}, "CPU 7,15 share cores"),
    ],
)
def test_the_chosen_cores_must_fit_the_chosen_nic(sysfs, cpus, failed, fit):
    found = checks(sysfs, "--nic=B1:00.0", f"--cpus={cpus}")
    assert {name for name in ("fit", "isolation", "governor") if not found[name]["ok"]} == failed
    assert found["fit"]["detail"] == fit
    assert found["fit"]["remedy"] == ("choose from CPU 3,5" if failed else "")
    assert not found["huge pages"]["ok"]


def test_more_nodes_than_sockets_are_sub_numa_clusters(sysfs):
    (sysfs / "devices/system/cpu/cpu2/node0").rename(sysfs / "devices/system/cpu/cpu2/node2")
    assert "sub-NUMA" in checks(sysfs)["NUMA"]["remedy"]


@pytest.mark.parametrize(
    ("option", "cause"), [("--nic=eth0", "has 0000:17:00.0,"), ("--cpus=16", "from 0-15")]
)
def test_a_nic_or_cpu_that_is_absent_is_refused(sysfs, option, cause):
    assert cause in doctor(sysfs, option, status=2).stderr


def test_a_bundle_has_the_processor_and_no_name_or_address(sysfs, tmp_path):
    put(sysfs / "bus/event_source/devices/uncore_cha_0/format/umask", "config:8-15")
    doctor(sysfs, "--bundle", tmp_path / "bundle.json", f"--cpus={CPUS[0]}")
    text = (tmp_path / "bundle.json").read_text()
    bundle = json.loads(text)
    assert bundle["pmus"] == {"uncore_cha_0": {"format/umask": "config:8-15"}}
    assert bundle["cpus"][9] == {"cpu": 9, "socket": 1, "node": 1, "siblings": [1, 9]}
    assert [cpu["cpu"] for cpu in bundle["slices"]["cpus"]] == CPUS[:1]
    assert "sse2" in bundle["processor"]["flags"]
    assert not re.search(rf'rack7|02:12|:00\.0|"/|cpuid-|"{re.escape(platform.node())}"', text)
