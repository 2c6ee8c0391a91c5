"""`nearslice metron agent` and `run --metron`, in real FastClick with real secondary processes."""

import json
import os
import re
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import huge_pages
import pytest
from agents import running_agent
from namespaces import wait_until
from support import (
    BUILD,
    COMMAND,
    CPUS,
    DATA,
    SANITIZED,
    SLOW,
    bad_checksums,
    click_command,
    click_environment,
    examples,
    execute,
    nearslice,
    needs_click,
    needs_data,
    needs_tshark,
    needs_two_cpus,
)

pytestmark = [needs_click, needs_two_cpus]


@pytest.fixture
def agent(tmp_path):
    with running_agent(tmp_path) as running:
        yield running


def chain(chain_id="one", **changes):
    usual = {"id": chain_id, "configType": "click", "config": "input -> EtherMirror -> output"}
    usual |= {"cpus": 1, "maxCpus": 1, "nics": ["nic"], "rxFilter": {"method": "flow"}}
    return {"serviceChains": [usual | changes]}


def rules(*contents):
    own = [{"id": 2**62 + number, "content": text} for number, text in enumerate(contents)]
    nics = [{"name": "nic", "cpus": [{"id": 0, "rules": own}]}]
    return {"rules": [{"id": "one", "rxFilter": {"method": "flow"}, "nics": nics}]}


def replay(agent, trace, out):
    options = [f"--agent={agent.address}", f"--device={agent.peer}", "--rate=10kpps", "--json"]
    options += ["--runs=1", "--loops=1", f"--cpus={CPUS[0]},{CPUS[1]}"]
    return json.loads(nearslice("run", "--trace", trace, "--out", out, *options).stdout)


@needs_data
@needs_tshark
def test_the_manuals_one_command_returns_a_real_capture_placed_and_valid(tmp_path):
    words = examples("docs/metron.md")[0].split()[1:]
    words[words.index("campus.pcap")] = DATA / "captures/pcpp-tls2.pcap"
    more = [
        "--placement=nearest",
        "--runs=1",
        "--loops=1",
        "--rate=20kpps",
        "--capture=back",
        "--json",
    ]
    with huge_pages.reserved():
        free = huge_pages.free_pages()
        result = json.loads(nearslice(*words, *more, cwd=tmp_path).stdout)
        assert huge_pages.free_pages() == free
    (run,) = result["runs"]
    assert (run["sent"], result["settings"]["route_count"] > 3120) == (7451, True)
    assert min(run["received"], result["capture"]["received"]) >= 0.97 * 7451
    assert run["placed_fraction"] >= 0.99 or not run["slice_map"]["slices"]
    assert bad_checksums(tmp_path / "back") == 0
    assert len(list(tmp_path.glob("results-*/report.html"))) == 1


def test_the_manuals_agent_takes_the_manuals_commands(trace, tmp_path):
    """It has a network namespace, as the commands use the usual port."""
    agent, commands = examples("docs/metron.md")[1:3]
    script = f"""{agent.strip()} >ready &
        trap 'kill $!' EXIT
        until [ -s ready ]; do kill -0 $!; sleep 0.1; done
        {commands.replace("campus.pcap", f"{trace} --runs 1 --loops 1")}"""
    script = script.replace("/run/nearslice.sock", f"{tmp_path}/memif").replace(
        " 2-3", f" {CPUS[1]}"
    )
    environment = os.environ | {"PATH": f"{COMMAND.parent}:/usr/sbin:{os.environ['PATH']}"}
    with huge_pages.reserved():
        shell = ["unshare", "--net", "bash", "-ec", f"ip link set lo up\n{script}"]
        done = execute(*shell, cwd=tmp_path, env=environment)
    assert "Deleted chain nearslice" in done.stderr
    assert json.loads((tmp_path / "results/result.json").read_text())["runs"][0]["received"] > 0


def test_an_interrupted_run_leaves_no_process_file_or_page(trace, tmp_path, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("t")
    command = [COMMAND, "run", "--metron", f"--trace={trace}", f"--out={tmp_path}", "--duration=60"]
    with huge_pages.reserved():
        free, environment = huge_pages.free_pages(), os.environ | {"TMPDIR": str(scratch)}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as job:
            assert any("Started an agent" in line for line in job.stderr)
            started = huge_pages.descendants(job.pid)
            job.send_signal(signal.SIGINT)
            assert job.wait() == 130
        assert len(started) >= 3
        assert [pid for pid in started if Path(f"/proc/{pid}").exists()] == []
        assert (huge_pages.free_pages(), list(scratch.iterdir())) == (free, [])


def test_a_lack_of_huge_pages_says_how_many_and_how(trace, tmp_path):
    with huge_pages.reserved(10):
        if huge_pages.free_pages() > 100:
            pytest.skip("this machine has huge pages of its own")
        said = nearslice("run", "--metron", "--trace", trace, "--out", tmp_path, status=1).stderr
    assert re.search(
        rf"needs \d+ free huge pages.*`echo \d+ . sudo tee {huge_pages.RESERVED}`", said
    )


def test_a_request_without_the_secret_changes_nothing(agent):
    assert agent.secret_file.stat().st_mode & 0o777 == 0o600
    agent.post("service_chains", chain())
    before = agent.get("service_chains"), agent.processes()
    for password in (None, "wrong", agent.secret[:-1]):
        for method, path, body in [
            ("POST", "/metron/service_chains", chain("two")),
            ("POST", "/metron/service_chains_delete", "one"),
            ("DELETE", "/metron/service_chains/one", None),
            ("PUT", "/metron/service_chains/one", {"cpus": [0]}),
            ("GET", "/metron/server_resources", None),
            ("GET", "/director/summary", None),
        ]:
            assert agent.ask(method, path, body, password)[0] == 401
    assert (agent.get("service_chains"), agent.processes()) == before

    agent.secret_file.unlink()
    assert "wants its secret" in agent.deploy("--delete", "--id=one", status=2).stderr


def test_the_first_of_many_errors_in_a_chain_is_told(agent):
    config = "input -> " + " -> ".join(f"Missing{number}" for number in range(90)) + " -> output"
    status, said = agent.ask("POST", "/metron/service_chains", chain(config=config))
    assert (status, "Missing0" in said, "[...]" in said) == (422, True, True)


def test_a_failure_has_a_status_and_a_cause(agent):
    agent.post("service_chains", chain())
    drop = "ingress pattern eth / end actions drop / end"
    for request, status, cause in [
        (("POST", "service_chains", "{"), 400, "not JSON"),
        (("POST", "service_chains", chain(cpus="1")), 400, "'cpus' as a whole number"),
        (("POST", "service_chains", chain(nics=["eth9"])), 422, "out of nic"),
        (("POST", "service_chains", chain("../x")), 422, "give an id"),
        (("POST", "service_chains", chain("two")), 409, "chain one is on nic already"),
        (("POST", "service_chains_put", 'one\n{"cpus": [0, 1]}'), 422, "from 0 to 0"),
        (("POST", "service_chains_delete", "two"), 404, "no chain 'two'"),
        (("POST", "rules", rules(drop)), 422, "port 0 refused it"),
        (("POST", "rules", rules(drop.replace("eth", "vxlan"))), 422, "vxlan"),
        (("DELETE", "rules/7"), 404, "no rule 7"),
        (("GET", "service_chains_proxy/one/nothing.count"), 404, "nothing"),
        (("GET", "service_chains_proxy/one/list%0AWRITE%20stop"), 404, ""),
        (("POST", "controllers", {"controllers": [{"ip": "x", "port": 1}]}), 400, "IP address"),
        (("GET", "nothing"), 404, "has no GET"),
    ]:
        method, path, *body = request
        answer = agent.ask(method, f"/metron/{path}", *body)
        assert (answer[0], cause in answer[1]) == (status, True), (request, answer)

    agent.post("service_chains_delete", "one")
    status, text = agent.ask(
        "POST", "/metron/service_chains", chain(config="input -> No -> output")
    )
    assert (status, "undeclared element" in text) == (422, True), text
    assert agent.ask("POST", "/metron/service_chains", chain(maxCpus=3))[0] == 409
    assert (agent.get("service_chains"), len(agent.processes())) == ({"serviceChains": []}, 1)


def test_a_request_over_the_limit_is_refused_before_its_body(agent):
    connection = agent.connect()
    headers = agent.headers() | {"Content-Length": str(65 << 20)}
    connection.request("POST", "/metron/service_chains", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.skipif(not SLOW, reason="it waits for the limit: ./dev slow-test runs it")
def test_a_request_that_never_ends_is_cut_off_and_holds_no_other_up(agent):
    host, _, port = agent.address.partition(":")
    with socket.create_connection((host, port), timeout=60) as slow:
        slow.sendall(b"GET /metron/server_time HTTP/1.1\r\n")
        assert agent.get("server_time")["time"] > 0
        assert slow.recv(1) == b""


def test_other_machines_need_tls_and_a_secret_may_last(tmp_path):
    elsewhere = ["metron", "agent", "--device=net_null0", "--listen=192.0.2.1:8080"]
    assert "give --certificate" in nearslice(*elsewhere, status=2).stderr

    pem, secret = tmp_path / "agent.pem", tmp_path / "secret"
    names = ["-subj", "/CN=agent", "-addext", "subjectAltName=IP:127.0.0.1"]
    execute(
        "openssl", "req", "-x509", "-newkey=ed25519", "-noenc", *names, "-keyout", pem, "-out", pem
    )
    with running_agent(tmp_path, "--certificate", pem, "--secret", secret) as agent:
        assert agent.secret == secret.read_text().strip()
        assert "certificate" in agent.deploy("--list", status=1).stderr
        listing = ["metron", "deploy", "--agent", agent.address, "--list", "--secret", secret]
        trusting = os.environ | {"SSL_CERT_FILE": str(pem)}
        assert "no chain" in nearslice(*listing, env=trusting).stdout
        secret.chmod(0o640)
        assert "chmod 600" in nearslice(*listing, env=trusting, status=2).stderr
    assert (secret.exists(), agent.secret_file.exists()) == (True, False)


def test_its_answers_keep_to_what_onos_requires(agent):
    """The fields and ranges are those that ONOS's server driver reads and checks."""
    assert agent.ask("GET", "/")[0] == 200  # which is how ONOS tests a device
    agent.post("server_connect", {"connectionStatus": "connect"})
    server = agent.get("server_resources")
    assert all(server[name] for name in "id manufacturer hwVersion swVersion serial".split())
    assert [cpu["physicalId"] for cpu in server["cpus"]] == CPUS[:2]
    for cpu in server["cpus"]:
        assert cpu["vendor"] in ("GenuineIntel", "AuthenticAMD")
        assert 0 < cpu["frequency"] <= 4500
    caches = server["cpuCacheHierarchy"]
    assert min(caches["sockets"], caches["cores"]) > 0 < caches["levels"] <= 4
    assert {cache["shared"] for cache in caches["cpuCaches"]} == {0, 1}
    for cache in caches["cpuCaches"]:
        assert cache["type"] in ("Data", "Instruction", "Unified")
        assert cache["capacity"] * 1024 == cache["sets"] * cache["ways"] * cache["lineLength"]
    (module,) = server["memoryHierarchy"]["modules"]
    assert 0 < module["speedConfigured"] <= module["speed"] <= 8000 > module["dataWidth"] > 0
    (nic,) = server["nics"]
    assert (nic["id"], nic["portType"], nic["rxFilter"]) == (0, "fiber", ["flow", "rss"])
    assert re.fullmatch(r"(\w\w:){5}\w\w", nic["hwAddr"])
    assert [queue["id"] for queue in agent.get("nic_queues")["nics"][0]["queues"]] == [0, 1]
    assert agent.get("rules_table_stats")["nics"][0]["table"][0]["activeEntries"] == 0

    controllers = {"controllers": [{"ip": "192.0.2.9", "port": 6653, "type": "tcp"}]}
    agent.post("controllers", controllers)
    assert agent.get("controllers") == controllers
    assert agent.ask("DELETE", "/metron/controllers_delete/192.0.2.9")[0] == 200
    assert agent.get("controllers") == {"controllers": []}

    agent.post("service_chains", chain("tc:7", maxCpus=2))
    own, whole = agent.get("service_chains_stats/tc:7"), agent.get("server_stats")
    timing, memory = own["timingStats"], whole["memory"]
    assert (own["id"], own["timingStatsAutoscale"]["autoScaleTime"]) == ("tc:7", 0)
    assert timing["deployTime"] == timing["parseTime"] + timing["launchTime"]
    assert memory["used"] + memory["free"] == memory["total"]
    assert [(cpu["load"], cpu["busy"] >= 0) for cpu in whole["cpus"]] == [(0, True), (0, False)]
    assert whole["nics"][0]["name"] == nic["name"]


def test_two_cores_serve_one_memif_peer_after_another_and_report_their_load(agent, trace, tmp_path):
    agent.deploy("--cpus=2")
    result = replay(agent, trace, tmp_path / "out")  # the control is a second peer
    assert [run["received"] for run in result["runs"] + result["control"]] == [2000, 2000]
    statistics = agent.get("service_chains_stats/nearslice")
    assert all(0 < cpu["load"] < 1 for cpu in statistics["cpus"])  # the second's is handed over

    agent.post("service_chains_put", 'nearslice\n{"cpus": [1]}')  # the peer sends to queue 0
    assert replay(agent, trace, tmp_path / "out")["runs"][0]["received"] == 2000
    assert json.loads(agent.deploy("--stats", "--json").stdout)["received"] == [4000, 4000]


def test_a_chain_that_dies_leaves_another_running_and_is_replaced(tmp_path):
    def received():
        return int(agent.ask("GET", "/metron/service_chains_proxy/one/slaveFD0C0.count")[1])

    with running_agent(tmp_path, "--device=net_null1", device="net_null0") as agent:
        assert "warning" not in agent.log.read_text()
        agent.post("service_chains", chain())
        agent.post("service_chains", chain("two", nics=["nic1"]))
        primary, first, second = agent.processes()
        os.kill(second, signal.SIGKILL)
        wait_until(lambda: not agent.get("service_chains/two")["status"], "the news")
        agent.post("service_chains", chain("three", nics=["nic1"]))
        before = received()
        wait_until(lambda: received() > before, "packets")
        assert agent.processes()[:2] == [primary, first]
        listed = agent.get("service_chains")["serviceChains"]
        assert [(one["id"], one["status"]) for one in listed] == [("one", 1), ("three", 1)]


def test_a_second_agent_on_the_same_memif_socket_fails_and_spares_the_first(agent):
    device = agent.peer.replace("client", "server")
    with huge_pages.reserved():
        second = nearslice("metron", "agent", "--listen=127.0.0.1:0", "--device", device, status=2)
    assert "no other process has it" in second.stderr
    agent.post("service_chains", chain())


def test_a_users_chain_is_named_and_its_end_is_not_blamed_on_the_link(agent, trace, tmp_path):
    (tmp_path / "own.click").write_text("input -> EtherMirror -> output")
    agent.deploy("--chain", tmp_path / "own.click")
    assert replay(agent, trace, tmp_path / "out")["runs"][0]["chain"] == "nearslice"
    os.kill(agent.processes()[-1], signal.SIGKILL)
    options = [f"--agent={agent.address}", f"--device={agent.peer}", f"--out={tmp_path}"]
    assert "has ended by a signal" in nearslice("run", "--trace", trace, *options, status=1).stderr


def rules_by_queue(log):
    installed = Counter()
    for line in log.read_text().split():
        installed[int(line[1:])] += 1 if line[0] == "+" else -1
    return +installed


@pytest.mark.skipif(SANITIZED, reason="ASan must be the first library")
def test_the_routes_follow_the_cores_as_rules_or_the_chain_falls_back(tmp_path):
    log = tmp_path / "rules"
    nic = {"LD_PRELOAD": BUILD / "obj/rule-nic.so", "RULE_ROOM": 4000, "RULE_LOG": log}
    with running_agent(tmp_path, **nic) as agent:
        shown = json.loads(agent.deploy("--cpus=2", "--json").stdout)
        assert set(rules_by_queue(log)) == {0, 1}
        assert shown["rules"] == rules_by_queue(log).total() > 3120
        assert "already" in agent.deploy(status=2).stderr

        agent.deploy("--scale=1")
        assert rules_by_queue(log) == {0: 3121}
        assert "at most 2 cores" in agent.deploy("--scale=3", status=2).stderr
        assert "nearslice  nic     1         2  running" in agent.deploy("--list").stdout
        (listed,) = agent.get("rules")["rules"][0]["nics"][0]["cpus"]
        ids = ",".join(str(rule["id"]) for rule in listed["rules"][:21])
        assert agent.ask("DELETE", f"/metron/rules/7,{ids}") == (200, "success")
        assert rules_by_queue(log) == {0: 3100}

        agent.deploy("--delete")
        assert "has no chain" in agent.deploy("--delete", status=2).stderr
        said = agent.deploy("--set=ROUTE_COUNT=5000").stderr
        assert re.search("the table is full\n.* took 0 of 5,001 rules", said)
        assert (rules_by_queue(log), len(agent.processes())) == ({}, 2)


def test_chains_that_come_go_and_die_leave_memory_flat_and_no_process(tmp_path):
    posted = json.loads(nearslice("metron", "request").stdout)
    deletions, deaths = (100, 10) if SLOW else (4, 2)

    def resident_kib(pid):
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

    def footprint():
        (primary,) = agent.processes()
        mbufs = int(agent.ask("GET", "/director/available")[1])
        return (
            huge_pages.free_pages(),
            mbufs,
            resident_kib(primary) + resident_kib(agent.process.pid),
        )

    def forwards():
        return int(agent.ask("GET", "/metron/service_chains_proxy/nearslice/slave/check.count")[1])

    with running_agent(tmp_path, device="net_null0") as agent:  # which always has packets
        after = []
        for dies in [False] * deletions + [True] * deaths:
            agent.post("service_chains", posted)
            wait_until(forwards, "packets")
            assert forwards() <= agent.get("server_stats")["nics"][0]["rxCount"]
            if dies:
                os.kill(agent.processes()[-1], signal.SIGKILL)
                wait_until(lambda: not agent.get("service_chains/nearslice")["status"], "the news")
                assert "ended by a signal (Killed)" in agent.deploy("--stats", status=1).stderr
                assert agent.get("server_stats")["freeCpus"] == 2
            else:
                agent.post("service_chains_delete", "nearslice")
            after.append(footprint())
    pages, mbufs, kib = zip(*after, strict=True)
    assert (min(pages), min(mbufs)) == (pages[0], mbufs[0])
    assert SANITIZED or max(kib) < kib[1] + 4096
    assert agent.log.read_text().count("recovered all buffers") == deaths


def test_a_router_that_others_could_reach_refuses_to_start(tmp_path):
    command = [*click_command("LoopbackOnly; DriverManager(stop)")]
    options = {"env": click_environment(tmp_path)}
    assert "others could reach this router" in execute(*command, status=1, **options).stderr
    alone = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
    script = 'PATH=$PATH:/usr/sbin; ip link set lo up; %s exec "$@"'
    execute(*alone, script % "", "sh", *command, **options)
    cabled = script % "ip link add near up type veth peer name far;"
    assert (
        "interface near is up"
        in execute(*alone, cabled, "sh", *command, status=1, **options).stderr
    )
