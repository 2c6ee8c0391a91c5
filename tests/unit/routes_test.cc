#include "base/random.hh"
#include "chain/route_table.hh"
#include "support.hh"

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
        {"  // only a comment", "nothing"}};
    for (const auto &[line, expected] : cases)
        EXPECT_EQ(reformatted(line), expected) << line;
}

TEST(Routes, ABadOneNamesItsFault) {
    const std::vector<std::pair<const char *, const char *>> cases = {
        {"10.0/24", "not an IPv4 prefix"},         {"010.0.0.0/8", "not an IPv4 prefix"},
        {"10.0.0.0/33", "bad prefix length"},      {"10.0.0.0 255.0.255.0", "not a netmask"},
        {"10.0.0.0/8 1.2.3.999", "not a gateway"}, {"10.0.0.0/8 eth0", "not an output number"},
        {"10.0.0.0/8 4", "4 is not connected"},    {"10.0.0.0/8 1 2", "one route to a line"}};
    for (const auto &bad : cases)
        EXPECT_TRUE(mentions(error_of([&] { parse_route(bad.first, 4); }), bad.second));
}

TEST(Routes, AFileMayHaveAnyLineEndsAndNamesABadLine) {
    const TempFile file("\xef\xbb\xbf"
                        "1.0.0.0/8\r\n\r\n2.0.0.0/8\r3.0.0.0/8\nnonsense");
    EXPECT_TRUE(mentions(error_of([&] { read_routes(file.path, 1); }), "line 5: 'nonsense'"));
}

TEST(Routes, TheLowerMetricWins) {
    const TempFile file(
        "default via 1.1.1.1 dev a metric 100\ndefault via 2.2.2.2 dev b metric 600");
    EXPECT_EQ(format_route(read_routes(file.path, 1).back()), "0.0.0.0/0 1.1.1.1 0");
}

const Route *longest_match(const std::vector<Route> &routes, uint32_t address) {
    const Route *best = nullptr;
    for (const Route &route : routes)
        if (uint64_t{address ^ route.prefix} >> (32 - route.length) == 0 &&
            (!best || route.length >= best->length))
            best = &route;
    return best;
}

void expect_brute_force_answers(const std::vector<Route> &routes) {
    const RouteTable table(routes);
    Random random(4);
    for (int round = 0; round < 50; ++round) {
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
            const Route *route = longest_match(routes, packets[i].tuple().destination);
            ASSERT_EQ(burst.verdict[i], route ? Drop::none : Drop::no_route);
            if (route) {
                ASSERT_EQ(net32(hops[i].gateway), route->gateway);
                ASSERT_EQ(hops[i].output, route->output);
            }
        }
    }
}

TEST(RouteTable, MatchesBruteForceOnTheGeneratedRoutes) {
    const std::vector<Route> routes = generate_routes(default_route_count);
    EXPECT_EQ(routes.size(), 3121U);
    expect_brute_force_answers(routes);
}

TEST(RouteTable, MatchesBruteForceOnNestedRoutesWithNoDefault) {
    Random random(5);
    std::vector<Route> routes;
    for (uint32_t i = 1; i <= 2000; ++i) {
        const auto length = static_cast<uint8_t>(random.between(12, 32));
        const uint32_t address = 0x0a000000 | random.between(0, 0xffffff) >> random.below(16);
        routes.push_back(
            {address & UINT32_MAX << (32 - length), length, i, static_cast<uint16_t>(i % 7)});
    }
    expect_brute_force_answers(routes);
}

} // namespace
} // namespace nearslice
