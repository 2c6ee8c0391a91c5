"""The Metron client against a stand-in, and against the real agent where one is installed."""

import json
import os
import re
import socket
import threading
from pathlib import Path

import huge_pages
import pytest
from stand_in_agent import StandIn
from support import (
    BUILD,
    COMMAND,
    CPUS,
    DATA,
    SOURCE,
    bad_checksums,
    nearslice,
    needs_click,
    needs_data,
    needs_tshark,
    needs_two_cpus,
)

METRON_PREFIX = os.environ.get("NEARSLICE_METRON_PREFIX", "")


@pytest.fixture
def agent():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.release.set()
        server.shutdown()


def deploy(agent, *options, status=0):
    return nearslice("metron", "deploy", "--agent", agent.address, *options, status=status)


def queues_in(rules):
    return {re.search(r"queue index (\d+)", rule)[1] for rule in rules.values()}


def test_a_request_is_self_contained(tmp_path):
    (tmp_path / "routes").write_text("default via 192.0.2.254\nblackhole 10.0.0.0/8\n")
    options = ["--routes", tmp_path / "routes", "--set=policy=maglev", "--max-cpus=3"]
    (chain,) = json.loads(nearslice("metron", "request", *options).stdout)["serviceChains"]
    assert (chain["cpus"], chain["maxCpus"], chain["configType"]) == (1, 3, "click")
    assert "RouteLookup(0.0.0.0/0 192.0.2.254 0,\nblackhole 10.0.0.0/8)" in chain["config"]
    assert "$POLICY maglev" in chain["config"]
    assert not re.search("library|FILE", chain["config"])
    assert "FLOWS" in nearslice("metron", "request", "--set=COLOUR=red", status=2).stderr


@pytest.mark.parametrize(
    ("options", "cores"),
    [("--cpus=2 --max-cpus=8", (2, 8)), ("--max-cpus=8 --cpus=2", (2, 8)), ("--cpus=4", (4, 4))],
)
def test_a_request_has_the_cores_asked_for(options, cores):
    (chain,) = json.loads(nearslice("metron", "request", *options.split()).stdout)["serviceChains"]
    assert (chain["cpus"], chain["maxCpus"]) == cores


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("request --cpus=3 --max-cpus=2", "above --max-cpus"),
        ("request --set=POLICY=bogus", "maglev"),
        ("request --set=PUBLIC=203.0.113", "not a public address"),
        ("request --set=BACKEND1=198.51.100.2", "given twice"),
        ("request --set=FLOWS=0", "out of range"),
        ("request --set=BYPASS=maybe", "true or false"),
        ("deploy --scale=2 --set=POLICY=maglev", "only to a new chain"),
        ("rules one --routes=other", "give one routes file"),
    ],
)
def test_a_setting_that_would_be_ignored_or_refused_later_is_refused(options, cause, agent):
    address = [f"--agent={agent.address}"] if "deploy" in options else []
    assert cause in nearslice("metron", *options.split(), *address, status=2).stderr


def test_a_chain_is_deployed_with_its_rules_scaled_listed_and_deleted(agent):
    agent.rule_room, agent.listed_rules = 9999, {7: "another's queue index 0"}
    shown = json.loads(deploy(agent, "--cpus=2", "--max-cpus=3", "--json").stdout)
    assert agent.active == [True, True, False]
    assert shown["rules"] == len(agent.installed_rules) > 3120
    assert queues_in(agent.installed_rules) == {"0", "1"}
    assert "already" in deploy(agent, status=2).stderr

    deploy(agent, "--scale=1")
    assert (agent.active, queues_in(agent.installed_rules)) == ([True, False, False], {"0"})
    assert "at most 3 cores" in deploy(agent, "--scale=4", status=2).stderr
    assert "nearslice  fd0     1         3  running" in deploy(agent, "--list").stdout
    assert "1 of 3" in deploy(agent, "--stats").stdout

    deploy(agent, "--delete")
    assert (agent.chains, list(agent.listed_rules)) == ({}, [7])
    assert "has no chain" in deploy(agent, "--delete", status=2).stderr


@pytest.mark.parametrize("room", [0, 1000])
def test_a_nic_that_takes_not_all_the_rules_is_left_with_none(agent, room):
    agent.rule_room = room
    assert f"took {room:,} of 3,121 rules, so the chain fell back" in deploy(agent).stderr
    assert (list(agent.chains), agent.listed_rules) == (["nearslice"], {})


def test_a_nic_that_would_ignore_masks_is_given_no_rules(agent):
    agent.driver, agent.rule_room = "net_i40e", 9999
    assert "has the driver net_i40e" in deploy(agent).stderr
    assert (list(agent.chains), agent.listed_rules) == (["nearslice"], {})


@pytest.mark.parametrize(
    ("fault", "options", "status", "cause"),
    [
        ("", "--cpus=5", 2, "needs 5 cores, and the agent"),
        ("", "--max-rules=100", 2, "the limit is 100"),
        ("", "--nic=eth9", 2, "has no NIC 'eth9': it has fd0"),
        ("refuses", "", 1, "refused chain"),
        ("dies", "--timeout=0.5", 1, "does not poll"),
        ("swallows", "--timeout=0.5", 1, "receives and does not forward"),
        ("stalls", "--timeout=0.5", 1, "no whole answer to POST"),
        ("ignores scaling", "--cpus=2", 1, "has 1 cores polling, not 2"),
        ("is a web server", "", 1, "does not answer /metron/server_resources"),
    ],
)
def test_a_failure_gives_one_message_and_leaves_nothing(agent, fault, options, status, cause):
    agent.faults.add(fault)
    (message,) = deploy(agent, *options.split(), status=status).stderr.splitlines()
    assert cause in message
    assert (agent.chains, agent.listed_rules) == ({}, {})


def test_claims_of_success_are_checked(agent):
    deploy(agent, "--cpus=2", "--chain=forward")
    agent.faults |= {"keeps polling", "has no controller"}
    assert "cores that still receive" in deploy(agent, "--scale=1", status=1).stderr
    assert agent.active == [True, True]
    assert "still has chain" in deploy(agent, "--delete", status=1).stderr


def test_an_unreachable_agent_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*closed.getsockname())
        (message,) = nearslice("metron", "deploy", "--agent", address, status=1).stderr.splitlines()
    assert f"cannot reach the agent at {address}" in message


@pytest.mark.parametrize("path", sorted((SOURCE / "patches").glob("*.patch")), ids=lambda p: p.stem)
def test_a_patch_names_its_commit_and_only_inserts(path):
    head, _, changes = path.read_text().partition("\n--- a/")
    assert re.search(r"^Applies-to: FastClick \w+ [0-9a-f]{40}$", head, re.MULTILINE)
    lines = changes.splitlines()[1:]
    assert all(re.fullmatch(r"\+.*|@@ -\d+,0 \+\d+,\d+ @@", line) for line in lines)


@pytest.mark.skipif(not METRON_PREFIX, reason="no Metron agent is installed")
@needs_click
@needs_data
@needs_tshark
@needs_two_cpus
def test_a_real_capture_passes_a_chain_under_the_real_agent(tmp_path):
    memif = "net_memif0,socket=/var/run/memif.sock,role="
    eal = [
        "-l",
        f"{CPUS[0]},{CPUS[1]}",
        "--no-pci",
        f"--huge-dir={tmp_path}/huge",
        f"--vdev={memif}master",
    ]
    configuration = [SOURCE / "conf/metron/agent.click", "QUEUES=2", "EAL1=--no-pci"]
    environment = os.environ | {"CLICKPATH": f"{BUILD}/lib/metron:"}

    with huge_pages.room(tmp_path) as room:

        def metron(*options, status=0):
            return room.run(COMMAND, "metron", "deploy", *options, status=status)

        assert room.run("ip", "-o", "link", "show", "up").stdout.count("\n") == 1
        click = Path(METRON_PREFIX) / "bin/click"
        server = room.start("log", click, "--dpdk", *eal, "--", *configuration, env=environment)
        room.wait_for_log(server, "log", "Successful initialization")
        assert "refused chain" in metron("--set=POLICY=none", status=1).stderr
        assert "needs 3 cores" in metron("--cpus=3", status=2).stderr

        metron("--chain=forward")
        os.kill(huge_pages.children(server)[-1], 9)
        assert "ended" in metron("--list").stdout
        metron("--delete")

        assert "fell back" in metron().stderr
        options = ["--agent=127.0.0.1:8080", f"--device={memif}client,socket-abstract=no"]
        options += ["--runs=1", "--loops=1", "--rate=10kpps", "--capture=back", "--out=.", "--json"]
        done = room.run(COMMAND, "run", "--trace", DATA / "captures/pcpp-tls2.pcap", *options)
        metron("--delete")
        assert json.loads(metron("--list", "--json").stdout)["chains"] == []

    result = json.loads(done.stdout)
    for run in (result["runs"][0], result["capture"]):
        counts = [run[name] for name in ("sent", "received", "dropped", "lost")]
        assert counts == [7451, 7451, {}, 0]
    assert (
        result["runs"][0]["placed_fraction"] >= 0.99 or not result["runs"][0]["slice_map"]["slices"]
    )
    assert bad_checksums(tmp_path / "back") == 0
