#include "router/routes_file.hh"
#include "support.hh"

namespace nearslice {
namespace {

/// The routes of a file, with a comma after each, and then any warning without the file's name.
std::string contents_of(const std::string &text, unsigned outputs = 4) {
    const TempFile file(text);
    const RoutesFile read = read_routes(file.path, outputs);
    std::string listed;
    for (const Route &route : read.routes)
        listed += format_route(route) + ", ";
    return listed + read.warning.substr(std::min(read.warning.find("has"), read.warning.size()));
}

std::string fault_of(const std::string &text, unsigned outputs = 4) {
    return error_of([&] { contents_of(text, outputs); });
}

TEST(RoutesFile, MayHaveAnyLineEndsAndNamesABadLine) {
    EXPECT_TRUE(mentions(fault_of("\xef\xbb\xbf"
                                  "1.0.0.0/8\r\n\r\n2.0.0.0/8\r3.0.0.0/8\nnonsense"),
                         "line 5: 'nonsense'"));
}

TEST(RoutesFile, OfIpRouteGivesTheMainTablesFirstPathsAndLowestMetrics) {
    EXPECT_EQ(contents_of("default proto static\n"
                          "\tnexthop via 1.1.1.1 dev a weight 1\n"
                          "\tnexthop via 2.2.2.2 dev b weight 1\n"
                          "default via 3.3.3.3 dev b metric 600\n"
                          "default via 4.4.4.4 dev b table 100\n"
                          "10.0.0.0/8 nhid 4 proto bgp\n"
                          "\tnexthop via inet6 fe80::7 dev a weight 1\n"
                          "default proto ra metric 1024\n"
                          "\tnexthop via fe80::1 dev a weight 1\n"
                          "\tnexthop via fe80::2 dev b weight 1 pref medium\n"
                          "default from 2001:db8::/48 via fe80::3 dev a metric 512 pref medium\n"
                          "fe80::/64 dev a proto kernel metric 256 pref medium\n"),
              "0.0.0.0/0 1.1.1.1 0, 10.0.0.0/8 fe80::7 0, ::/0 fe80::1 0, fe80::/64 - 0, has 2 "
              "routes of other tables than main, or for one type of service or source, which are "
              "left out");
}

TEST(RoutesFile, OfRouteAndNetstatHasBothVersions) {
    EXPECT_EQ(
        contents_of(
            "Kernel IP routing table\n"
            "Destination     Gateway         Genmask         Flags Metric Ref    Use Iface\n"
            "0.0.0.0         192.0.2.1       0.0.0.0         UG    100    0        0 eth0\n"
            "default         192.0.2.2       0.0.0.0         UG    600    0        0 wlan0\n"
            "192.0.2.0       0.0.0.0         255.255.255.0   U     100    0        0 eth0\n"
            "10.0.0.0        -               255.0.0.0       !     0      -        0 -\n"
            "Kernel IPv6 routing table\n"
            "Destination                    Next Hop                   Flag Met Ref  Use If\n"
            "2001:db8::/64                  [::]                       U    256 1      0 a\n"
            "[::]/0                         fe80::1                    UGe  1024 3     0 a\n"
            "[::]/0                         [::]                       !n   -1  1      0 lo\n"),
        "0.0.0.0/0 192.0.2.1 0, 192.0.2.0/24 - 0, blackhole 10.0.0.0/8, 2001:db8::/64 - 0, "
        "::/0 fe80::1 0, ");
}

TEST(RoutesFile, OfBgpdumpGivesEachPrefixItsShortestPath) {
    EXPECT_EQ(
        contents_of("TABLE_DUMP2|1|B|1.1.1.1|7|10.0.0.0/8|7 8 9|IGP|1.1.1.1|0|0||NAG||\n"
                    "TABLE_DUMP2|1|B|2.2.2.2|6|10.0.0.0/8|6 {9,5}|EGP|2.2.2.9|0|0|6:1|AG||\n"
                    "TABLE_DUMP2|1|B|3.3.3.3|5|10.0.0.0/8|5 5 9|IGP|3.3.3.3|0|0||NAG||\n"
                    "TABLE_DUMP|1|B|3.3.3.3|5|11.0.0.0/8||INCOMPLETE|3.3.3.3|0|0||NAG||\n"
                    "TABLE_DUMP2_AP|1|B|::5|5|2001:db8::/32|4|5|IGP|2001:db8::5|0|0||NAG||\n"),
        "10.0.0.0/8 2.2.2.9 0, 11.0.0.0/8 3.3.3.3 0, 2001:db8::/32 2001:db8::5 0, ");
    EXPECT_TRUE(mentions(fault_of("BGP4MP|1|W|1.1.1.1|7|10.0.0.0/8\n"), "on a RIB dump"));
}

TEST(RoutesFile, HasAsNumbersIfMostOfAColumnAreTooHighForOutputs) {
    const std::string routes = "1.0.0.0/24 - 0, 2.0.0.0/8 - 0, 2001:db8::/32 - 0, ";
    for (const unsigned outputs : {1U, 30U, any_outputs})
        for (const char *text : {"1.0.0.0\t24\t3\n2.0.0.0\t8\t64496_7\n2001:db8::\t32\t8,64497\n",
                                 "; IP-ASN32-DAT\n1.0.0.0/24\t174\n2.0.0.0/8\t4200000000\n"
                                 "2001:db8::/32 AS64497"})
            EXPECT_EQ(contents_of(text, outputs),
                      routes + "has AS numbers after its prefixes, which are not used");
    EXPECT_TRUE(mentions(fault_of("1.0.0.0/8 1\n2.0.0.0/8 64496\n3.0.0.0/8 2\n"),
                         "line 2: 64496 could be an output or an AS number"));
    EXPECT_TRUE(mentions(fault_of("1.0.0.0/8,1,2\n"), "'1,2' is not an output number"));
    EXPECT_EQ(contents_of("prefix asn\n1.0.0.0/8 1\n2.0.0.0/8 64496\n"),
              "1.0.0.0/8 - 0, 2.0.0.0/8 - 0, has columns that are not used: 'asn'");
}

TEST(RoutesFile, AHeaderSaysWhichColumnIsWhich) {
    const std::string routes = "10.0.0.0/8 192.0.2.1 3, 2001:db8::/32 - 0, ";
    EXPECT_EQ(contents_of("prefix,gateway,port\n10.0.0.0/8,192.0.2.1,3\n2001:db8::/32\n"), routes);
    EXPECT_EQ(contents_of("Routes of the campus;;;\n;;;\nPort;Next hop;Network;Prefix length\n"
                          "3;192.0.2.1;10.0.0.0;8\n;;;\n# a comment\n;;2001:DB8::;32\n"),
              routes);
    EXPECT_EQ(contents_of("Network   Netmask   Next hop  Output\n10.0.0.0 255.0.0.0 192.0.2.1 3\n"
                          "2001:db8:: 32\n"),
              routes);
    EXPECT_EQ(
        contents_of("\"site\",\"cidr\",\"gw\",\"out\"\n\"Lab #2, east\",10.0.0.0/8,192.0.2.1,3\n"
                    "7,2001:db8::/32,,\n"),
        routes + "has columns that are not used: 'site'");
    EXPECT_TRUE(mentions(fault_of("network,destination\n"), "'network' and 'destination' could"));
    EXPECT_TRUE(mentions(fault_of("prefix,port\n10.0.0.0/8,1,2\n"), "line 2: '2' is in no column"));
}

TEST(RoutesFile, OnlyProseAboveTheFirstRouteIsATitle) {
    EXPECT_EQ(contents_of("Route list\nExported 01.02.2024 12:30\n10.0.0.0/8 1\n"),
              "10.0.0.0/8 - 1, ");
    for (const char *first : {"defualt via 192.0.2.1", "10.0/24", "10.0.0.300", "fe80::/200"})
        EXPECT_TRUE(mentions(fault_of(concat(first, "\n10.0.0.0/8\n")), "line 1: ")) << first;
    EXPECT_TRUE(mentions(fault_of("only\nwords\n"), "line 1: 'only' is not"));
}

TEST(RoutesFile, MayBeClicksList) {
    const std::string routes = "10.0.0.0/8 - 1, 11.0.0.0/8 192.0.2.1 2, 0.0.0.0/0 - 0, ";
    EXPECT_EQ(contents_of("10.0.0.0/8 1, 11.0.0.0/8, 192.0.2.1, 2,default 0"), routes);
    EXPECT_EQ(contents_of("rt :: RadixIPLookup(10.0.0.0/8 1,\n 11/8 192.0.2.1 2, 0/0 0);"), routes);

    std::string list;
    for (const Route &route : generate_routes(3120))
        list += format_route(route) + ", ";
    EXPECT_EQ(contents_of(list), list);
}

} // namespace
} // namespace nearslice
