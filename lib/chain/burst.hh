// The unit of work of every chain engine.
#pragma once

#include "chain/drop.hh"
#include "net/headers.hh"

namespace nearslice {

/// The host fills in the packets, each with at least a whole fixed IP header. An engine changes
/// them in place and gives each a verdict; the host frees those dropped.
struct Burst {
    static constexpr unsigned capacity = 64;

    template <typename T>
    using Column = std::array<T, capacity>;

    unsigned size = 0;
    Column<Ipv4Header *> ip;
    Column<uint32_t> bytes; ///< that the buffer holds from the IP header on
    Column<Drop> verdict;
};

} // namespace nearslice
