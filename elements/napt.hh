#pragma once

#include "flow/handover.hh"
#include "napt/napt.hh"
#include "support/stateful_element.hh"

CLICK_DECLS

/*
=c

NAPT(ADDRESS, ... [, I<keywords> PORTS, FILTERING, FORWARD, CAPACITY, STEER, ...])

=s nat

translates IPv4 addresses and ports

=d

Takes packets whose IP header annotation is set. Outbound IPv4 packets pass from input 0 to output 0
with a public address and port as their source. Inbound packets pass from the optional input 1 to
output 1 with their inside destination restored, in the header and in the destination address
annotation. An outbound packet for a public address leaves on output 1, translated both ways
(hairpinning).

It carries TCP, UDP, ICMP queries, and ICMP errors about any of them, with IP options and in
fragments. Checksums are updated, and a zero UDP checksum stays zero. An inside address and port
keep one public port for all peers. IPv6 passes both ways untranslated and unfiltered, as it does
through a dual-stack gateway.

Packets that are refused for want of a port or of room leave on the optional output 2, for an
ICMPError. They count as drops.

Each thread that reaches an input owns some of the inside hosts and a range of ports, and keeps
their flows without locks. A packet that arrives on another thread is handed over to its owner, so
any of those threads may push to any output. A thread whose ports have run out borrows the others'.

After a hot-swap, it keeps the flows of the NAPT of the same name, with their public ports. A
warning counts those whose address or port is no longer in the pool, or for which there is no room.

Keyword arguments are:

=over 8

=item ADDRESS

A public address, a prefix, or a range like 192.0.2.1-192.0.2.9. It may be repeated, for up to 256
addresses. Each inside host keeps to one of them while that has ports.

=item PAIRED

Boolean. If true, a host whose address has no port left is refused, instead of being given one on
the next address. Default is false.

=item PORTS

The public ports, as I<first>-I<last>, for each address and each of TCP, UDP and ICMP. Default is
1024-65535.

=item SEED

Integer. Ports are given out in a random order; this makes it the same in every run.

=item FILTERING

Who may send to a mapping: anyone (C<endpoint-independent>), the addresses that it has sent to
(C<address-dependent>), or only those ports of them (C<address-and-port-dependent>). Default is
C<endpoint-independent>.

=item FORWARD

A static forward, open to all, like C<tcp 80 10.0.0.2:8080> or C<udp 192.0.2.1:53 10.0.0.2>. It may
be repeated.

=item SYN_ONLY

Boolean. If true, only a SYN opens a TCP mapping. Default is false, because captures start in the
middle of connections.

=item TCP_TIMEOUT, TCP_OPENING_TIMEOUT, TCP_CLOSING_TIMEOUT, UDP_TIMEOUT, ICMP_TIMEOUT

How long an idle flow lasts, in whole seconds. Defaults are 7440, 240, 240, 300 and 60. A TCP
connection is closing after a FIN each way, or a RST. An expired flow is removed within 10 seconds,
or sooner if a timeout is short, by a task that removes at most four at a time.

=item CAPACITY

Integer. The most flows that each thread holds. Each takes 92 bytes, or 125 with
C<address-dependent> filtering, and each address takes 378 KiB. Default is 131072.

=item PLACEMENT

The cache slices for each thread's flow table, as for CacheDirector. One slice of 8 takes 8 times
the memory, and does not follow drift. Default is C<auto>, which is C<stock>, since that measures
fastest.

=item STEER

Boolean. If true, give each FromDPDKDevice upstream flow rules that deliver packets straight to
their owners. If a NIC refuses them, set its RSS to do the same, and if that fails too, warn. Either
applies to all of the port's IPv4 traffic. Default is false.

=back

Packets are dropped as C<unsupported_protocol>, C<truncated>, C<bad_ip_header>, C<bad_icmp_error>,
C<orphan_fragment>, C<not_syn>, C<no_free_port>, C<table_full>, C<no_mapping>, C<filtered>,
C<handover_full>, C<no_buffer> or C<unexpected_thread>.

=h count, drops, drop_reasons read-only

The packets passed on, the packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=h held read-only

The number of packets that are waiting for their first fragment or for their owner's thread.
C<held>, C<count> and C<drops> add up to the packets that came in.

=h flows, mappings read-only

The number of flows, and of mappings. A mapping ties an inside address and port to a public one, and
has a flow for each peer.

=h table read-only

A line for each flow: protocol, inside endpoint, peer, public endpoint, TCP state and idle seconds.
It holds up its thread while it reads.

=h bytes, placement read-only

The memory that the tables take, in bytes, and the placement that they have.

=h steering read-only

How packets reach their owners, and why any device refused the rules.

=h handed_over read-only

The number of packets that went to another thread.

=e

  nat :: NAPT(ADDRESS 203.0.113.1, FORWARD tcp 80 10.0.0.2:8080);
  from_inside -> CheckFrame -> nat -> to_outside;
  from_outside -> CheckFrame -> [1] nat [1] -> to_inside;

=a CheckFrame, RouteLookup, FlowBalancer, IPRewriter
*/
class NAPT : public nearslice::StatefulElement {
public:
    const char *class_name() const override { return "NAPT"; }
    const char *port_count() const override { return "1-2/1-3"; }
    const char *flow_code() const override { return "xy/xyx"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void take_state(Element *old, ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;
    bool get_spawning_threads(Bitvector &threads, bool is_output, int port) override;

    size_t max_held() const override;

    /// These are for a FusedPath, once the element is initialised. One thread has no handover.
    nearslice::Napt &engine() { return *_engine; }
    const nearslice::Handover *handover() const { return _handover ? &*_handover : nullptr; }

private:
    void finish(unsigned core, nearslice::Direction direction, nearslice::Burst &burst,
                nearslice::Condition condition) override;
    bool poll(unsigned core, bool &worked) override;
    size_t held() const override;
    std::string steer_devices(ErrorHandler *errh);

    nearslice::NaptConfig _config;
    bool _steer = false;
    bool _asking_upstream = false;
    std::string _steering = "one thread";
    std::optional<nearslice::Napt> _engine;
    std::optional<nearslice::Handover> _handover;
};

CLICK_ENDDECLS
