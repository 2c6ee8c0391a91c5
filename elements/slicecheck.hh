#pragma once

#include "pool/slice_counter.hh"
#include "support/pool_owner.hh"

#include <click/batchelement.hh>
#include <deque>

CLICK_DECLS

/*
=c

SliceCheck([POOL, I<keywords> OFFSET])

=s counters

counts packet headers by cache slice

=d

Looks up the cache slice of each passing packet's header, and whether that is where the thread that
handles it should find it. It reads the address alone, never the packet, and passes everything on.
The header is the MAC header annotation if there is one, and otherwise the start of the data.

Where slices do not repeat within a page, as on Intel, a lookup costs a cache line. There each
thread looks up its first 65,536 headers, and after them one in 17, which stands for the others.

Keyword arguments are:

=over 8

=item POOL

The CacheDirector or SlicePool whose target slices count as the right ones. For a stock layout, the
nearest slice counts. Default is the first such element that has a pool for the thread's core, or in
a secondary process the primary's pools. For a thread with no pool, its nearest slice counts.

=item OFFSET

Integer. Check this byte of the frame. Default is that of POOL, or of the router's only one, or 0.

=back

=h count read-only

The number of packets seen.

=h placed read-only

The number of headers that were in a target slice of the pool when it posted their buffer.

=h stale read-only

The number of those whose buffer was posted before the pool last moved.

=h placed_fraction read-only

C<placed> divided by C<count>. Stock pools score one over the number of slices, by chance.

=h per_slice read-only

The number of headers in each slice.

=h summary read-only

All of these as JSON.

=h reset_counts write-only

Sets the counts to zero.

=e

  fd :: FromDPDKDevice(0) -> check :: SliceCheck(director) -> Discard;
  director :: CacheDirector(fd, PLACEMENT nearest);

=a CacheDirector, SlicePool, SliceInfo
*/
class SliceCheck : public BatchElement {
public:
    const char *class_name() const override { return "SliceCheck"; }
    const char *port_count() const override { return PORTS_1_1; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    Packet *simple_action(Packet *packet) override;
    PacketBatch *simple_action_batch(PacketBatch *batch) override;

private:
    const unsigned char *header(const Packet *packet) const;
    const nearslice::TargetSlices &target_of(unsigned cpu, ErrorHandler *errh);
    nearslice::SliceCounts total() const;

    std::vector<const nearslice::PoolOwner *> _owners;
    std::deque<nearslice::TargetSlices> _own_targets; ///< for threads that have no pool
    unsigned _offset = 0;
    bool _has_offset = false;
    std::vector<nearslice::SliceCounter> _counters; ///< by thread
};

CLICK_ENDDECLS
