#include "base/statistics.hh"
#include "ipv6_packets.hh"
#include "router/route_syntax.hh"
#include "router/route_table.hh"

#include <thread>

namespace nearslice {
namespace {

std::string reformatted(const char *line) {
    const std::optional<Route> route = parse_route(line, 4);
    return route ? format_route(*route) : "nothing";
}

TEST(Routes, AreReadAsPeopleWriteThem) {
    const std::vector<std::pair<const char *, const char *>> cases = {
        {"10.0.0.0/8", "10.0.0.0/8 - 0"},
        {"10.1.2.3/8 2", "10.0.0.0/8 - 2"},
        {"18.26.4/24 1", "18.26.4.0/24 - 1"},
        {"0/0 0", "0.0.0.0/0 - 0"},
        {"224.0.0.0 240.0.0.0", "224.0.0.0/4 - 0"},
        {"128.0.0.0 128.0.0.0", "128.0.0.0/1 - 0"},
        {"10.0.0.0/8 nhid 5 via 192.0.2.1 dev eth0", "10.0.0.0/8 192.0.2.1 0"},
        {"10.1.2.3", "10.1.2.3/32 - 0"},
        {"\t10.0.0.0/255.255.0.0, 192.0.2.1, 3,  # core", "10.0.0.0/16 192.0.2.1 3"},
        {"10.0.0.0 255.255.255.0 192.0.2.1", "10.0.0.0/24 192.0.2.1 0"},
        {"0.0.0.0 0.0.0.0 192.0.2.1", "0.0.0.0/0 192.0.2.1 0"},
        {"Default via 192.0.2.1 dev eth0 metric 100", "0.0.0.0/0 192.0.2.1 0"},
        {"192.0.2.0/24 dev eth0 proto kernel scope link src 192.0.2.7", "192.0.2.0/24 - 0"},
        {"blackhole 10.0.0.0/8 proto bird", "blackhole 10.0.0.0/8"},
        {"unreachable default metric 9", "blackhole 0.0.0.0/0"},
        {"local 127.0.0.1 dev lo", "blackhole 127.0.0.1/32"},
        {"10.0.0.0/8\n192.0.2.1 dev eth0", "10.0.0.0/8 192.0.2.1 0"},
        {"2001:DB8:0:0::1/32 FE80::1%eth0 2", "2001:db8::/32 fe80::1 2"},
        {"2001:db8:: 48", "2001:db8::/48 - 0"},
        {"2001:db8::1", "2001:db8::1/128 - 0"},
        {"default 2001:db8::1", "::/0 2001:db8::1 0"},
        {"default dev wg0 metric 1024 pref medium", "::/0 - 0"},
        {"default via inet6 fe80::1 dev eth0", "0.0.0.0/0 fe80::1 0"},
        {"0.0.0.0/0 fe80::1", "0.0.0.0/0 fe80::1 0"},
        {"10.0.0.0 8 3", "10.0.0.0/8 - 3"},
        {"10.0.0.0/8; 192.0.2.1;3 ; 2 of our sites", "10.0.0.0/8 192.0.2.1 3"},
        {" ;10.0.0.0/8", "nothing"},
        {"  // only a comment", "nothing"}};
    for (const auto &[line, expected] : cases)
        EXPECT_EQ(reformatted(line), expected) << line;
}

TEST(Routes, ABadOneNamesItsFault) {
    const std::vector<std::pair<const char *, const char *>> cases = {
        {"10.0/24", "not an IPv4 prefix"},
        {"010.0.0.0/8", "not an IPv4 prefix"},
        {"10.0.0.0/33", "bad prefix length"},
        {"10.0.0.0 255.0.255.0", "not a netmask"},
        {"10.0.0.0/8 1.2.3.999", "not a gateway"},
        {"10.0.0.0/8 eth0 dev x", "not an output number"},
        {"10.0.0.0/8 4", "4 is not connected"},
        {"10.0.0.0/8 dev a table 7", "of the main table"},
        {"2001:db8::/129", "give 0 to 128"},
        {"2001:db8:::/32", "not an IPv6 prefix"},
        {"::", "write ::/0"},
        {"10.0.0.0/8;eth0", "not an output number"},
        {"10.0.0.0/8 1 2", "one route to a line"}};
    for (const auto &bad : cases)
        EXPECT_TRUE(mentions(error_of([&] { parse_route(bad.first, 4); }), bad.second));
}

TEST(Routes, ALengthThatIsAlsoAConnectedOutputIsAmbiguous) {
    EXPECT_EQ(format_route(parse_route("10.0.0.0 8", 8).value()), "10.0.0.0/8 - 0");
    EXPECT_TRUE(mentions(error_of([] { parse_route("10.0.0.0 8", 9); }), "length or the output"));
}

/// Compares bit by bit.
const Route *max_match(const std::vector<Route> &routes, IpAddress address) {
    const Ipv6Address wanted = address.ipv6(); // which has IPv4 in its last 32 bits
    const unsigned start = address.is_ipv6() ? 0 : 96;
    const Route *best = nullptr;
    for (const Route &route : routes) {
        if (route.prefix.is_ipv6() != address.is_ipv6() || (best && route.length < best->length))
            continue;
        const Ipv6Address prefix = route.prefix.ipv6();
        unsigned at = start;
        while (at < start + route.length && !((prefix[at / 8] ^ wanted[at / 8]) & 128 >> at % 8))
            ++at;
        best = at == start + route.length ? &route : best;
    }
    return best;
}

/// Changes an address from some bit on, which is at or after `first_bit`.
IpAddress near(IpAddress address, unsigned first_bit, Random &random) {
    Ipv6Address bytes = address.ipv6();
    const unsigned start = 128 - address.max_length();
    for (unsigned at = random.between(start + first_bit, 127), left = 12; at < 128 && left > 0;
         ++at, --left)
        bytes[at / 8] ^= random.below(2) << (7 - at % 8);
    return address.is_ipv6() ? IpAddress(bytes) : net32(load<uint32_t>(&bytes[12]));
}

void expect_brute_force_answers(const RouteTable &table, const std::vector<Route> &routes,
                                int rounds) {
    Random random(routes.size());
    for (int round = 0; round < rounds; ++round) {
        std::vector<IpAddress> destinations; // near a prefix, where the edges are
        std::vector<TestPacket> packets;
        for (unsigned i = 0; i < Burst::capacity; ++i) {
            const IpAddress to = near(routes[random.below(routes.size())].prefix, 0, random);
            TestPacket &packet = packets.emplace_back(Tuple{1, 1, to.ipv4(), 1});
            if (to.is_ipv6())
                store(&(packet = as_ipv6(packet)).bytes[24], to.ipv6());
            destinations.push_back(to);
        }
        Burst burst = burst_of(packets);
        Burst::Column<NextHop> hops;
        table.lookup(burst, hops);
        for (unsigned i = 0; i < burst.size; ++i) {
            const Route *route = max_match(routes, destinations[i]);
            ASSERT_EQ(burst.verdict[i], route ? Verdict::pass : Verdict::no_route);
            if (route) {
                const IpAddress on_link =
                    destinations[i].is_ipv6() ? IpAddress(Ipv6Address{}) : destinations[i];
                ASSERT_EQ(table.gateway_of(hops[i]),
                          route->gateway.is_unspecified() ? on_link : route->gateway);
                ASSERT_EQ(hops[i].output, route->output);
            }
        }
    }
}

TEST(RouteTable, MatchesBruteForceOnTheGeneratedRoutes) {
    const std::vector<Route> routes = generate_routes(3120);
    EXPECT_EQ(routes.size(), 3121U + 625);
    expect_brute_force_answers(RouteTable(routes), routes, 10);
}

TEST(RouteTable, MatchesBruteForceOnNestedRoutesWithThousandsOfHopsOfEitherVersion) {
    Random random(5);
    std::vector<Route> routes;
    for (uint32_t i = 1; i <= 2000; ++i) {
        const IpAddress address = near(i % 2 ? IpAddress(0x0a000000) : ipv6_address(0), 8, random);
        const auto length = static_cast<uint8_t>(random.between(12, address.max_length()));
        const std::array<IpAddress, 3> gateways = {0, i, ipv6_address(i)};
        routes.push_back(
            {address.masked(length), length, gateways[i % 3], static_cast<uint16_t>(i % 7)});
    }
    expect_brute_force_answers(RouteTable(routes), routes, 10);
}

TEST(RouteTable, TakesMoreNextHopsThanTwoBytesHold) {
    std::vector<Route> routes = {{Ipv6Address{0x20}, 24, ipv6_address(7)}};
    for (uint32_t i = 1; i <= 40'000; ++i)
        routes.push_back({i << 8, 24, i});
    const RouteTable table(routes);
    for (uint32_t i = 1; i <= 40'000; ++i)
        ASSERT_EQ(table.lookup(i << 8 | 7).gateway, net32(i));
    EXPECT_EQ(table.gateway_of(table.lookup(Ipv6Address{0x20})), ipv6_address(7));
}

/// There is room for 40 routes beside the first, of up to `max_length` bits.
void change_endlessly(const Route &first, unsigned max_length) {
    Random random(6);
    std::vector<Route> routes = {first};
    RouteTable table(routes, 40);
    for (int step = 0; step < 3000; ++step) {
        const uint8_t length = random.below(30) ? random.between(17, max_length) : 0;
        IpAddress address = first.prefix;
        for (int changes = 0; changes < 3; ++changes)
            address = near(address, 16, random);
        const Route route = {address.masked(length), length, random.between(1, 2)};
        const auto same = std::find_if(routes.begin(), routes.end(),
                                       [&](const Route &one) { return one.key() == route.key(); });
        const auto prefixes = std::count_if(routes.begin(), routes.end(),
                                            [](const Route &one) { return one.length > 0; });
        if (same != routes.end()) {
            EXPECT_TRUE(
                mentions(error_of([&] { table.add(route, false); }), "has a route already"));
            table.add(*same = route, true);
        } else if (prefixes < 41 || length == 0) {
            table.add(routes.emplace_back(route), false);
        } else {
            EXPECT_TRUE(mentions(error_of([&] { table.add(route, false); }), "raise SPARE"));
            for (int left = 20; left > 0; --left, routes.pop_back()) {
                std::swap(routes[1 + random.below(routes.size() - 1)], routes.back());
                table.remove(routes.back());
            }
        }
        if (step % 20 == 0)
            expect_brute_force_answers(table, routes, 1);
        ASSERT_FALSE(testing::Test::HasFailure()) << step;
    }
}

TEST(RouteTable, MatchesBruteForceThroughEndlessChanges) {
    change_endlessly({0x0a000000, 8, 1}, 32);
    change_endlessly({Ipv6Address{0x20}, 8, 1}, 48);
}

/// Adds and removes a longer prefix beside `address`, whose own route stays.
void look_up_during_changes(IpAddress address, IpAddress beside, uint8_t length) {
    RouteTable table({{address.masked(8), 8, 1}});
    std::atomic<bool> done{false};
    std::thread changer([&] {
        run_on_any_cpu();
        for (uint32_t step = 0; step < 25'000; ++step) {
            const Route route = {beside, length, step + 2};
            table.add(route, false);
            table.remove(route);
        }
        done = true;
    });
    int wrong = 0;
    while (!done)
        wrong += table.lookup(address).gateway != net32(1);
    changer.join();
    EXPECT_EQ(wrong, 0);
}

TEST(RouteTable, LookupsSeeOnlyRightAnswersWhileAnotherThreadChangesIt) {
    look_up_during_changes(0x0a000001, 0x0a000080, 25);
    look_up_during_changes(ipv6_address(1), IpAddress(ipv6_address(2)).masked(64), 64);
}

} // namespace
} // namespace nearslice
