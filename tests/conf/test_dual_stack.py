"""The shipped chain on IPv6, on encapsulated IP and with a pool of addresses, judged by tshark."""

from collections import Counter
from ipaddress import ip_address, ip_network

import pytest
from captures import ENCAPSULATIONS, TCP, UDP, ethernet, packet, pcap
from support import (
    SOURCE,
    bad_checksums,
    click_command,
    click_environment,
    each_engine,
    execute,
    handler_values,
    needs_click,
    needs_tshark,
    needs_two_cpus,
    read_frames,
    tshark_fields,
)

from cli.hosts import engines, replay
from cli.runner import Dice

pytestmark = [needs_tshark, needs_two_cpus]

IPV4_ENDS, IPV6_ENDS = ("10.0.0.1", "192.0.2.1"), ("2001:db8::1", "2001:db8:9::9")
BACKENDS = ["2001:db8:5100::1", "2001:db8:5100::2"]


def through_click(folder, parameters):
    configuration = f"""require(library {SOURCE}/conf/parts/router-napt-lb-chain.click);
        FromDump(in, STOP true) -> chain :: Chain -> ToDump(back, SNAPLEN 0);"""
    names = ("frames", "direction", "route", "ttl", "reply_ttl", "nat", "lb")
    command = click_command(configuration, *(f"chain/{name}.drop_reasons" for name in names))
    command += [f"{name}={value}" for name, value in parameters.items()]
    output = execute(*command, cwd=folder, env=click_environment(folder)).stdout
    return dict(sum(map(Counter, handler_values(output).values()), Counter()))


def through_chain(engine, folder, frames, routes=None, **parameters):
    """Leaves what comes back in `folder`/back, and gives the drops."""
    (folder / "in").write_bytes(pcap(frames))
    if routes:
        (folder / "routes").write_text(routes)
    if engine == "click":
        return through_click(folder, parameters | ({"ROUTES": "routes"} if routes else {}))
    settings = {"trace": [folder / "in"], "rate": "20kpps", "loops": 1}
    settings |= {"routes": folder / "routes"} if routes else {}
    prepared = replay.prepare(engine, ["router-napt-lb"], [], parameters=parameters, **settings)
    prepared = prepared.changed(capture=folder / "back")
    arms = {"only": replay.Arm(prepared.chains[0], "stock")}
    return engines.take_turns(prepared, arms, Dice())["only"]["dropped"]


def with_hop_limit(ip, limit):
    return ip[:7] + bytes([limit]) + ip[8:]


@each_engine
def test_ipv6_is_routed_and_balanced_but_not_translated(engine, tmp_path):
    flows = [
        packet(b"x" * 30, kind, IPV6_ENDS, (port, 80)) for kind in (TCP, UDP) for port in (1, 2)
    ]
    reply = packet(b"y" * 30, TCP, (BACKENDS[1], IPV6_ENDS[0]), (80, 2))
    dropped = [
        with_hop_limit(flows[0], 1),
        packet(ends=(IPV6_ENDS[0], "2001:db8:bad::1")),
        packet(ends=(BACKENDS[0], IPV6_ENDS[0])),
        flows[0][:6] + b"\x2f" + flows[0][7:],
    ]
    frames = [ethernet(ip) for ip in (*flows, packet(), *flows, *dropped, reply)]
    routes = "default\n2001:db8::/32 fe80::1\nblackhole 2001:db8:bad::/48\n"
    assert through_chain(engine, tmp_path, frames, routes) == dict.fromkeys(
        ("ttl_expired", "no_route", "no_flow", "unsupported_protocol"), 1
    )
    assert bad_checksums(tmp_path / "back") == 0
    back = tshark_fields(tmp_path / "back", "ipv6.src", "ipv6.dst", "ipv6.hlim", "tcp.srcport")
    ports = ("1", "2", "", "")
    requests = [(IPV6_ENDS[0], BACKENDS[n % 2], "63", port) for n, port in enumerate(ports)]
    assert back == [*requests, ("",) * 4, *requests, (*IPV6_ENDS[::-1], "63", "80")]


@each_engine
@pytest.mark.parametrize(
    ("parameters", "dropped", "hop_limits"),
    [
        ({}, {}, [63]),
        ({"IPV6": "false"}, {"ipv6": 1}, []),
        ({"BYPASS": "true"}, {}, [64]),
        ({"BYPASS": "true", "IPV6": "true"}, {}, [63]),
    ],
)
def test_ipv6_is_carried_unless_it_is_told_otherwise(
    engine, parameters, dropped, hop_limits, tmp_path
):
    frames = [ethernet(packet()), ethernet(packet(ends=IPV6_ENDS))]
    assert through_chain(engine, tmp_path, frames, **parameters) == dropped
    back = read_frames(tmp_path / "back")
    assert [frame[21] for frame in back if frame[12:14] == b"\x86\xdd"] == hop_limits


@each_engine
def test_ip_behind_mpls_pppoe_and_snap_is_rewritten_in_place(engine, tmp_path):
    packets = [packet(b"x" * 30, TCP, ends) for ends in (IPV4_ENDS, IPV6_ENDS)]
    sent = [(wrap(ip), ip) for ip in packets for wrap in ENCAPSULATIONS.values()]
    assert not through_chain(engine, tmp_path, [frame for frame, _ in sent])
    for (frame, ip), back in zip(sent, read_frames(tmp_path / "back"), strict=True):
        assert back[12 : -len(ip)] == frame[12 : -len(ip)]
    assert tshark_fields(tmp_path / "back", "ip.src", "ipv6.dst", "tcp.checksum.status") == [
        *[("203.0.113.1", "", "1")] * len(ENCAPSULATIONS),
        *[("", BACKENDS[0], "1")] * len(ENCAPSULATIONS),
    ]


@each_engine
@pytest.mark.parametrize("public", ["203.0.113.8/30", "203.0.113.8-203.0.113.11"])
def test_every_address_of_a_pool_is_used_and_takes_replies(engine, public, tmp_path):
    pool = [str(address) for address in ip_network("203.0.113.8/30")]
    requests = [packet(ends=(str(ip_address("10.0.0.1") + n), "192.0.2.1")) for n in range(41)]
    strays = [packet(ends=("198.51.100.1", address)) for address in pool]
    frames = [ethernet(ip) for ip in requests + strays]
    dropped = through_chain(engine, tmp_path, frames, PUBLIC=public, FLOWS="40")
    assert dropped == {"table_full": 1, "no_flow": 4}
    assert {source for (source,) in tshark_fields(tmp_path / "back", "ip.src")} == set(pool)


@needs_click
def test_a_packet_is_annotated_with_its_gateway_of_either_version(tmp_path):
    ends = [("2001:db8::1", f"2001:db8:{n}::9") for n in (1, 2)] + [IPV4_ENDS]
    (tmp_path / "in").write_bytes(pcap([ethernet(packet(ends=pair)) for pair in ends]))
    configuration = """FromDump(in, STOP true) -> CheckFrame(IPV6 true)
        -> rt :: RouteLookup(2001:DB8:1::/48, FE80::/10, ::/0 fe80::7, 0.0.0.0/0 fe80::4)
        -> Print(AT, 0, PRINTANNO true) -> Discard;
        DriverManager(pause, write rt.add 2001:db8:2::/127 fe80::8,
            print $(rt.lookup 2001:db8:2::1), print $(rt.lookup 2001:db8:2::2));"""
    done = execute(*click_command(configuration), cwd=tmp_path, env=click_environment(tmp_path))
    printed = [line.split("|")[1].strip() for line in done.stderr.splitlines() if "AT:" in line]
    annotated = [str(ip_address(bytes.fromhex(text[:32]))) for text in printed]
    assert annotated == ["2001:db8:1::9", "fe80::7", "fe80::4"]
    assert done.stdout.splitlines() == ["0 fe80::8", "0 fe80::7"]
