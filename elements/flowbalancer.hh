#pragma once

#include "balancer/balancer.hh"
#include "support/stateful_element.hh"

CLICK_DECLS

/*
=c

FlowBalancer(BACKEND, ... [, I<keywords> POLICY, VIP, BYPASS, CAPACITY, ...])

=s nat

spreads IPv4 and IPv6 flows over backends

=d

Takes IPv4 and IPv6 packets whose IP header annotation is set. Each new flow on input 0 is given a
backend of its own IP version and stays there: its packets leave on output 0 with the backend as
their destination, in the header and in the destination address annotation. Replies pass from the
optional input 1 to output 1 with the source that the client wrote to. It carries the same protocols
as NAPT, ICMP and fragments included. Over IPv6 those are TCP, UDP, echoes and ICMPv6 errors, behind
any hop-by-hop, routing, fragment and destination options headers.

Each thread keeps its own flows without locks and goes round the backends on its own, so a flow's
requests must stay on one thread, as RSS or a NAPT ensures. Fragments, ICMP errors and replies find
their flow on any thread.

Without a VIP, two flows that differ only in their destination would have identical replies from a
common backend. When input 1 is connected, the second flow therefore passes over up to 16 such
turns. If that is not enough, it is forwarded but counted in C<ambiguous_flows>, and its replies get
the older flow's source until that has gone.

After a hot-swap, it keeps the flows of the FlowBalancer of the same name, on their backends. A
warning counts those whose backend or VIP is not in the new configuration, or for which there is no
room.

Keyword arguments are:

=over 8

=item BACKEND

An IP address, and perhaps a weight from 1 to 1000. Give it once for each backend, up to 4096 of
each IP version. Only a version that has a backend here gets a flow table.

=item POLICY

How a new flow's backend is chosen. C<round-robin> takes the backends in turn. C<weighted> gives
each as many turns as its weight, spread evenly. With C<maglev> the flow's hash and the weights
decide, alike on every machine, and a change of backends moves few hashes. Default is
C<round-robin>.

=item VIP

An IP address. Balance only packets sent to it. It may be given once for each IP version. By default
every flow is balanced.

=item BYPASS

Boolean. If true, packets for other addresses, and replies that belong to no flow, pass unchanged
instead of being dropped. A client that writes to a backend directly, with the ports of a flow that
went there through the VIP, gets its replies from the VIP. Default is false.

=item CAPACITY

Integer. The most IPv4 flows that each thread holds. Each takes 41 bytes, or 74 when input 1 is
connected. Default is 131072.

=item IPV6_CAPACITY

Integer. The same for IPv6 flows, which take 73 bytes, or 146. Default is CAPACITY.

=item TCP_TIMEOUT, TCP_OPENING_TIMEOUT, TCP_CLOSING_TIMEOUT, UDP_TIMEOUT, ICMP_TIMEOUT, PLACEMENT

As for NAPT, whose TCP states these flows follow, with the client as the inside. If input 1 is not
connected, the client's FIN alone closes a flow. A SYN on a flow that is closed or reset starts a
new connection, which is given a backend anew.

=back

Packets are dropped as C<not_vip>, C<no_backend>, C<table_full> or C<no_flow> (a reply or an ICMP
error), or for the reasons that NAPT shares: C<unsupported_protocol>, C<truncated>,
C<bad_ip_header>, C<bad_icmp_error>, C<orphan_fragment>, C<no_buffer> and C<unexpected_thread>.

=h add write-only

Takes an address and perhaps a weight, as BACKEND does. Adds a backend, or gives one a new weight
and makes it active again. No change to one backend moves the flows of another.

=h drain write-only

Takes an address. That backend keeps its flows, and gets no new ones.

=h remove write-only

Takes an address. Each flow of that backend gets another at its next packet.

=h backends read-only

A line for each backend, those of IPv4 first: address, weight, C<active> or C<draining>, and its
flows.

=h backend_flows read-only

The number of flows ever given to each backend, in the same order.

=h table read-only

A line for each flow: protocol, client, destination, backend, TCP state and idle seconds.

=h count, drops, drop_reasons, held, flows, bytes, placement read-only

As for NAPT.

=h reset_counts write-only

Sets C<count>, C<drops> and C<drop_reasons> to zero.

=h ambiguous_flows read-only

The number of flows whose replies could not be told from an older flow's.

=e

  lb :: FlowBalancer(BACKEND 10.1.0.1, BACKEND 10.1.0.2 3, POLICY maglev, VIP 192.0.2.80);
  from_clients -> CheckFrame -> lb -> to_backends;
  from_backends -> CheckFrame -> [1] lb [1] -> to_clients;

=a CheckFrame, RouteLookup, NAPT, RoundRobinIPMapper
*/
class FlowBalancer : public nearslice::StatefulElement {
public:
    const char *class_name() const override { return "FlowBalancer"; }
    const char *port_count() const override { return "1-2/="; }
    const char *flow_code() const override { return "#/#"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void take_state(Element *old, ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    /// Returns the engine, once the element is initialised.
    nearslice::Balancer &engine() { return *_engine; }

private:
    void finish(unsigned core, nearslice::Direction direction, nearslice::Burst &burst,
                nearslice::Condition condition) override;
    nearslice::Backend parse_backend(const String &text);
    std::vector<nearslice::BackendReport> present_backends();

    nearslice::BalancerConfig _config;
    std::optional<nearslice::Balancer> _engine;
};

CLICK_ENDDECLS
