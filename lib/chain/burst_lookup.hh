// The first two passes of a burst's lookups in a flow table.
#pragma once

#include "chain/burst.hh"
#include "chain/flow_table.hh"
#include "chain/plain_packet.hh"

namespace nearslice {

/// With `reversed`, each packet's flow is looked up as the other side would name it.
template <typename Entry, bool reversed = false>
struct BurstLookup {
    BurstLookup(const FlowTable<Entry> &table, const Burst &burst) {
        const auto prefetch = table.prefetcher();
        const unsigned size = burst.size;
        Burst::Column<uint32_t> hashes;
        for (unsigned i = 0; i < size; ++i) {
            Ipv4Header *ip = burst.ip[i];
            keys[i] = !PlainPacket::is(ip, burst.bytes[i]) ? PlainPacket::no_key
                      : reversed                           ? PlainPacket(ip).key().reversed()
                                                           : PlainPacket(ip).key();
            hashes[i] = prefetch(keys[i]);
        }
        table.guess(hashes.data(), guesses.data(), size);
    }

    Burst::Column<FlowKey> keys; ///< PlainPacket::no_key for a packet that is not plain
    Burst::Column<Entry *> guesses;
};

} // namespace nearslice
