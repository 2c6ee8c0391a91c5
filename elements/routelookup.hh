#pragma once

#include "router/route_table.hh"
#include "support/burst_element.hh"

CLICK_DECLS

/*
=c

RouteLookup([ROUTE, ...] [, I<keywords> FILE, GENERATE, SPARE, UNROUTED, MARKS])

=s iproute

IPv4 and IPv6 longest-prefix match, a burst at a time

=d

Takes IPv4 and IPv6 packets whose IP header annotation is set, and looks up the destination in the
header. A packet leaves on its route's output, with the destination address annotation set to the
route's gateway, or to the packet's destination if there is none. The annotation is of the gateway's
IP version, which may differ from the packet's. Packets are not changed, so follow this element with
DecTTL, or for IPv4 alone with DecIPTTL.

A ROUTE is C<PREFIX [GATEWAY] [OUTPUT]>, with numeric addresses; OUTPUT defaults to 0. C<blackhole
PREFIX> drops a prefix's packets. Of two routes for one prefix the later holds, and inline routes
come after the file's.

The tables are DPDK's FIBs, so Click must run with B<--dpdk>. That of IPv4 takes 44 MiB plus about
400 bytes a route, or 32 MiB more with over 24,000 next hops. That of IPv6 is made for the first
route other than ::/0, and takes 52 MiB. With over about 3,000 routes, it takes 96 MiB plus 0.4 to
3.4 KiB for each /48, the less the more they cluster. All threads share the tables, and handlers
change them while they forward.

Keyword arguments are:

=over 8

=item FILE

A file of routes, plain or compressed. It may have comments and netmasks, or be a CSV file, a
prefix-to-AS table, or the output of C<ip route>, C<route -n> or C<bgpdump -m>. A bad line is named
by number.

=item GENERATE

Integer. If there is no other route, make up this many for IPv4, a fifth as many for IPv6 but at
most 2000, and a default route for each, all to output 0. They are the same on every run.

=item SPARE

Integer. How many routes of each version can be added later, at 900 bytes each for IPv4 and 2 KiB
for IPv6. An IPv6 route longer than /48 counts as more than one. Default is 8192.

=item UNROUTED

An output for packets that have no route, such as one to an ICMPError. They count as drops.

=item MARKS

C<true>, C<false> or C<auto>. Whether to take the next hop from the mark that a NIC gave the packet,
under the rules of C<nearslice metron rules> for these IPv4 routes. A packet with no such mark is
looked up, and so is every packet once a handler has changed the routes. Turn it off if an element
before this one changes the destination. Each thread's first 1,024 bursts are looked up as well, and
then one in 64; a mark that contradicts its lookup turns marks off, with a warning. Default is
C<auto>, which is on behind an mlx5 NIC. C<true> warns behind any other.

=back

Packets are dropped as C<no_route>, or as C<bad_ip_header> if they have no IP header annotation.

=h count read-only

The number of packets passed on.

=h drops read-only

The number dropped.

=h drop_reasons read-only

The number dropped for each reason, as JSON.

=h reset_counts write-only

Sets these counts to zero.

=h marked read-only

The number of packets routed by their marks. Those that a FusedPath finishes need no mark.

=h offload read-only

A sentence that says how many packets were routed by their marks, or why the element fell back to
lookups.

=h table read-only

The routes, one to a line.

=h routes read-only

The number of routes.

=h lookup read-only with parameters

Takes an address, and gives its output and any gateway, or -1 if it has no route.

=h add, set write-only

Each takes a ROUTE and adds it. C<set> replaces any route for the same prefix, and C<add> refuses
to.

=h remove write-only

Takes a PREFIX, and removes its route.

=e

  rt :: RouteLookup(10.0.0.0/8 0, ::/0 fe80::1 1, 0.0.0.0/0 192.0.2.1 1);

=a CheckFrame, NAPT, FlowBalancer, DirectIPLookup, CheckIPHeader, DecTTL
*/
class RouteLookup : public nearslice::BurstElement {
public:
    RouteLookup() : BurstElement(Access::reads) {}

    const char *class_name() const override { return "RouteLookup"; }
    const char *port_count() const override { return "1/1-"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push_burst(int port, nearslice::Burst &burst, nearslice::Condition condition) override;

    /// Returns the table, once the element is configured.
    const nearslice::RouteTable &table() const { return *_table; }

private:
    using Hops = nearslice::Burst::Column<nearslice::NextHop>;

    struct Offloaded {
        uint64_t bursts = 0;
        uint64_t packets = 0;
        uint64_t marked = 0;
    };

    Offloaded offloaded() const;
    std::string offload_state() const;
    bool route_by_marks(nearslice::Burst &burst, Hops &hops);
    void annotate_ipv6_hops(const nearslice::Burst &burst, const Hops &hops) const;
    void emit_by_output(const nearslice::Burst &burst, const Hops &hops,
                        nearslice::Condition condition);
    nearslice::Route parse_written(const String &text) const;

    std::optional<nearslice::RouteTable> _table;
    std::optional<bool> _wants_marks;
    std::atomic<bool> _reads_marks{false};
    std::atomic<bool> _marks_were_wrong{false};
    std::string _why_no_marks;
    per_thread<Offloaded> _offloaded;
};

CLICK_ENDDECLS
