#include "pool/mbuf_pool.hh"

#include "base/error.hh"
#include "pool/dpdk_compat.hh"

#include <algorithm>
#include <list>
#include <rte_errno.h>
#include <rte_mempool.h>

namespace nearslice {

namespace {

constexpr const char *ring_ops = "ring_mp_mc";
constexpr const char *placing_ops = "nearslice";

/// The pool's configuration while it is being populated.
struct Slots {
    char *arena;
    const std::vector<size_t> *offsets;
};

/// The mempool driver's `populate` hook: adds the slots that lie in one IOVA-contiguous chunk.
int populate(rte_mempool *pool, unsigned max_count, void *chunk, rte_iova_t iova, size_t bytes,
             rte_mempool_populate_obj_cb_t *add, void *add_argument) {
    const Slots &slots = *static_cast<const Slots *>(pool->pool_config);
    const auto start = static_cast<size_t>(static_cast<char *>(chunk) - slots.arena);
    const size_t slot_bytes = pool->header_size + pool->elt_size + pool->trailer_size;
    unsigned added = 0;
    for (auto slot = std::lower_bound(slots.offsets->begin(), slots.offsets->end(), start);
         slot != slots.offsets->end() && added < max_count && *slot + slot_bytes <= start + bytes;
         ++slot, ++added) {
        const size_t in_chunk = *slot - start + pool->header_size;
        void *object = static_cast<char *>(chunk) + in_chunk;
        add(pool, add_argument, object, iova == RTE_BAD_IOVA ? RTE_BAD_IOVA : iova + in_chunk);
        rte_mempool_ops_enqueue_bulk(pool, &object, 1);
    }
    return static_cast<int>(added);
}

int find_ops(const std::string &name) {
    for (unsigned index = 0; index < rte_mempool_ops_table.num_ops; ++index)
        if (name == rte_mempool_ops_table.ops[index].name)
            return static_cast<int>(index);
    return -1;
}

/// Registers the stock ring driver again with our `populate`, and returns the stock one's index.
int register_placing_ops() {
    const int ring = find_ops(ring_ops);
    if (ring < 0)
        throw Error("DPDK's ring mempool driver is not loaded: install librte-mempool-ring");
    if (find_ops(placing_ops) < 0) {
        rte_mempool_ops ops = rte_mempool_ops_table.ops[ring];
        snprintf(ops.name, sizeof ops.name, "%s", placing_ops);
        ops.populate = populate;
        if (rte_mempool_register_ops(&ops) < 0)
            throw Error("DPDK's table of mempool drivers is full: load fewer drivers");
    }
    return ring;
}

struct RetiredPools {
    std::shared_ptr<void> owner;
    std::vector<rte_mempool *> pools;
    bool idle = false;

    void refresh() { idle = std::all_of(pools.begin(), pools.end(), rte_mempool_full); }
};

/// The list is never destroyed, as DPDK may have shut down by then.
std::list<RetiredPools> &retired() {
    static auto *const all = new std::list<RetiredPools>;
    return *all;
}

} // namespace

ObjectShape MbufFormat::shape(unsigned packet_offset) const {
    const unsigned max_packet_bytes = data_room - RTE_PKTMBUF_HEADROOM;
    if (packet_offset >= max_packet_bytes)
        throw InputError("offset ", packet_offset, " is beyond the packet buffer: give 0 to ",
                         max_packet_bytes - 1);
    rte_mempool_objsz sizes{};
    rte_mempool_calc_obj_size(element_bytes(), 0, &sizes);
    // Every driver receives at the start of the buffer plus the default headroom.
    const size_t packet_start =
        sizes.header_size + sizeof(rte_mbuf) + private_bytes + RTE_PKTMBUF_HEADROOM;
    return {sizes.total_size, packet_start + packet_offset,
            rte_eal_has_hugepages() ? huge_page_bytes : 0};
}

MbufPool make_empty_pool(const std::string &name, const MbufFormat &format, unsigned mbufs,
                         int socket, unsigned flags) {
    const unsigned cache = std::min(format.cache_mbufs, mbufs / 4);
    MbufPool pool(rte_mempool_create_empty(name.c_str(), mbufs, format.element_bytes(), cache,
                                           sizeof(rte_pktmbuf_pool_private), socket, flags));
    if (!pool && rte_errno == ENOMEM)
        throw_out_of_dpdk_memory(RTE_MAX_LCORE * sizeof(rte_mempool_cache), "a pool's caches",
                                 socket);
    if (!pool)
        throw InputError("cannot create pool ", name, ": ", rte_strerror(rte_errno),
                         "; its name must be new and at most ", RTE_MEMPOOL_NAMESIZE - 1,
                         " characters long");
    rte_pktmbuf_pool_private description{};
    description.mbuf_data_room_size = format.data_room;
    description.mbuf_priv_size = format.private_bytes;
    rte_pktmbuf_pool_init(pool.get(), &description);
    return pool;
}

MbufPool make_pool_at(const std::string &name, const MbufFormat &format, size_t capacity,
                      const Arena &arena, const std::vector<size_t> &offsets, int socket) {
    MbufPool pool = make_empty_pool(name, format, capacity, socket);
    const int ring = register_placing_ops();
    const Region region = arena.region();
    Slots slots{region.base, &offsets};
    rte_mempool_set_ops_byname(pool.get(), placing_ops, &slots);
    const int added = rte_mempool_populate_virt(pool.get(), region.base, region.bytes,
                                                arena.page_size(), nullptr, nullptr);
    const bool left_empty = offsets.empty() && added == -EINVAL; // as DPDK 20.02 reports it
    if (added != static_cast<int>(offsets.size()) && !left_empty)
        throw_out_of_dpdk_memory(rte_align32pow2(pool->size + 1) * sizeof(void *), "a pool's ring",
                                 pool->socket_id);
    // The two drivers differ only in `populate`. Under the stock index the pool also works in a
    // process that has not registered ours.
    pool->ops_index = ring;
    pool->pool_config = nullptr;
    rte_mempool_obj_iter(pool.get(), rte_pktmbuf_init, nullptr);
    return pool;
}

void adopt_pool(rte_mempool *pool) {
    for (auto *chunk = STAILQ_FIRST(&pool->mem_list); chunk; chunk = STAILQ_NEXT(chunk, next))
        if (chunk->free_cb)
            chunk->free_cb = [](rte_mempool_memhdr *, void *zone) {
                rte_memzone_free(static_cast<const rte_memzone *>(zone));
            };
}

MbufPool make_dpdk_pool(const MbufFormat &format, unsigned mbufs, int socket) {
    // What an ended secondary left cannot be freed: a device may still hold some of its mbufs.
    std::string name = unique_dpdk_name();
    for (; rte_mempool *left = rte_mempool_lookup(name.c_str()); name = unique_dpdk_name())
        if (left->size == mbufs && rte_pktmbuf_data_room_size(left) == format.data_room &&
            rte_mempool_in_use_count(left) < mbufs / 2) {
            adopt_pool(left);
            return MbufPool(left);
        }

    MbufPool pool = make_empty_pool(name, format, mbufs, socket,
                                    rte_eal_has_hugepages() ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
    rte_mempool_set_ops_byname(pool.get(), ring_ops, nullptr);
    if (rte_mempool_populate_default(pool.get()) < 0)
        throw_out_of_dpdk_memory(mbufs * format.shape(0).bytes, concat(mbufs, " mbufs"), socket);
    rte_mempool_obj_iter(pool.get(), rte_pktmbuf_init, nullptr);
    return pool;
}

void retire_pools(std::shared_ptr<void> owner, std::vector<rte_mempool *> pools) {
    retired().emplace_back(RetiredPools{std::move(owner), std::move(pools)}).refresh();
}

void retire_pool(MbufPool pool) {
    if (rte_mempool *const mbufs = pool.get())
        retire_pools(std::move(pool), {mbufs});
}

/// A pool counts its last mbuf a moment before the thread that returns it has finished with the
/// pool, so it is freed only at the call after the one that found it idle.
void free_retired_pools() {
    retired().remove_if([](const RetiredPools &one) { return one.idle; });
    for (RetiredPools &one : retired())
        one.refresh();
}

} // namespace nearslice
