// Finds which flow a frame belongs to, for any frame that a capture may hold.
#pragma once

#include <cstdint>
#include <vector>

namespace nearslice {

/// Where the fields of a frame's flow lie. For IP, those of the outermost header; for any other
/// frame, the MAC addresses.
struct FlowFields {
    unsigned addresses_at = 0; ///< two, side by side
    unsigned address_bytes = 6;
    unsigned ports_at = 0; ///< 0 unless a TCP or UDP header starts there
    uint8_t protocol = 0;
    bool fragment = false;
    uint32_t identification = 0; ///< of a fragment

    /// `bytes` is at least an Ethernet header.
    static FlowFields find(const uint8_t *frame, unsigned bytes);
};

/// A flow's 64-bit hashes, which are the same in every process.
struct FlowId {
    uint64_t one_way;
    uint64_t both_ways; ///< shared with the opposite direction
};

/// Identifies the flows of a capture's frames, given in order. All the fragments of a datagram get
/// the id of the first of them to come, which is its flow's unless they come out of order.
class FlowIdentifier {
public:
    FlowId identify(const uint8_t *frame, unsigned bytes);

    /// Returns the one of `parts` that the frame's flow falls to, in both directions.
    unsigned part(const uint8_t *frame, unsigned bytes, unsigned parts) {
        return parts == 1 ? 0 : (identify(frame, bytes).both_ways >> 32) * parts >> 32;
    }

private:
    struct Datagram {
        uint64_t key;
        FlowId id;
    };

    std::vector<Datagram> _datagrams; ///< the recent ones, by key
};

} // namespace nearslice
