// Pools whose owner has gone, as after a hot-swap, and whose mbufs may still be in a queue or a
// device. Each is kept until all its mbufs are back. One thread at a time may call these.
#pragma once

#include "memory/mbuf_pool.hh"

#include <memory>
#include <vector>

namespace nearslice {

/// Keeps `owner`, whose destruction frees `pools`. Nothing may allocate from them any more.
void retire_pools(std::shared_ptr<void> owner, std::vector<rte_mempool *> pools);

/// Keeps one pool, which may be null.
void retire_pool(MbufPool pool);

/// Frees those that are no longer in use. Call it before making another pool.
void free_retired_pools();

} // namespace nearslice
