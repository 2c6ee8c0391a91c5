// The free public ports. Each core has a share, which is its range of every address's ports, and
// borrows from the others when that runs out. A flow is thus refused only if no port is free at
// all.
#pragma once

#include "base/locks.hh"
#include "napt/napt_config.hh"

namespace nearslice {

/// Ports come out in random order (RFC 6056), and one that is returned rests as long as it can.
/// The time that an operation takes does not depend on how many are left. Any core may call.
class PortPool {
public:
    struct Lease {
        uint16_t address_index;
        uint16_t port; ///< network order
    };

    struct Allocation {
        Lease lease;
        uint16_t coming_port; ///< one of the same address that is a few allocations away
    };

    /// Holds the ports of each address and protocol, less those of forwards. Both arguments must
    /// outlive the pool.
    PortPool(const NaptConfig &config, const Ownership &ownership);

    /// Allocates a port, if possible on the host's own address, then from the core's own share, and
    /// then with the parity of the host's port. Returns whether there was one.
    bool allocate(unsigned core, Endpoint inside, Allocation &found);

    void release(Lease lease, uint8_t protocol);

    /// Returns the lease that would give a public endpoint, if the pool was made with it.
    std::optional<Lease> lease_of(Endpoint outside) const;

    /// Takes the endpoints that another NAPT gave out from a pool that is still unused. Each is
    /// paired with the core that now has its mapping.
    void withdraw(const std::vector<std::pair<Endpoint, unsigned>> &taken);

    /// Returns whether any core has ever held a port of another's share.
    bool has_lent() const { return _has_lent.load(std::memory_order_relaxed); }

    size_t bytes() const;

private:
    static constexpr std::array protocols = {protocol_icmp, protocol_tcp, protocol_udp};

    /// A ring in Share::ports.
    struct Queue {
        uint32_t start;
        uint32_t size;
        uint32_t head;
        uint32_t free;
    };

    using AddressSet = std::array<std::atomic<uint64_t>, NaptConfig::max_addresses / 64>;

    struct alignas(line_bytes) Share {
        Queue &queue(unsigned address_index, unsigned protocol_index, unsigned parity) {
            return queues[(address_index * protocols.size() + protocol_index) * 2 + parity];
        }

        /// Brings `has_free_port` up to date with an address's queues.
        void update(unsigned address_index, unsigned protocol_index);

        SpinLock lock; ///< only needed with several cores
        std::vector<uint16_t> ports;
        std::vector<Queue> queues;

        /// By protocol, the addresses with a free port. It may be read without the lock.
        std::array<AddressSet, protocols.size()> has_free_port{};
    };

    void fill(Share &share, unsigned first_port, unsigned end_port);
    std::unique_lock<SpinLock> hold(Share &share) const;
    bool take(Share &share, Endpoint inside, bool any_address, Allocation &found);

    const NaptConfig &_config;
    const Ownership &_ownership;
    std::unordered_map<uint32_t, uint16_t> _address_indexes;
    std::vector<Share> _shares; ///< by core
    std::atomic<bool> _has_lent{false};
};

} // namespace nearslice
