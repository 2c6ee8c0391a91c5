// The base class of CacheDirector and SlicePool. It owns their placed pools, and has their common
// keywords and handlers.
#pragma once

#include "pool/pool_set.hh"
#include "support/glue.hh"

namespace nearslice {

class PoolOwner : public Element {
public:
    /// A pool owner is initialised after the DPDK devices have started, and before the elements
    /// that use its pools.
    int configure_phase() const override { return CONFIGURE_PHASE_DEFAULT - 5; }
    const char *port_count() const override { return PORTS_0_0; }
    void add_handlers() override CLICK_COLD;

    /// Throws unless `element` is a PoolOwner.
    static PoolOwner &of(Element &element);

    /// Makes room in the pools for what `source` and the elements after it can hold. Call it while
    /// configuring.
    void add_source(Element *source) { _sources.push_back(source); }

    // These are for use after initialisation.
    const PoolSet &pools() const { return *_pools; }
    virtual rte_mempool *queue_pool(unsigned queue) const = 0;

    unsigned packet_offset() const { return _request.packet_offset; }

protected:
    /// Reads PLACEMENT, OFFSET and SIZE, and completes `args`.
    int finish_configure(Args &args, ErrorHandler *errh);

    /// Builds a pool for each CPU, for the mbufs that its queues hold plus those of caches and
    /// sources, unless SIZE was given.
    void build_pools(const std::map<unsigned, size_t> &held_by_cpu, const std::string &name,
                     ErrorHandler *errh);

    /// Frees the pools once their mbufs are back. Without this call they are kept for ever.
    void retire();

    PoolRequest _request;

private:
    unsigned _size = 0;
    std::vector<Element *> _sources;
    PoolSet *_pools = nullptr; ///< devices and queued packets may outlive the element
};

} // namespace nearslice
