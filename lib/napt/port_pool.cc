#include "napt/port_pool.hh"

#include "base/statistics.hh"

#include <unordered_set>

namespace nearslice {
namespace {

constexpr std::array protocols = {protocol_icmp, protocol_tcp, protocol_udp};

unsigned index_of(uint8_t protocol) {
    return (protocol >= protocol_tcp) + (protocol >= protocol_udp);
}

/// Returns the first member at or after `from`, going round.
template <typename Words>
std::optional<unsigned> next_member(const Words &set, unsigned from) {
    for (unsigned step = 0; step <= set.size(); ++step) {
        const unsigned word = (from / 64 + step) % set.size();
        if (const uint64_t members = set[word] & (step ? UINT64_MAX : UINT64_MAX << from % 64))
            return word * 64 + __builtin_ctzll(members);
    }
    return std::nullopt;
}

} // namespace

PortPool::PortPool(const NaptConfig &config, unsigned first, unsigned end)
    : _addresses(config.addresses.size()), _paired(config.paired) {
    Random random(config.seed.value_or(random_seed()) + first);
    std::unordered_set<uint64_t> forwarded;
    for (const Forward &forward : config.forwards)
        forwarded.insert(forward.outside.bits);

    _ports.reserve(_addresses * protocols.size() * (end - first));
    for (size_t index = 0; index < _addresses; ++index)
        for (const uint8_t protocol : protocols)
            for (unsigned parity = 0; parity < 2; ++parity) {
                std::vector<uint16_t> ports;
                for (unsigned port = first + (first + parity) % 2; port < end; port += 2)
                    if (!forwarded.count(
                            Endpoint::of(config.addresses[index], net16(port), protocol).bits))
                        ports.push_back(net16(port));
                random.shuffle(ports);
                const auto size = static_cast<uint32_t>(ports.size());
                _queues.push_back({static_cast<uint32_t>(_ports.size()), size, 0, size});
                _ports.insert(_ports.end(), ports.begin(), ports.end());
                _has_free_port[index_of(protocol)][index / 64] |= uint64_t{size > 0} << index % 64;
            }
}

std::optional<PortPool::Lease> PortPool::allocate(Endpoint inside) {
    const unsigned protocol = index_of(inside.protocol());
    const unsigned own = scale(fixed_hasher(inside.address()), _addresses);
    const std::optional<unsigned> index = next_member(_has_free_port[protocol], own);
    if (!index || (_paired && *index != own))
        return std::nullopt;

    unsigned parity = net16(inside.port()) % 2;
    parity ^= queue(*index, protocol, parity).free == 0;
    Queue &from = queue(*index, protocol, parity);
    const uint16_t port = _ports[from.start + from.head];
    from.head = from.head + 1 == from.size ? 0 : from.head + 1;
    if (--from.free == 0 && queue(*index, protocol, !parity).free == 0)
        _has_free_port[protocol][*index / 64] &= ~(uint64_t{1} << *index % 64);
    return Lease{static_cast<uint16_t>(*index), port};
}

void PortPool::release(Lease lease, uint8_t protocol) {
    Queue &to = queue(lease.address_index, index_of(protocol), net16(lease.port) % 2);
    _ports[to.start + (to.head + to.free++) % to.size] = lease.port;
    _has_free_port[index_of(protocol)][lease.address_index / 64] |= uint64_t{1}
                                                                    << lease.address_index % 64;
}

} // namespace nearslice
