#pragma once

#include "pool/mbuf_pool.hh"
#include "support/chain_element.hh"

CLICK_DECLS

/*
=c

CheckFrame([I<keywords> IPV6, BYPASS, JUMBO])

=s ip

finds and checks the IP header of Ethernet frames

=d

Takes Ethernet frames, whose IP header may be behind VLAN tags, SNAP and PPPoE headers and MPLS
labels. One that holds IPv4 with a right version, lengths and checksum (RFC 1812, section 5.2.2)
leaves on output 0 without its padding, with all those headers in place, and with the IP header and
destination address annotations set. It does the work of a Classifier and CheckIPHeader for each
encapsulation, in one pass.

FastClick sees only the first segment of a chained mbuf. CheckFrame copies such a frame into one
large mbuf, so that all later elements and ToDPDKDevice see all of it. On a NIC, give DPDKInfo an
MBUF_SIZE that fits the frames instead, and nothing is copied.

Keyword arguments are:

=over 8

=item IPV6

C<true>, C<false> or C<auto>. If true, IPv6 with a right version and length leaves on output 0 too,
annotated likewise. Every element after this one must then know both versions: DecTTL does, and
DecIPTTL does not. C<auto> is true unless BYPASS is. Default is false.

=item BYPASS

Boolean. If true, non-IP frames leave unchanged on output 1, and so does IPv6 unless it is carried.
Default is true if that output is connected.

=item JUMBO

Integer. The longest chained frame, in bytes. With B<--dpdk>, 512 buffers of this size are set
aside, unless it is 0. Default is 9216.

=back

Frames are dropped as C<ipv6>, C<not_ip>, C<bad_ip_header>, C<too_long> (chained and over JUMBO) or
C<no_buffer>.

=h count, drops, drop_reasons read-only

The packets passed on, the packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=h bypassed read-only

How many of C<count> left on output 1.

=e

  FromDPDKDevice(0) -> frames :: CheckFrame(IPV6 true) -> RouteLookup(FILE routes.txt) -> ...;
  frames [1] -> ToDPDKDevice(0);

=a CheckIPHeader, RouteLookup, DecTTL
*/
class CheckFrame : public nearslice::ChainElement {
public:
    ~CheckFrame() override;

    const char *class_name() const override { return "CheckFrame"; }
    const char *port_count() const override { return "1/1-2"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push_batch(int port, PacketBatch *batch) override;

private:
    nearslice::Verdict slow_path(nearslice::Burst &burst, unsigned i, nearslice::Verdict verdict);

    bool _carries_ipv6 = false;
    bool _bypass = false;
    uint16_t _jumbo_bytes = 9216;
    nearslice::MbufPool _jumbo_pool;
};

CLICK_ENDDECLS
