"""Real programs through conf/gateway.click, between namespaces.

client 10.0.0.2, .3 -- gateway -- 203.0.113.254 router -- servers 198.51.100.1, .2, .9
"""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from namespaces import Network
from support import BUILD, CLICK_PREFIX, CPUS, SOURCE, needs_click

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
PROGRAMS = ("unshare", "nsenter", "ip", "ping", "traceroute", "curl", "iperf3")
PUBLIC, VIP, SERVER = "203.0.113.1", "192.0.2.80", "198.51.100.9"
BACKENDS = ("198.51.100.1", "198.51.100.2")

pytestmark = needs_click

SERVE = """
import http.server, socket, sys, threading

def echo(address):
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((address, 7000))
    while True:
        udp.sendto(*udp.recvfrom(65535))

class Ends(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.client_address[0]} {self.connection.getsockname()[0]} ".encode())
        self.wfile.write(b"x" * 100000)

http.server.HTTPServer.server_bind = http.server.socketserver.TCPServer.server_bind  # no DNS
for address in sys.argv[1:]:
    threading.Thread(target=echo, args=[address]).start()
http.server.HTTPServer(("", 8080), Ends).serve_forever()
"""

EXCHANGE = """
import os, socket, sys
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.setsockopt(socket.IPPROTO_IP, 10, 0)  # IP_MTU_DISCOVER: let routers fragment
udp.settimeout(10)
udp.connect((sys.argv[1], int(sys.argv[2])))
try:
    for size in (10, 3000, 20000, 10):
        udp.send(data := os.urandom(size))
        print(udp.recv(65535) == data)
except ConnectionRefusedError:
    print("refused")
"""


def why_not():
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        return f"not installed: {', '.join(missing)}"
    trial = "ip link add name a type veth peer name b && ip tuntap add c mode tap"
    done = subprocess.run(["unshare", "-rn", "sh", "-c", trial], env={"PATH": PATH}, check=False)
    return "cannot make network namespaces with veth and tap devices" if done.returncode else None


def start_gateway(host, threads, folder):
    (folder / "routes").write_text("unreachable 100.64.0.0/10\n")
    lcores = ",".join(f"{thread}@{CPUS[thread % len(CPUS)]}" for thread in range(threads))
    devices = ["--vdev=net_tap0,iface=in0", "--vdev=net_tap1,iface=out0"]
    return host.start(
        *(
            f"{CLICK_PREFIX}/bin/click",
            "--dpdk",
            f"--lcores={lcores}",
            "--no-huge",
            "-m512",
            "--no-pci",
            "--no-shconf",
            "--no-telemetry",
            *devices,
            "--",
        ),
        *(
            SOURCE / "conf/gateway.click",
            "PLACEMENT=stock",
            "OUTSIDE_MTU=1400",
            f"ROUTES={folder}/routes",
        ),
        "NAPT=FILTERING address-and-port-dependent, FORWARD tcp 80 10.0.0.3:8080",
        env=os.environ
        | {
            "CLICKPATH": f"{BUILD}/lib:",
            "RUNTIME_DIRECTORY": str(folder),
            "XDG_CACHE_HOME": str(folder),
        },
        stdout=subprocess.PIPE,
    )


@pytest.fixture(scope="module", params=[1, 3], ids=["one thread", "three threads"])
def threads(request):
    return request.param


@pytest.fixture(scope="module")
def network(threads):
    if reason := why_not():
        pytest.skip(f"{reason}, so no gateway with {threads} threads")
    network = Network()
    yield network
    network.close()


@pytest.fixture(scope="module")
def net(network, threads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    gateway, client, router, servers = network.first, *(network.add_host() for _ in range(3))
    click = start_gateway(gateway, threads, folder)
    assert click.stdout.readline() == "forwarding\n"
    for tap, host in (("in0", client), ("out0", router)):
        gateway.shell(f"ip link set {tap} netns {host.pid}")
        host.shell(f"ip link set {tap} name eth0 up")
    router.link("eth1", servers, "eth0")
    client.shell(
        "ip address add 10.0.0.2/24 dev eth0; ip address add 10.0.0.3/24 dev eth0;"
        "ip route add default via 10.0.0.1"
    )
    router.shell(
        "ip address add 203.0.113.254/24 dev eth0; ip address add 198.51.100.254/24 dev eth1;"
        "echo 1 >/proc/sys/net/ipv4/ip_forward; echo 0 >/proc/sys/net/ipv4/icmp_ratelimit"
    )
    servers.shell(
        "for n in 1 2 9; do ip address add 198.51.100.$n/24 dev eth0; done;"
        "ip route add default via 198.51.100.254; echo 0 >/proc/sys/net/ipv4/icmp_ratelimit"
    )
    servers.start(sys.executable, "-c", SERVE, SERVER, *BACKENDS, stderr=subprocess.DEVNULL)
    for port in (5201, 5202):  # one for each direction, since a server is slow to become free
        servers.start("iperf3", "--server", f"--port={port}", stdout=subprocess.DEVNULL)
    client.start(sys.executable, "-c", SERVE, stderr=subprocess.DEVNULL)
    for host, port in ((servers, 8080), (servers, 5201), (servers, 5202), (client, 8080)):
        host.wait_for_port(port)

    hosts = SimpleNamespace(client=client, router=router, servers=servers, own_fragments=0)
    yield hosts
    assert click.poll() is None
    click.terminate()
    counts = click.communicate()[0]
    assert f"own_fragment {hosts.own_fragments}\n" in counts
    assert ("handed_over 0" in counts) == (threads == 1), counts


def fetch(host, url, *options):
    client, server, filler = host.run("curl", "--noproxy", "*", "-sSm30", *options, url).split()
    assert filler == "x" * 100000
    return client, server


@pytest.mark.parametrize("target", [SERVER, VIP, PUBLIC])
def test_ping(net, target):
    replies = net.client.run("ping", "-nc3", "-i0.05", "-W5", target)
    assert replies.count(f"64 bytes from {target}") == 3


def test_a_fragmented_ping_and_one_with_options(net):
    assert "4008 bytes from" in net.client.run("ping", "-nc1", "-W5", "-Mdont", "-s4000", VIP)
    assert re.search(
        r"RR:\s+10.0.0.2\s+10.0.0.1\s", net.client.run("ping", "-nc1", "-W5", "-R", SERVER)
    )


def test_fragments_for_the_gateway_itself_go_unanswered(net):
    ping = ["ping", "-nc1", "-W0.2", "-Mdont", "-s4000", "10.0.0.1"]
    assert "0 received" in net.client.run(*ping, status=1)
    net.own_fragments += 3


@pytest.mark.parametrize("method", ["-U", "-I", "-T"])
@pytest.mark.parametrize("target", [SERVER, VIP])
def test_traceroute(net, method, target):
    lines = net.client.shell(f"traceroute -n -q1 -N1 -w5 -m4 {method} {target}").splitlines()
    assert [line.split()[1] for line in lines[1:]] == ["10.0.0.1", "203.0.113.254", target]


def test_curl_reaches_both_backends_from_the_public_address(net):
    ends = [fetch(net.client, f"http://{VIP}:8080") for _ in range(4)]
    assert sorted(ends) == [(PUBLIC, backend) for backend in BACKENDS for _ in range(2)]


def test_a_forward_serves_the_outside_and_hairpins(net):
    assert fetch(net.router, f"http://{PUBLIC}") == ("203.0.113.254", "10.0.0.3")
    assert fetch(net.client, f"http://{PUBLIC}", "--interface", "10.0.0.2") == (PUBLIC, "10.0.0.3")


@pytest.mark.parametrize("target", [SERVER, VIP])
def test_fragmented_udp_and_a_closed_port(net, target):
    assert net.client.run(sys.executable, "-c", EXCHANGE, target, 7000).split() == ["True"] * 4
    assert net.client.run(sys.executable, "-c", EXCHANGE, target, 7001).split() == ["refused"]


def test_the_gateways_own_errors_reach_the_sender(net):
    assert "Net Unreachable" in net.client.run("ping", "-nc1", "-W5", "100.64.0.1", status=1)
    assert "mtu = 1400" in net.client.run(
        "ping", "-nc1", "-W5", "-Mdo", "-s1450", BACKENDS[0], status=1
    )


@pytest.mark.parametrize(
    "direction", [["--port=5201"], ["--port=5202", "--reverse"]], ids=["out", "in"]
)
def test_iperf3(net, direction):
    report = json.loads(net.client.run("iperf3", "-Jc", SERVER, "--bytes=5M", *direction))
    assert "error" not in report
    assert report["end"]["sum_received"]["bytes"] > 1_000_000
