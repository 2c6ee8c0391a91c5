#pragma once

#include "base/locks.hh"
#include "kvs/server.hh"
#include "kvs/store.hh"
#include "support/burst_element.hh"

CLICK_DECLS

/*
=c

SliceKVS([I<keywords> CAPACITY, VALUE_SIZE, FILL, PLACEMENT, HOT_SIZE, THREAD])

=s udp

a key-value store whose hot items sit in the nearest slices

=d

Takes IPv4 packets whose IP header annotation is set. Answers each GET, SET or DELETE in the same
packet, with its addresses and ports swapped, and leaves the link header as it was. Keys have 64
bytes and values up to 1,024; C<docs/formats.md> has the format. Anything else is dropped as
C<bad_request>. Click must run with B<--dpdk>.

One use in 32 is sampled. An item that is sampled twice moves to the hot lines, which lie in the
chosen slices. If they are full, it replaces a clearly less popular item. Old uses fade, so the hot
items follow popularity. A value over 64 bytes is scattered a line at a time. Threads may share the
store, and take turns by the burst.

Keyword arguments are:

=over 8

=item CAPACITY

Integer. The most items, up to 33,554,432. Default is FILL, or else 65,536.

=item VALUE_SIZE

Integer. Memory is set aside for values of this many bytes. Longer ones leave room for fewer items.
Default is 64.

=item FILL

Integer. Starts with this many of the keys that C<nearslice trace kvs> asks for. Default is 0.

=item PLACEMENT

The slices of the hot lines, as for CacheDirector. With C<stock>, no item moves. Default is C<auto>,
which is C<stock> unless some nearest slices measure faster.

=item HOT_SIZE

The bytes of hot lines, like C<2M>. They lie in DPDK's memory, where the lines of the other slices
are left unused, so one slice of 8 takes 8 times this size. Default is 2 MiB.

=item THREAD

Integer. The thread whose core the hot lines are near. Default is the first thread that reaches this
element.

=back

=h count, drops, drop_reasons read-only

The packets passed on, the packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=h placement read-only

The layout in use, which is never C<auto>.

=h place write-only

Takes a placement. Makes every item cold, measures the core's order again, and starts afresh.

=h cycles read-only

The time-stamp cycles spent on answering, in all.

=h summary read-only

As JSON: C<items>, C<hot_items>, C<hot_hits>, C<promotions> and C<demotions>.

=e

  FromDPDKDevice(0) -> CheckFrame -> SliceKVS(CAPACITY 1000000) -> EtherMirror -> ToDPDKDevice(0);

=a KVSCheck, LoadGen, SliceInfo
*/
class SliceKVS : public nearslice::BurstElement {
public:
    SliceKVS() : BurstElement(Access::rewrites) {}

    const char *class_name() const override { return "SliceKVS"; }
    const char *port_count() const override { return PORTS_1_1; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push_burst(int port, nearslice::Burst &burst, nearslice::Condition condition) override;

private:
    void place(nearslice::Placement placement);

    nearslice::Placement _placement;
    size_t _hot_bytes = 0;
    int _thread = -1;

    nearslice::SpinLock _lock;
    std::optional<nearslice::KvStore> _store;
    std::unique_ptr<nearslice::HotArea> _hot;
    uint64_t _cycles = 0;
};

CLICK_ENDDECLS
