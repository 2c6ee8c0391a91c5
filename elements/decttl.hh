#pragma once

#include "support/burst_element.hh"

CLICK_DECLS

/*
=c

DecTTL()

=s ip

decrements the IPv4 TTL or the IPv6 hop limit

=d

Takes IPv4 and IPv6 packets whose IP header annotation is set, in any mixture. It takes one from the
TTL or the hop limit, and updates IPv4's header checksum. It does the work of DecIPTTL and
DecIP6HLIM, each of which would corrupt the other's packets. The TTL of an MPLS label is left alone.

A packet that arrives with 0 or 1 has expired. It leaves unchanged on the optional output 1, for an
ICMPError, and counts as a drop.

Packets are dropped as C<ttl_expired>, C<bad_ip_header> (no IP header annotation) or C<no_buffer>.

=h count, drops, drop_reasons read-only

The packets passed on, the packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=e

  from_link -> CheckFrame(IPV6 true) -> RouteLookup(FILE routes.txt) -> DecTTL -> to_link;

=a CheckFrame, RouteLookup, DecIPTTL, DecIP6HLIM
*/
class DecTTL : public nearslice::BurstElement {
public:
    DecTTL() : BurstElement(Access::rewrites) {}

    const char *class_name() const override { return "DecTTL"; }
    const char *port_count() const override { return "1/1-2"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;

    void push_burst(int port, nearslice::Burst &burst, nearslice::Condition condition) override;
};

CLICK_ENDDECLS
