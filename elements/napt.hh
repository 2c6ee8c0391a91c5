#pragma once

#include "chain/napt.hh"
#include "support/chain_element.hh"

#include <optional>

CLICK_DECLS

/*
=c

NAPT(ADDRESS [, I<keywords> PORTS, TCP_TIMEOUT, UDP_TIMEOUT, SYN_ONLY])

=s nat

translates IPv4 TCP and UDP addresses and ports

=d

Takes IPv4 packets whose IP header annotation is set. Outbound packets pass from input 0 to output
0 with ADDRESS and a public port as their source. Inbound packets pass from the optional input 1 to
output 1 with their inside destination restored, in the header and in the destination address
annotation. Checksums are updated, and a zero UDP checksum stays zero.

An inside address and port keep one public port for all peers, and any peer may send to it
(endpoint-independent mapping and filtering, RFC 4787). Only outbound packets keep a mapping alive.

The threads that reach input 0 share the ports equally, and each keeps its own mappings without
locks, so an inside port whose packets reach two threads gets two public ports. Inbound packets
find their mapping on any thread.

Keyword arguments are:

=over 8

=item ADDRESS

The public IP address.

=item PORTS

The public ports, as I<first>-I<last>, for each of TCP and UDP. Default is 1024-65535.

=item TCP_TIMEOUT, UDP_TIMEOUT

How long an idle mapping lasts, in whole seconds. Defaults are 7440 (RFC 5382) and 300 (RFC 4787).
FIN and RST do not shorten it.

=item SYN_ONLY

Boolean. If true, only a SYN opens a TCP mapping. Default is false, because captures start in the
middle of connections.

=back

Packets are dropped as C<not_tcp_udp>, C<fragment>, C<truncated> (no whole transport header),
C<bad_ip_header>, C<not_syn>, C<no_free_port>, C<no_mapping>, C<no_buffer> (a shared packet could
not be copied) or C<unexpected_thread> (a task moved to a thread that has no ports).

=h count, drops, drop_reasons read-only

As for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=h mappings read-only

The number of mappings. Expired ones count until new flows reclaim them.

=e

  nat :: NAPT(ADDRESS 203.0.113.1);
  from_inside -> CheckIPHeader(OFFSET 14) -> nat -> to_outside;
  from_outside -> CheckIPHeader(OFFSET 14) -> [1] nat [1] -> to_inside;

=a RouteLookup, FlowBalancer, IPRewriter
*/
class NAPT : public nearslice::ChainElement {
public:
    NAPT() : ChainElement(true) {}

    const char *class_name() const override { return "NAPT"; }
    const char *port_count() const override { return "1-2/="; }
    const char *flow_code() const override { return "#/#"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

private:
    void process(int port, nearslice::PacketBurst &burst) override;

    nearslice::NaptConfig _config;
    nearslice::CoreNumbers _cores;
    std::optional<nearslice::Napt> _engine;
};

CLICK_ENDDECLS
