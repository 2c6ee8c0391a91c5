"""Pools that a primary process binds, used by chains in secondaries, on FastClick's main branch."""

import json

import huge_pages
import pytest
from support import (
    CPUS,
    click_command,
    click_environment,
    handler_values,
    nearslice,
    needs_click,
    needs_two_cpus,
)

pytestmark = [needs_click, needs_two_cpus]


def command(folder, role, configuration, *handlers):
    """Two processes must not share an lcore's number: pools keep a cache for each."""
    lcores = f"0@{CPUS[0]}" if role == "primary" else f"1@{CPUS[1]}"
    eal = [f"--proc-type={role}", f"--huge-dir={folder}/huge", "--vdev=net_null0"]
    arguments = click_command(configuration, *handlers, eal=eal)
    return [f"--lcores={lcores}" if one.startswith("--lcores") else one for one in arguments]


@pytest.mark.parametrize("source", ["SIMULATE 8", "METHOD per-line"])
def test_secondaries_come_and_go_with_the_primarys_pools_and_map(source, tmp_path):
    (chain,) = json.loads(nearslice("metron", "request").stdout)["serviceChains"]
    secondary = f"""elementclass Body {{ {chain["config"]} }}
        slices :: SliceInfo(SIMULATE 2);
        FromDPDKDevice(0, NUMA false) -> body :: Body -> ToDPDKDevice(0);
        DriverManager(label more, wait 5ms, goto more $(lt $(body/check.count) 50000), %s);"""
    primary = f"""DPDKInfo(1023); slices :: SliceInfo({source});
        fd :: FromDPDKDevice(0, ACTIVE false) -> Idle -> ToDPDKDevice(0);
        director :: CacheDirector(fd, CPUS {CPUS[1]}, PLACEMENT nearest, OFFSET 64, DRIFT on);
        DriverManager(print >map $(slices.summary), printn >drift $(director.drift),
                      read fd.count, pause);"""
    options = {"env": click_environment(tmp_path)}

    with huge_pages.room(tmp_path) as room:
        first = room.start("primary", *command(tmp_path, "primary", primary), **options)
        room.wait_for_log(first, "primary", "fd.count")
        assert (tmp_path / "drift").read_text() == "not following: another process polls the queues"

        waiting = command(tmp_path, "secondary", secondary % "read body/check.count, pause")
        doomed = room.start("doomed", *waiting, **options)
        room.wait_for_log(doomed, "doomed", "check.count")
        doomed.kill()
        doomed.wait()
        free = huge_pages.free_pages()

        finishing = command(
            tmp_path, "secondary", secondary % "stop", "slices.summary", "body/check.summary"
        )
        shared, headers = handler_values(room.run(*finishing, **options).stdout).values()
        assert first.poll() is None
        assert huge_pages.free_pages() >= free  # it took over what the dead one had left

    own = json.loads((tmp_path / "map").read_text())
    assert shared["notes"] == ["shared by the primary process"]
    assert [shared[name] for name in ("method", "cpus")] == [own["method"], own["cpus"]]
    assert headers["placed"] == headers["headers"] >= 50000 or own["slices"] == 0
