#include "napt/port_pool.hh"

#include "base/statistics.hh"

namespace nearslice {
namespace {

unsigned index_of(uint8_t protocol) {
    return (protocol >= protocol_tcp) + (protocol >= protocol_udp);
}

/// Returns the first member at or after `from`, going round.
template <typename Words>
std::optional<unsigned> next_member(const Words &set, unsigned from) {
    for (unsigned step = 0; step <= set.size(); ++step) {
        const unsigned word = (from / 64 + step) % set.size();
        if (const uint64_t members = set[word].load(std::memory_order_relaxed) &
                                     (step ? UINT64_MAX : UINT64_MAX << from % 64))
            return word * 64 + __builtin_ctzll(members);
    }
    return std::nullopt;
}

} // namespace

void PortPool::Share::update(unsigned address_index, unsigned protocol_index) {
    std::atomic<uint64_t> &word = has_free_port[protocol_index][address_index / 64];
    const uint64_t member = uint64_t{1} << address_index % 64;
    const uint64_t others = word.load(std::memory_order_relaxed) & ~member;
    const bool any = queue(address_index, protocol_index, 0).free ||
                     queue(address_index, protocol_index, 1).free;
    word.store(any ? others | member : others, std::memory_order_relaxed);
}

PortPool::PortPool(const NaptConfig &config, const Ownership &ownership)
    : _config(config), _ownership(ownership), _shares(ownership.cores()) {
    for (const uint32_t address : config.addresses)
        _address_indexes.emplace(address, _address_indexes.size());
    for (unsigned core = 0; core < _shares.size(); ++core)
        fill(_shares[core], ownership.first_port(core), ownership.first_port(core + 1));
}

void PortPool::fill(Share &share, unsigned first_port, unsigned end_port) {
    Random random(_config.seed.value_or(random_seed()) + first_port);
    share.ports.reserve(_config.addresses.size() * protocols.size() * (end_port - first_port));
    for (unsigned index = 0; index < _config.addresses.size(); ++index)
        for (const uint8_t protocol : protocols) {
            for (unsigned parity = 0; parity < 2; ++parity) {
                std::vector<uint16_t> ports;
                for (unsigned port = first_port + (first_port + parity) % 2; port < end_port;
                     port += 2)
                    if (!_ownership.is_forwarded(
                            Endpoint::of(_config.addresses[index], net16(port), protocol)))
                        ports.push_back(net16(port));
                random.shuffle(ports);
                const auto size = static_cast<uint32_t>(ports.size());
                share.queues.push_back({static_cast<uint32_t>(share.ports.size()), size, 0, size});
                share.ports.insert(share.ports.end(), ports.begin(), ports.end());
            }
            share.update(index, index_of(protocol));
        }
}

[[gnu::always_inline]] inline std::unique_lock<SpinLock> PortPool::hold(Share &share) const {
    return _ownership.cores() > 1 ? std::unique_lock(share.lock) : std::unique_lock<SpinLock>();
}

[[gnu::always_inline]] inline bool PortPool::take(Share &share, Endpoint inside, bool any_address,
                                                  Allocation &found) {
    constexpr uint32_t look_ahead = 12;
    constexpr uint32_t ports_in_a_line = line_bytes / sizeof(uint16_t);
    const unsigned protocol = index_of(inside.protocol());
    const unsigned own = scale(fixed_hasher(inside.address()), _config.addresses.size());
    for (;;) { // until no other core takes the address's last port between the look and the lock
        const std::optional<unsigned> index = next_member(share.has_free_port[protocol], own);
        if (!index || (!any_address && *index != own))
            return false;
        const std::unique_lock held = hold(share);
        unsigned parity = net16(inside.port()) % 2;
        parity ^= share.queue(*index, protocol, parity).free == 0;
        Queue &from = share.queue(*index, protocol, parity);
        if (from.free == 0)
            continue;
        const uint16_t port = share.ports[from.start + from.head];
        from.head = from.head + 1 == from.size ? 0 : from.head + 1;
        if (--from.free == 0)
            share.update(*index, protocol);
        found.lease = {static_cast<uint16_t>(*index), port};
        found.coming_port =
            share.ports[from.start + std::min(from.head + look_ahead, from.size - 1)];
        __builtin_prefetch(share.ports.data() + from.start +
                           std::min(from.head + ports_in_a_line, from.size - 1));
        return true;
    }
}

bool PortPool::allocate(unsigned core, Endpoint inside, Allocation &found) {
    const unsigned cores = _ownership.cores();
    for (const bool any_address : {false, !_config.paired})
        for (unsigned step = 0, lender = core; step < cores;
             ++step, lender = lender + 1 == cores ? 0 : lender + 1)
            if (take(_shares[lender], inside, any_address, found)) {
                if (lender != core && !has_lent())
                    _has_lent = true;
                return true;
            }
    return false;
}

void PortPool::release(Lease lease, uint8_t protocol) {
    Share &share = _shares[_ownership.of_port(net16(lease.port))];
    const std::unique_lock held = hold(share);
    Queue &to = share.queue(lease.address_index, index_of(protocol), net16(lease.port) % 2);
    share.ports[to.start + (to.head + to.free++) % to.size] = lease.port;
    if (to.free == 1)
        share.update(lease.address_index, index_of(protocol));
}

std::optional<PortPool::Lease> PortPool::lease_of(Endpoint outside) const {
    const auto index = _address_indexes.find(outside.address());
    const unsigned port = net16(outside.port());
    if (index == _address_indexes.end() || port < _config.first_port || port > _config.last_port ||
        _ownership.is_forwarded(outside))
        return std::nullopt;
    return Lease{index->second, outside.port()};
}

void PortPool::withdraw(const std::vector<std::pair<Endpoint, unsigned>> &taken) {
    const auto place = [](size_t address_index, unsigned protocol_index, uint16_t port) {
        return (address_index * protocols.size() + protocol_index) << 16 | port;
    };
    std::vector<bool> is_taken(place(_config.addresses.size(), 0, 0));
    for (const auto &[outside, core] : taken) {
        is_taken[place(_address_indexes.at(outside.address()), index_of(outside.protocol()),
                       outside.port())] = true;
        if (_ownership.of_port(net16(outside.port())) != core && !has_lent())
            _has_lent = true;
    }
    for (Share &share : _shares)
        for (unsigned index = 0; index < _config.addresses.size(); ++index)
            for (unsigned protocol = 0; protocol < protocols.size(); ++protocol) {
                for (unsigned parity = 0; parity < 2; ++parity) {
                    Queue &queue = share.queue(index, protocol, parity);
                    const auto first = share.ports.begin() + queue.start;
                    const auto end = std::remove_if(first, first + queue.size, [&](uint16_t port) {
                        return is_taken[place(index, protocol, port)];
                    });
                    queue.free = end - first;
                }
                share.update(index, protocol);
            }
}

size_t PortPool::bytes() const {
    size_t total = 0;
    for (const Share &share : _shares)
        total += share.ports.size() * sizeof(uint16_t) + share.queues.size() * sizeof(Queue);
    return total;
}

} // namespace nearslice
