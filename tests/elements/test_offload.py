"""NIC rules, evaluated as a NIC would, beside RouteLookup and DPDK's own parser."""

import json
import random
import re
import shutil
from collections import Counter
from ipaddress import ip_address, ip_network

import pytest
from captures import TCP, checksum, ethernet, packet, pcap
from support import (
    BUILD,
    CPUS,
    DATA,
    SOURCE,
    click_command,
    click_environment,
    execute,
    nearslice,
    needs_click,
    needs_data,
    read_frames,
)

RULE = re.compile(
    r"(?:group 1 )?priority (\d+) ingress pattern eth / ipv4(?: dst spec (\S+) dst mask (\S+))? "
    r"/ end actions (?:mark id (\d+) / )?queue index (\d+) / end"
)
JUMP = "priority 0 ingress pattern eth / ipv4 / end actions jump group 1 / end"
NOT_MLX5 = "only mlx5 marks packets by prefix, and the driver is net_pcap"
PRIVATE = ["--no-huge", "-m256", "--no-shconf"]


class ModelNic:
    """Like mlx5, it has four priorities in its first group, and drops what misses in the next."""

    def __init__(self, text):
        lines, self._by_mask = text.splitlines(), {}
        self._jumps = lines[-1] == JUMP
        for line in lines[: -1 if self._jumps else None]:
            priority, *match, mark, queue = RULE.fullmatch(line).groups()
            assert line.startswith("group 1") if self._jumps else int(priority) < 4
            address, mask = (int(ip_address(part or 0)) for part in match)
            rule = (int(priority), int(mark or 0), int(queue))
            self._by_mask.setdefault(mask, {}).setdefault(address, rule)

    def receive(self, address):
        """The mark and the queue. A NIC may take either of two matches of one priority."""
        found = (rules.get(address & mask) for mask, rules in self._by_mask.items())
        matches = sorted(filter(None, found))
        assert len({match[0] for match in matches}) == len(matches)
        assert matches or not self._jumps
        return matches[0][1:] if matches else (0, 0)

    def marked(self, frame):
        mark, queue = self.receive(int.from_bytes(frame[30:34]))
        return frame[:9] + mark.to_bytes(3) + frame[12:], queue


def nested_routes(chance):
    routes = {}
    for _ in range(300):
        address = chance.getrandbits(32)
        for length in chance.sample(range(3, 33), 5):
            prefix = ip_network((address, length), strict=False)
            hop = f"192.0.2.{chance.randrange(1, 200)} {chance.randrange(3)}"
            routes[prefix] = chance.choice([hop] * 8 + ["1", None])
    return routes


def write_routes(path, routes):
    lines = (f"{prefix} {hop}" if hop else f"blackhole {prefix}" for prefix, hop in routes.items())
    path.write_text("\n".join(lines))


def route_in_click(folder, frames, keywords="", script=""):
    """Each packet's output and next hop in order, then the `marked` and `offload` handlers."""
    (folder / "in.pcap").write_bytes(pcap(frames))
    outputs = "".join(f"rt [{n}] -> Paint({n}) -> dump;" for n in range(4))
    configuration = f"""DPDKInfo(1023); rx :: FromDPDKDevice(0) -> CheckFrame
            -> rt :: RouteLookup(FILE routes, UNROUTED 3, {keywords});
        dump :: StoreIPAddress(dst) -> ToIPSummaryDump(out, FIELDS src paint dst, HEADER false);
        {outputs}
        DriverManager({script} label more, wait 5ms, goto more $(lt $(rx.count) {len(frames)}),
                      print $(rt.marked), print $(rt.offload));"""
    eal = [*PRIVATE, "--vdev=net_pcap0,rx_pcap=in.pcap"]
    environment = click_environment(folder) | {"LD_PRELOAD": str(BUILD / "obj/model-nic.so")}
    done = execute(*click_command(configuration, eal=eal), cwd=folder, env=environment)
    marked, offload = done.stdout.splitlines()
    return sorted((folder / "out").read_text().splitlines()), int(marked), offload, done.stderr


def frames_to(addresses):
    """Numbered by their source addresses. Only the IP header's checksum is right."""
    base = ethernet(packet())
    headers = (
        base[14:24] + b"\0\0" + number.to_bytes(4) + address.to_bytes(4)
        for number, address in enumerate(addresses)
    )
    return [base[:14] + ip[:10] + checksum(ip) + ip[12:] + base[34:] for ip in headers]


@needs_click
@pytest.mark.parametrize("table", ["nested", pytest.param("bgp", marks=needs_data)])
def test_the_rules_give_the_next_hops_that_lookups_give(table, tmp_path):
    chance = random.Random(3)
    routes = nested_routes(chance)
    if table == "bgp":
        listed = nearslice("routes", DATA / "routes/bgp-20080501-3120.txt.gz").stdout.splitlines()
        prefixes = [ip_network(line.split()[0]) for line in [*listed, "0.0.0.0/0"]]
        routes = {one: f"10.0.{n >> 8}.{n % 256 or 1} {n % 3}" for n, one in enumerate(prefixes)}
    write_routes(tmp_path / "routes", routes)
    inside = chance.choices(list(routes), k=80_000)
    addresses = [
        int(one[chance.choice([0, -1, chance.randrange(one.num_addresses)])]) for one in inside
    ]
    addresses += [chance.getrandbits(32) for _ in range(20_000)]
    frames = frames_to(addresses)
    (tmp_path / "trace").write_bytes(pcap(frames[::50]))
    balance = ["--trace=trace"] if table == "nested" else []
    nic = ModelNic(
        nearslice("metron", "rules", "routes", "--queues=4", *balance, cwd=tmp_path).stdout
    )
    marked = [nic.marked(frame)[0] for frame in frames]

    looked_up, by_mark, offload, _ = route_in_click(tmp_path, marked)
    assert (by_mark, offload) == (0, f"fell back to lookups: {NOT_MLX5}")
    offloaded, by_mark, _, said = route_in_click(tmp_path, marked, "MARKS true")
    assert by_mark == sum(any(frame[9:12]) for frame in marked) >= 80_000
    assert len(offloaded) == 100_000
    assert offloaded == looked_up
    assert f"falling back to lookups: {NOT_MLX5}" in said


@needs_click
def test_a_mark_counts_unless_it_is_wrong_another_tables_or_out_of_date(tmp_path):
    def mark_for(address):
        nic = ModelNic(nearslice("metron", "rules", tmp_path / "routes").stdout)
        return nic.receive(int(ip_address(address)))[0].to_bytes(3)

    (tmp_path / "routes").write_text("10.0.0.0/8 0\n11.0.0.0/8 192.0.2.9 1")
    other = mark_for("11.0.0.1")
    (tmp_path / "routes").write_text("10.0.0.0/8 0\n11.0.0.0/8 192.0.2.7 1")
    ours = mark_for("11.0.0.1")

    def route(destination, marks, script=""):
        frames = frames_to([int(ip_address(destination))] * len(marks))
        frames = [frame[:9] + mark + frame[12:] for frame, mark in zip(frames, marks, strict=True)]
        hops, *said = route_in_click(tmp_path, frames, "MARKS true", script)
        return {hop.partition(" ")[2] for hop in hops}, *said

    assert route("11.0.0.1", [ours, other])[:2] == ({"1 192.0.2.7"}, 1)
    hops, _, offload, said = route("10.0.0.1", [ours] * 100)
    assert (hops, offload) == (
        {"0 10.0.0.1"},
        "fell back to lookups: a mark contradicted the routes",
    )
    assert said.count("mark contradicts") == 1
    hops, marked, offload, _ = route("10.0.0.1", [ours], "write rt.add 12.0.0.0/8,")
    assert (hops, marked) == ({"0 10.0.0.1"}, 0)
    assert "the routes have changed" in offload


def test_queues_are_balanced_by_prefix_or_by_traffic(trace):
    destinations = [int.from_bytes(frame[30:34]) for frame in read_frames(trace)]
    text = nearslice("metron", "rules", "--queues=4").stdout
    rules = Counter(RULE.fullmatch(line)[5] for line in text.splitlines())
    assert max(rules.values()) - min(rules.values()) <= 1 < len(rules)
    nic = ModelNic(nearslice("metron", "rules", "--queues=4", "--trace", trace).stdout)
    loads = Counter(nic.receive(address)[1] for address in destinations)
    assert loads == pytest.approx(dict.fromkeys(range(4), 500), abs=10)


def test_metrons_json_has_the_same_rules_each_under_its_core():
    lines = nearslice("metron", "rules", "--queues=3").stdout.splitlines()
    (chain,) = json.loads(nearslice("metron", "rules", "--queues=3", "--json").stdout)["rules"]
    rules = [(cpu["id"], rule) for cpu in chain["nics"][0]["cpus"] for rule in cpu["rules"]]
    assert sorted(rule["content"] for _, rule in rules) == sorted(lines)
    assert all(f"queue index {cpu} " in rule["content"] for cpu, rule in rules)
    assert len({rule["id"] for _, rule in rules}) == len(lines)


def test_more_routes_than_the_limit_give_one_message():
    done = nearslice("metron", "rules", "--max-rules=3000", status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert "need 3121 rules, and the limit is 3000" in done.stderr


@pytest.mark.skipif(not shutil.which("dpdk-testpmd"), reason="dpdk-testpmd is not installed")
def test_testpmd_parses_every_rule(tmp_path):
    """The device has no rte_flow, so each rule that is understood reaches it and is refused."""
    rules = nearslice("metron", "rules", "--queues=2").stdout.splitlines()
    write_routes(tmp_path / "routes", nested_routes(random.Random(3)))
    rules += nearslice("metron", "rules", tmp_path / "routes").stdout.splitlines()[-3:]
    assert rules[-1] == JUMP
    rules.append(rules[0].replace("mark id", "mark number"))
    (tmp_path / "commands").write_text("".join(f"flow validate 0 {rule}\n" for rule in rules))
    eal = [f"--lcores=0@{CPUS[0]},1@{CPUS[-1]}", *PRIVATE, "--no-pci", "--vdev=net_null0"]
    options = ["--total-num-mbufs=2048", "--cmdline-file=commands", "-i"]
    environment = click_environment(tmp_path)
    done = execute("dpdk-testpmd", *eal, "--", *options, cwd=tmp_path, env=environment, input="")
    assert (done.stdout + done.stderr).count("Caught PMD error") == len(rules) - 1


@needs_click
def test_replies_find_their_mappings_whichever_queue_the_rules_choose(tmp_path):
    nic = ModelNic(nearslice("metron", "rules", "--queues=2").stdout)
    chance = random.Random(4)
    ends = [(f"10.0.0.{n}", str(ip_address(chance.getrandbits(31) | 1 << 24))) for n in range(200)]
    arrivals = [nic.marked(ethernet(packet(b"x", TCP, pair))) for pair in ends]
    for queue in (0, 1):
        own = [frame for frame, chosen in arrivals if chosen == queue]
        assert own
        (tmp_path / f"{queue}.pcap").write_bytes(pcap(own))
    reply_queue = nic.receive(int(ip_address("203.0.113.1")))[1]
    configuration = f"""require(library {SOURCE}/conf/parts/router-napt-lb-chain.click);
        DPDKInfo(4095);
        FromDPDKDevice(0, N_QUEUES 2, NUMA false) -> chain :: Chain
            -> way :: Classifier(26/cb007101, -);
        way [0] -> IPMirror -> EtherMirror -> back :: ThreadSafeQueue -> link :: Unqueue -> chain;
        way [1] -> restored :: CounterMP -> Discard;
        StaticThreadSched(link {reply_queue});
        DriverManager(set n 0, label more, wait 5ms, set n $(add $n 1),
                      goto more $(and $(lt $(restored.count) 200) $(lt $n 2000)),
                      print $(restored.count), print $(chain/nat.handed_over));"""
    eal = [*PRIVATE, "--vdev=net_pcap0,rx_pcap=0.pcap,rx_pcap=1.pcap"]
    command = click_command(configuration, threads=2, eal=eal)
    output = execute(*command, cwd=tmp_path, env=click_environment(tmp_path)).stdout
    restored, handed_over = map(int, output.split())
    assert restored == 200
    assert handed_over >= 100  # the replies to the other core's hosts, at least
