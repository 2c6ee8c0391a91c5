// The fast path: whole TCP and UDP packets over IPv4 without options. FlowPacket takes all others.
#pragma once

#include "flow/flow_key.hh"
#include "flow/flow_table.hh"
#include "net/burst.hh"
#include "net/checksum.hh"

#include <algorithm>
#include <array>

namespace nearslice {

/// What a flow's translation adds to each checksum's sum.
struct ChecksumChange {
    uint16_t ip;
    uint16_t transport;

    static ChecksumChange between(Endpoint from, Endpoint to) {
        const uint64_t address = change(from.address(), to.address());
        return {fold(address), fold(address + change(from.port(), to.port()))};
    }

    /// Returns the change of a hop that takes one from the TTL, and sets the source and the
    /// destination address.
    static ChecksumChange of_hop(const FlowKey &from, Endpoint source, uint32_t destination) {
        const uint64_t addresses = change(from.source().address(), source.address()) +
                                   change(from.destination_address(), destination);
        return {fold(addresses + ttl_change),
                fold(addresses + change(from.source().port(), source.port()))};
    }
};

class FastPathPacket {
public:
    using Header = Ipv4Header;

    /// This key matches no entry of any table.
    static constexpr FlowKey no_key = {0, UINT64_MAX};

    /// Returns whether a packet can take the fast path, given that the buffer has `bytes` from its
    /// IP header on.
    [[gnu::always_inline]] static bool is(const Ipv4Header *ip, unsigned bytes) {
        constexpr uint64_t version_words_and_fragment = 0xff3f0000000000ff;
        const uint32_t needed = shapes[ip->protocol].min_bytes;
        return __builtin_expect((load<uint64_t>(ip) & version_words_and_fragment) == 0x45, 1) &&
               __builtin_expect(bytes >= needed, 1) &&
               __builtin_expect(ip->total_bytes() >= needed, 1);
    }

    explicit FastPathPacket(Ipv4Header *ip) : _ip(ip), _shape(shapes[ip->protocol]) {}

    [[gnu::always_inline]] FlowKey key() const {
        return {load<uint64_t>(&_ip->source),
                load<uint32_t>(transport()) | uint64_t{_ip->protocol} << 32};
    }

    /// Returns the SYN, FIN and RST flags. UDP has none.
    uint8_t state_flags() const { return transport()[_shape.flags_at] & _shape.state_flags; }

    bool is_tcp() const { return _ip->is_tcp(); }
    uint8_t tcp_flags() const { return is_tcp() ? transport()[tcp_flags_at] : 0; }

    [[gnu::always_inline]] void set_source(uint32_t address, ChecksumChange change) {
        update_checksums(change);
        _ip->source = address;
    }

    [[gnu::always_inline]] void set_destination(uint32_t address, ChecksumChange change) {
        update_checksums(change);
        _ip->destination = address;
    }

    /// Takes the hop that `change` is of.
    [[gnu::always_inline]] void hop(uint32_t source, uint16_t source_port, uint32_t destination,
                                    ChecksumChange change) {
        update_checksums(change);
        --_ip->ttl;
        _ip->source = source;
        _ip->destination = destination;
        set_source_port(source_port);
    }

    /// These leave the checksums alone, because the change given with the address covers the port.
    void set_source_port(uint16_t port) { store(transport() + source_port_at, port); }
    void set_destination_port(uint16_t port) { store(transport() + destination_port_at, port); }

private:
    /// A table tells the protocols apart, not branches, because real traffic mixes them
    /// unpredictably.
    struct alignas(8) Shape {
        uint32_t min_bytes;
        uint8_t checksum_at;
        uint8_t flags_at;
        uint8_t state_flags;
    };

    static const std::array<Shape, 256> shapes;

    uint8_t *transport() const { return reinterpret_cast<uint8_t *>(_ip + 1); }

    [[gnu::always_inline]] void update_checksums(ChecksumChange change) {
        update_transport_checksum(transport() + _shape.checksum_at, change.transport,
                                  !_shape.state_flags);
        _ip->checksum = updated_by_folded(_ip->checksum, change.ip);
    }

    Ipv4Header *_ip;
    const Shape &_shape;
};

[[gnu::visibility("hidden")]] inline constexpr std::array<FastPathPacket::Shape, 256>
    FastPathPacket::shapes = [] {
        std::array<Shape, 256> all{};
        for (Shape &shape : all)
            shape.min_bytes = UINT32_MAX;
        all[protocol_tcp] = {sizeof(Ipv4Header) + tcp_header_bytes, tcp_checksum_at, tcp_flags_at,
                             tcp_syn | tcp_fin | tcp_rst};
        all[protocol_udp] = {sizeof(Ipv4Header) + udp_header_bytes, udp_checksum_at, 0, 0};
        return all;
    }();

/// The first two passes of a burst's lookups: it hashes each key, and prefetches its likeliest
/// entry. With `reversed`, each packet's flow is looked up as the other side would name it.
template <typename Entry, bool reversed = false, typename Packet = FastPathPacket>
struct BurstLookup {
    [[gnu::always_inline]] BurstLookup(const FlowTable<Entry> &table, const Burst &burst) {
        const auto prefetch = table.prefetcher();
        const unsigned size = burst.size;
        for (unsigned i = 0; i < size; ++i) {
            auto *ip = reinterpret_cast<typename Packet::Header *>(burst.ip[i]);
            keys[i] = !Packet::is(ip, burst.bytes[i]) ? Packet::no_key
                      : reversed                      ? Packet(ip).key().reversed()
                                                      : Packet(ip).key();
            hashes[i] = prefetch(keys[i]);
        }
        table.find_candidates(hashes.data(), candidates.data(), size);
    }

    Burst::Column<decltype(Entry::key)> keys; ///< Packet::no_key for a packet that is not plain
    Burst::Column<uint32_t> hashes;
    Burst::Column<Entry *> candidates;
};

/// Takes the same two passes for keys that are already known.
template <typename Entry>
Burst::Column<Entry *> find_candidates(const FlowTable<Entry> &table,
                                       const decltype(Entry::key) *keys, unsigned count) {
    Burst::Column<uint32_t> hashes;
    Burst::Column<Entry *> candidates;
    std::transform(keys, keys + count, hashes.begin(), table.prefetcher());
    table.find_candidates(hashes.data(), candidates.data(), count);
    return candidates;
}

} // namespace nearslice
