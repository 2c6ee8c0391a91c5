#pragma once

#include "base/locks.hh"
#include "kvs/workload.hh"
#include "support/burst_element.hh"

CLICK_DECLS

/*
=c

KVSCheck(KEYS [, I<keywords> FILL, VALUE_SIZE])

=s udp

checks SliceKVS's replies to generated requests

=d

Takes replies to the requests of C<nearslice trace kvs>, with their IP header annotation set, and
passes them on. It follows what the store should hold through the replies to SET and DELETE, and
compares every byte of each value that a GET returns. So it must see all replies, in the order that
they were made: after one to a SET is lost, that key's GETs count as wrong.

Keyword arguments are:

=over 8

=item KEYS

Integer. The number of keys, which must be the B<--keys> that the trace was made with.

=item FILL

Integer. The number of keys that the store starts with, which must be SliceKVS's FILL. Default is 0.

=item VALUE_SIZE

Integer. The bytes of each value, which must be the trace's B<--value-size>. Default is 64.

=back

=h summary read-only

As JSON, the replies that were C<right>, C<wrong> and C<refused> for lack of room, and the packets
that were C<foreign>: no replies, or replies for other keys.

=h wrong read-only

The number of wrong replies.

=h count, drops, drop_reasons read-only

The packets passed on, the packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those three to zero.

=e

  LoadGen(requests.pcap) -> CheckFrame -> SliceKVS(FILL 65536)
      -> KVSCheck(65536, FILL 65536) -> LatencyMeter;

=a SliceKVS, LoadGen
*/
class KVSCheck : public nearslice::BurstElement {
public:
    KVSCheck() : BurstElement(Access::reads) {}

    const char *class_name() const override { return "KVSCheck"; }
    const char *port_count() const override { return PORTS_1_1; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push_burst(int port, nearslice::Burst &burst, nearslice::Condition condition) override;

private:
    nearslice::KvChecker::Counts counts();

    nearslice::SpinLock _lock;
    std::optional<nearslice::KvChecker> _checker;
};

CLICK_ENDDECLS
