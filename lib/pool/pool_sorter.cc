#include "pool/pool_sorter.hh"

#include <algorithm>
#include <array>
#include <utility>

namespace nearslice {

PoolSorter::PoolSorter(rte_mempool *pool, size_t mbufs_per_use)
    : _pool(pool), _mbufs_per_use(mbufs_per_use), _in_order(pool->size) {
    std::vector<uintptr_t> addresses;
    const auto list = [](rte_mempool *, void *all, void *mbuf, unsigned) {
        static_cast<std::vector<uintptr_t> *>(all)->push_back(reinterpret_cast<uintptr_t>(mbuf));
    };
    rte_mempool_obj_iter(pool, list, &addresses);
    const auto [lowest, highest] = std::minmax_element(addresses.begin(), addresses.end());
    _lowest = *lowest - page_bytes;
    _by_address.resize((*highest + page_bytes - _lowest) / pool->elt_size + 1);
}

bool PoolSorter::prepare() {
    if (_next_to_put) {
        put_back();
        if (*_next_to_put < _by_address.size())
            return false;
        _next_to_put.reset();
    } else {
        rte_mempool_cache_flush(nullptr, _pool);
        if (_in_order < _mbufs_per_use) {
            gather();
            return false;
        }
    }
    _in_order -= std::min(_in_order, _mbufs_per_use);
    return true;
}

void PoolSorter::gather() {
    std::array<void *, mbufs_per_step> mbufs;
    const unsigned count = std::min<size_t>(ring_count(_pool), mbufs.size());
    if (count > 0 && rte_mempool_generic_get(_pool, mbufs.data(), count, nullptr) == 0)
        for (unsigned i = 0; i < count; ++i)
            _by_address[(reinterpret_cast<uintptr_t>(mbufs[i]) - _lowest) / _pool->elt_size] =
                mbufs[i];
    _in_order = 0;
    if (count < mbufs.size())
        _next_to_put = 0;
}

void PoolSorter::put_back() {
    std::array<void *, mbufs_per_step> mbufs;
    unsigned count = 0;
    for (size_t &next = *_next_to_put; next < _by_address.size() && count < mbufs.size(); ++next)
        if (void *mbuf = std::exchange(_by_address[next], nullptr))
            mbufs[count++] = mbuf;
    rte_mempool_generic_put(_pool, mbufs.data(), count, nullptr);
    _in_order += count;
}

} // namespace nearslice
