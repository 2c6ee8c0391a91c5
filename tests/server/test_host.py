"""`probe` and `doctor` on the emulated server, whose CPUs 1 to 3 are isolated."""

import json

from emulated_server import in_server_test

pytestmark = in_server_test


def probed_cpus(guest, command):
    return [cpu["cpu"] for cpu in json.loads(guest.run(command).stdout)["cpus"]]


def test_probe_measures_isolated_cores_unless_the_affinity_is_narrowed(guest):
    assert probed_cpus(guest, "nearslice probe --json --method per-line") == [0, 1, 2, 3]
    assert probed_cpus(guest, "nearslice probe --json --cpus 2") == [2]
    assert probed_cpus(guest, "taskset -c 3 nearslice probe --json") == [3]


def checks(guest, options):
    printed = guest.run(f"nearslice doctor --json {options}").stdout
    return {one["name"]: one for one in json.loads(printed)["checks"]}


def test_doctor_describes_the_server_and_whether_cores_fit_a_nic(guest):
    nic = guest.addresses["igb-dut"]
    found = checks(guest, f"--nic {nic} --cpus 1,3")
    assert all(found[name]["ok"] for name in ("cores", "package", "IOMMU", "isolation", "fit"))
    assert found["cores"]["detail"] == "4 usable"
    assert "on node 0" in found["huge pages"]["detail"]
    assert "on node 1" in found["huge pages"]["detail"]
    assert "bound to vfio-pci, on node 1" in found[f"NIC {nic}"]["detail"]

    misfit = checks(guest, f"--nic {nic} --cpus 0-1")
    assert not misfit["fit"]["ok"]
    assert "1,3" in misfit["fit"]["remedy"]
    assert not misfit["isolation"]["ok"]
