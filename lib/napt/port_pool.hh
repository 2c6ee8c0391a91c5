// The free public ports of one core. Every operation takes constant time, even when none is left.
#pragma once

#include "napt/napt_config.hh"

namespace nearslice {

/// Ports come out in random order (RFC 6056), and one that is returned rests as long as it can.
class PortPool {
public:
    struct Lease {
        uint16_t address_index;
        uint16_t port; ///< network order
    };

    /// Holds the ports from `first` up to `end` for each address and protocol, less those of
    /// forwards.
    PortPool(const NaptConfig &config, unsigned first, unsigned end);

    /// Allocates a port, if possible on the host's own address and with the parity of its own port.
    std::optional<Lease> allocate(Endpoint inside);

    void release(Lease lease, uint8_t protocol);

    size_t bytes() const {
        return _ports.size() * sizeof(uint16_t) + _queues.size() * sizeof(Queue);
    }

private:
    /// A ring in `_ports`.
    struct Queue {
        uint32_t start;
        uint32_t size;
        uint32_t head;
        uint32_t free;
    };

    using AddressSet = std::array<uint64_t, NaptConfig::max_addresses / 64>;

    Queue &queue(unsigned address_index, unsigned protocol_index, unsigned parity) {
        return _queues[(address_index * 3 + protocol_index) * 2 + parity];
    }

    size_t _addresses;
    bool _paired;
    std::vector<uint16_t> _ports;
    std::vector<Queue> _queues;
    std::array<AddressSet, 3> _has_free_port{}; ///< by protocol: the addresses with a free port
};

} // namespace nearslice
