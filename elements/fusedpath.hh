#pragma once

#include "chain/detour.hh"
#include "chain/fused_engine.hh"
#include "support/burst_element.hh"

CLICK_DECLS

/*
=c

FusedPath([I<keywords> ACTIVE])

=s ip

routes, translates and balances the requests of known flows in one step

=d

Stands before a row of RouteLookup, DecTTL, NAPT and FlowBalancer, and does the work of all four for
the flows that they know, with one lookup and one update of each checksum. It has no table or
settings of its own. Packets leave as those elements would have left them, in the same order, and
count in their C<count> handlers. A change of routes or backends applies from the next burst.

Input 0 takes requests whose IP header annotation is set, and output 0 has the finished ones. It
finishes TCP and UDP packets over IPv4 itself, unless they have IP options, are fragments, carry a
SYN or open a flow. All others leave on output 1, which must lead through port 0 of the four
elements, in that order, to input 1. If that row has any other element than a Stopwatch, FusedPath
warns and sends every packet along it.

With several threads, it also finishes the requests of flows that another thread owns, which NAPT
would hand over. They stay on the thread that received them. The packets that it leaves to output 1
are still handed over, and their flows follow until the owner has pushed those on.

Packets are dropped as C<bad_ip_header> (no IP header annotation) or C<no_buffer>.

Keyword arguments are:

=over 8

=item ACTIVE

Boolean. If false, every packet takes output 1. Default is true.

=back

=h count read-only

The number of packets that it has finished itself.

=h drops, drop_reasons read-only

The packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=e

  from_link -> CheckFrame -> fused :: FusedPath -> to_link;
  fused [1] -> RouteLookup(FILE routes.txt) -> DecTTL -> NAPT(203.0.113.1)
      -> FlowBalancer(198.51.100.1, 198.51.100.2) -> [1] fused;

=a RouteLookup, DecTTL, NAPT, FlowBalancer
*/
class FusedPath : public nearslice::BurstElement {
public:
    FusedPath() : BurstElement(Access::rewrites) {}

    const char *class_name() const override { return "FusedPath"; }
    const char *port_count() const override { return "2/2"; }
    const char *flow_code() const override { return "[xy]x/xy"; }
    int configure_phase() const override { return CONFIGURE_PHASE_DEFAULT + 1; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;

    void push_burst(int port, nearslice::Burst &burst, nearslice::Condition condition) override;

private:
    bool _active = true;
    std::optional<nearslice::FusedEngine> _engine;
    std::vector<int> _core_by_thread;
    std::vector<ChainElement *> _row;
    per_thread<nearslice::Detour> _detour;
};

CLICK_ENDDECLS
