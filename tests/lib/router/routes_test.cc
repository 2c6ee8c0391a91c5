#include "base/statistics.hh"
#include "router/route_table.hh"
#include "support.hh"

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
        {"10.0.0.0/8 1 2", "one route to a line"}};
    for (const auto &bad : cases)
        EXPECT_TRUE(mentions(error_of([&] { parse_route(bad.first, 4); }), bad.second));
}

TEST(Routes, ALengthThatIsAlsoAConnectedOutputIsAmbiguous) {
    EXPECT_EQ(format_route(parse_route("10.0.0.0 8", 8).value()), "10.0.0.0/8 - 0");
    EXPECT_TRUE(mentions(error_of([] { parse_route("10.0.0.0 8", 9); }), "length or the output"));
}

TEST(Routes, AFileMayHaveAnyLineEndsAndNamesABadLine) {
    const TempFile file("\xef\xbb\xbf"
                        "1.0.0.0/8\r\n\r\n2.0.0.0/8\r3.0.0.0/8\nnonsense");
    EXPECT_TRUE(mentions(error_of([&] { read_routes(file.path, 1); }), "line 5: 'nonsense'"));
}

TEST(Routes, TheFirstOfSeveralPathsIsTaken) {
    const TempFile file("default proto static\n\tnexthop via 1.1.1.1 dev a weight 1\n\tnexthop via "
                        "2.2.2.2 dev b weight 1\n");
    EXPECT_EQ(format_route(read_routes(file.path, 1).routes.at(0)), "0.0.0.0/0 1.1.1.1 0");
}

TEST(Routes, TheLowerMetricWins) {
    const TempFile file(
        "default via 1.1.1.1 dev a metric 100\ndefault via 2.2.2.2 dev b metric 600");
    EXPECT_EQ(format_route(read_routes(file.path, 1).routes.at(0)), "0.0.0.0/0 1.1.1.1 0");
}

const Route *max_match(const std::vector<Route> &routes, uint32_t address) {
    const Route *best = nullptr;
    for (const Route &route : routes)
        if (uint64_t{address ^ route.prefix} >> (32 - route.length) == 0 &&
            (!best || route.length >= best->length))
            best = &route;
    return best;
}

void expect_brute_force_answers(const RouteTable &table, const std::vector<Route> &routes,
                                int rounds) {
    Random random(4);
    for (int round = 0; round < rounds; ++round) {
        std::vector<TestPacket> packets;
        for (unsigned i = 0; i < Burst::capacity; ++i) // near a prefix, where the edges are
            packets.emplace_back(Tuple{1, 1,
                                       routes[random.below(routes.size())].prefix ^
                                           random.between(0, UINT32_MAX) >> random.below(32),
                                       1});
        Burst burst = burst_of(packets);
        Burst::Column<NextHop> hops;
        table.lookup(burst, hops);
        for (unsigned i = 0; i < burst.size; ++i) {
            const Route *route = max_match(routes, packets[i].tuple().destination);
            ASSERT_EQ(burst.verdict[i], route ? Verdict::pass : Verdict::no_route);
            if (route) {
                ASSERT_EQ(net32(hops[i].gateway), route->gateway ?: packets[i].tuple().destination);
                ASSERT_EQ(hops[i].output, route->output);
            }
        }
    }
}

TEST(RouteTable, MatchesBruteForceOnTheGeneratedRoutes) {
    const std::vector<Route> routes = generate_routes(3120);
    EXPECT_EQ(routes.size(), 3121U);
    expect_brute_force_answers(RouteTable(routes), routes, 20);
}

TEST(RouteTable, MatchesBruteForceOnNestedRoutesWithThousandsOfHops) {
    Random random(5);
    std::vector<Route> routes;
    for (uint32_t i = 1; i <= 2000; ++i) {
        const auto length = static_cast<uint8_t>(random.between(12, 32));
        const uint32_t address = 0x0a000000 | random.between(0, 0xffffff) >> random.below(16);
        routes.push_back(
            {address & UINT32_MAX << (32 - length), length, i, static_cast<uint16_t>(i % 7)});
    }
    expect_brute_force_answers(RouteTable(routes), routes, 20);
}

TEST(RouteTable, TakesMoreNextHopsThanTwoBytesHold) {
    std::vector<Route> routes;
    for (uint32_t i = 1; i <= 40'000; ++i)
        routes.push_back({i << 8, 24, i});
    const RouteTable table(routes);
    for (uint32_t i = 1; i <= 40'000; ++i)
        ASSERT_EQ(table.lookup(i << 8 | 7).gateway, net32(i));
}

TEST(RouteTable, MatchesBruteForceThroughEndlessChanges) {
    Random random(6);
    std::vector<Route> routes = {{0x0a000000, 8, 1}};
    RouteTable table(routes, 40);
    for (int step = 0; step < 3000; ++step) {
        const uint8_t length = random.below(30) ? random.between(17, 32) : 0;
        const Route route = {
            length ? (0x0a000000 | random.between(0, 0xffff)) & UINT32_MAX << (32 - length) : 0,
            length, random.between(1, 2)};
        const auto same = std::find_if(routes.begin(), routes.end(), [&](const Route &one) {
            return one.prefix == route.prefix && one.length == length;
        });
        if (same != routes.end()) {
            EXPECT_TRUE(
                mentions(error_of([&] { table.add(route, false); }), "has a route already"));
            table.add(*same = route, true);
        } else if (routes.size() < 41) {
            table.add(routes.emplace_back(route), false);
        } else {
            EXPECT_TRUE(mentions(error_of([&] { table.add(route, false); }), "raise SPARE"));
            for (int left = 20; left > 0; --left, routes.pop_back()) {
                std::swap(routes[1 + random.below(routes.size() - 1)], routes.back());
                table.remove(routes.back());
            }
        }
        if (step % 10 == 0)
            expect_brute_force_answers(table, routes, 1);
        ASSERT_FALSE(HasFailure()) << step;
    }
}

TEST(RouteTable, LookupsSeeOnlyRightAnswersWhileAnotherThreadChangesIt) {
    RouteTable table({{0x0a000000, 8, 1}});
    std::atomic<bool> done{false};
    std::thread changer([&] {
        cpu_set_t anywhere;
        memset(&anywhere, 0xff, sizeof anywhere);
        sched_setaffinity(0, sizeof anywhere, &anywhere);
        for (uint32_t step = 0; step < 50'000; ++step) {
            const Route route = {0x0a000080 + (step % 2 << 8), 25, step + 2};
            table.add(route, false);
            table.remove(route);
        }
        done = true;
    });
    int wrong = 0;
    while (!done)
        wrong += table.lookup(0x0a000001).gateway != net32(1);
    changer.join();
    EXPECT_EQ(wrong, 0);
}

} // namespace
} // namespace nearslice
