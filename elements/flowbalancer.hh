#pragma once

#include "chain/balancer.hh"
#include "support/chain_element.hh"

CLICK_DECLS

/*
=c

FlowBalancer(BACKEND, ... [, I<keywords> VIP, CAPACITY, TCP_TIMEOUT, UDP_TIMEOUT])

=s nat

spreads IPv4 TCP and UDP flows over backends, round robin

=d

Takes IPv4 packets whose IP header annotation is set. Each new flow on input 0 goes to the next
backend in turn and stays there: its packets leave on output 0 with the backend as their
destination, in the header and in the destination address annotation. Replies pass from the
optional input 1 to output 1 with the source that the client wrote to. Checksums are updated, and a
zero UDP checksum stays zero.

Each thread keeps its own flows without locks and takes its own turns, so a flow's requests must
stay on one thread, as RSS ensures. Replies find their flow on any thread.

Without a VIP, two flows that differ only in their destination would have identical replies from a
common backend. When input 1 is connected, the second flow therefore passes over that backend. If
it has to pass over all of them, it is forwarded but counted in C<ambiguous_flows>, and its replies
get the older flow's source.

Keyword arguments are:

=over 8

=item BACKEND

An IP address. Give it once for each backend.

=item VIP

An IP address. Balance only packets sent to it, and drop the others. By default every flow is
balanced.

=item CAPACITY

Integer. The most flows that each thread holds. Each takes 64 bytes, twice that when input 1 is
connected, with the capacity rounded up to a power of two. Default is 131072.

=item TCP_TIMEOUT, UDP_TIMEOUT

How long after its last request a flow may be forgotten, in whole seconds. Defaults are 7440 and
300.

=back

Packets are dropped as C<not_vip>, C<table_full> or C<no_flow> (a reply), or for the reasons that
NAPT shares: C<not_tcp_udp>, C<fragment>, C<truncated>, C<bad_ip_header>, C<no_buffer> and
C<unexpected_thread>.

=h count, drops, drop_reasons read-only

As for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=h flows read-only

The number of flows. Expired ones count until new flows reclaim them.

=h backend_flows read-only

The number of flows ever given to each backend.

=h ambiguous_flows read-only

The number of flows whose replies could not be told from an older flow's.

=e

  lb :: FlowBalancer(BACKEND 10.1.0.1, BACKEND 10.1.0.2, VIP 192.0.2.80);
  from_clients -> CheckIPHeader(OFFSET 14) -> lb -> to_backends;
  from_backends -> CheckIPHeader(OFFSET 14) -> [1] lb [1] -> to_clients;

=a RouteLookup, NAPT, RoundRobinIPMapper
*/
class FlowBalancer : public nearslice::ChainElement {
public:
    FlowBalancer() : ChainElement(true) {}

    const char *class_name() const override { return "FlowBalancer"; }
    const char *port_count() const override { return "1-2/="; }
    const char *flow_code() const override { return "#/#"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

private:
    void process(int port, nearslice::PacketBurst &burst) override;

    nearslice::BalancerConfig _config;
    nearslice::CoreNumbers _cores;
    std::optional<nearslice::Balancer> _engine;
};

CLICK_ENDDECLS
