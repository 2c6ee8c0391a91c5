"""The Metron client against a faulty agent, and against the upstream one where one is installed."""

import json
import os
import re
import socket
import threading
from pathlib import Path

import huge_pages
import pytest
from agents import running_agent
from faulty_agent import FaultyAgent
from namespaces import wait_until
from support import (
    DATA,
    SOURCE,
    bad_checksums,
    execute,
    nearslice,
    needs_click,
    needs_data,
    needs_tshark,
    needs_two_cpus,
)

from cli.hosts import chains
from cli.metron import request

METRON_PREFIX = os.environ.get("NEARSLICE_METRON_PREFIX", "")


@pytest.fixture
def agent():
    with FaultyAgent() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.release.set()
        server.shutdown()


def deploy(agent, *options, status=0):
    return nearslice("metron", "deploy", "--agent", agent.address, *options, status=status)


def test_a_request_is_self_contained(tmp_path):
    (tmp_path / "routes").write_text("default via 192.0.2.254\nblackhole 10.0.0.0/8\n")
    options = ["--routes", tmp_path / "routes", "--set=policy=maglev", "--max-cpus=3"]
    (chain,) = json.loads(nearslice("metron", "request", *options).stdout)["serviceChains"]
    assert (chain["cpus"], chain["maxCpus"], chain["configType"]) == (1, 3, "click")
    assert "RouteLookup(0.0.0.0/0 192.0.2.254 0,\nblackhole 10.0.0.0/8)" in chain["config"]
    assert "$POLICY maglev" in chain["config"]
    assert not re.search("library|FILE", chain["config"])
    assert "FLOWS" in nearslice("metron", "request", "--set=COLOUR=red", status=2).stderr


@needs_click
def test_a_deployed_chain_is_asked_for_all_the_drops_that_a_run_would_find():
    (chain,) = chains.load([chains.ROUTER], {}, None, "click")
    asked = request.counters_in(request.body(chains.ROUTER, None, {}))
    assert {name.partition(".")[0] for name in chain.counters} == {
        name.partition(".")[0] for name in asked
    }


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


def test_rules_that_a_nic_took_only_in_part_are_all_removed(agent):
    agent.faults.add("keeps some rules")
    agent.listed_rules = {7: "another's"}
    assert "took 1,000 of 3,121 rules, so the chain fell back" in deploy(agent).stderr
    assert (list(agent.chains), list(agent.listed_rules)) == (["nearslice"], [7])


@pytest.mark.parametrize(
    ("fault", "options", "status", "cause"),
    [
        ("", "--cpus=5", 2, "needs 5 cores, and the agent"),
        ("keeps some rules", "--max-rules=100", 2, "the limit is 100"),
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


def test_a_cores_own_drops_are_the_chains(agent):
    deploy(agent, "--cpus=2", "--chain=forward")
    agent.faults.add("lacks buffers")
    assert json.loads(deploy(agent, "--stats", "--json").stdout)["dropped"] == {"no_buffer": 14}


@pytest.mark.parametrize("option", ["--cldemote", "--burst=8"])
def test_an_option_of_the_ring_testbed_is_refused_under_an_agent(option, trace, tmp_path):
    done = nearslice("run", "--metron", "--trace", trace, option, cwd=tmp_path, status=2)
    assert f"{option.partition('=')[0]} does not apply" in done.stderr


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
def test_a_real_capture_passes_a_chain_under_the_upstream_agent(tmp_path):
    device = f"net_memif0,role=master,socket={tmp_path}/memif"
    with running_agent(tmp_path, "--upstream", "--placement=nearest", device=device) as agent:
        (server,) = agent.processes()
        links = execute("nsenter", f"--target={server}", "--net", "ip", "-o", "link", "show", "up")
        assert links.stdout.count("\n") == 1
        assert agent.ask("GET", "/metron/service_chains", password=None)[0] == 401
        assert "needs 3 cores" in agent.deploy("--cpus=3", status=2).stderr

        agent.deploy("--chain=forward")
        os.kill(huge_pages.descendants(server)[-1], 9)
        assert "ended" in agent.deploy("--list").stdout
        agent.deploy("--delete")

        assert "fell back" in agent.deploy().stderr
        options = [f"--agent={agent.address}", f"--device={agent.peer}", "--rate=10kpps"]
        options += ["--runs=1", "--loops=1", "--capture=back", "--out=.", "--json"]
        trace = DATA / "captures/pcpp-tls2.pcap"
        done = nearslice("run", "--trace", trace, *options, cwd=tmp_path)
        agent.deploy("--delete")
        assert json.loads(agent.deploy("--list", "--json").stdout)["chains"] == []
        agent.deploy("--chain=forward")
        started = huge_pages.descendants(agent.process.pid)
    wait_until(lambda: not any(Path(f"/proc/{pid}/fd/0").exists() for pid in started), "their end")

    result = json.loads(done.stdout)
    for run in (result["runs"][0], result["capture"]):
        counts = [run[name] for name in ("sent", "received", "dropped", "lost")]
        assert counts == [7451, 7451, {}, 0]
    assert (
        result["runs"][0]["placed_fraction"] >= 0.99 or not result["runs"][0]["slice_map"]["slices"]
    )
    assert bad_checksums(tmp_path / "back") == 0
