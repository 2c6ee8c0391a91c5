#pragma once

#include "support/pool_owner.hh"

CLICK_DECLS

/*
=c

SlicePool([I<keywords> THREAD, NAME, PLACEMENT, OFFSET, SIZE])

=s information

a pool of mbufs placed for one core

=d

Makes a DPDK mbuf pool whose packet headers fall in the cache slice nearest one thread's core.
LoadGen takes its buffers from it, and other DPDK code can look it up by name. For packets that a
device receives, use CacheDirector, which can also follow a core that moves.

Keyword arguments are:

=over 8

=item THREAD

Integer. The Click thread that will read the headers. Default is the element's home thread.

=item NAME

The pool's name for rte_mempool_lookup(). By default one is made up. A pool that you name stays
until the process ends, because other code may still be using it.

=item PLACEMENT, OFFSET

As for CacheDirector, but C<auto> has no device's traffic to try layouts on, and keeps C<stock>. To
place the pool, name a layout such as C<nearest>.

=item SIZE

Integer. The number of mbufs. The default is 1,024, plus the pool's caches, plus what each LoadGen
that uses the pool and the elements after it can hold.

=back

=h placement, slices, reason, bytes, available, summary read-only

As for CacheDirector.

=e

  pool :: SlicePool(PLACEMENT nearest);
  LoadGen(trace.pcap, POOL pool) -> SliceCheck(pool) -> Discard;

=a CacheDirector, SliceInfo, SliceCheck, LoadGen
*/
class SlicePool : public nearslice::PoolOwner {
public:
    ~SlicePool() override;

    const char *class_name() const override { return "SlicePool"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;

    rte_mempool *queue_pool(unsigned) const override { return pools().pool(_cpu); }

private:
    int _thread = -1;
    unsigned _cpu = 0;
    String _name;
};

CLICK_ENDDECLS
