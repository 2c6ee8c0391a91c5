#include "chain/napt.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "chain/flow_table.hh"

namespace nearslice {
namespace {

constexpr size_t ports_per_protocol = 65536;
constexpr auto relaxed = std::memory_order_relaxed;

/// An inside address, port and protocol in one word, which the protocol keeps from being zero.
struct Endpoint {
    uint64_t bits;

    static Endpoint source_of(const Ipv4Header *ip) {
        return {ip->source | uint64_t{source_port(ip)} << 32 | uint64_t{ip->protocol} << 48};
    }

    uint32_t address() const { return static_cast<uint32_t>(bits); }
    uint16_t port() const { return static_cast<uint16_t>(bits >> 32); }
    bool is_tcp() const { return bits >> 48 == protocol_tcp; }

    bool operator==(const Endpoint &other) const { return bits == other.bits; }
    bool empty() const { return bits == 0; }
    uint32_t hash(const FlowHasher &hasher) const { return hasher(bits); }
};

/// Free ports, in network order. The one that has rested longest is reused first.
class PortQueue {
public:
    PortQueue(unsigned first, unsigned count) : _given(count) {
        for (unsigned port = first; port < first + count; ++port)
            _ring.push_back(net16(static_cast<uint16_t>(port)));
    }

    bool empty() const { return _taken == _given; }
    uint16_t take() { return _ring[_taken++ % _ring.size()]; }
    void give(uint16_t port) { _ring[_given++ % _ring.size()] = port; }

private:
    std::vector<uint16_t> _ring;
    uint64_t _taken = 0;
    uint64_t _given;
};

bool is_opening_syn(const Ipv4Header *ip) {
    return (ip->payload()[tcp_flags_at] & (tcp_syn | tcp_ack)) == tcp_syn;
}

} // namespace

struct Napt::Mapping {
    Endpoint key;
    uint32_t deadline;
    uint16_t public_port;
};

/// Written by the core that owns the port, read by all.
struct Napt::PublicPort {
    std::atomic<uint64_t> inside; ///< an Endpoint; zero while the port is free
    std::atomic<uint32_t> deadline;
};

struct alignas(line_bytes) Napt::Core {
    static_assert(line_bytes % sizeof(Mapping) == 0, "no mapping straddles two lines");

    Core(unsigned first_port, unsigned ports)
        : table(2 * ports), free_ports{PortQueue(first_port, ports), PortQueue(first_port, ports)} {
    }

    FlowTable<Mapping> table;
    std::array<PortQueue, 2> free_ports; ///< UDP's, then TCP's
};

Napt::Napt(const NaptConfig &config, unsigned cores)
    : _config(config), _public_ports(2 * ports_per_protocol * sizeof(PublicPort)) {
    if (config.first_port == 0 || config.last_port < config.first_port)
        throw InputError("ports ", config.first_port, "-", config.last_port,
                         " are no range: give FIRST-LAST, rising, within 1-65535");
    const unsigned ports = config.last_port - config.first_port + 1U;
    if (ports < cores)
        throw InputError("the port range is too small: each of ", cores, " threads needs a port");
    for (unsigned core = 0; core < cores; ++core) {
        const unsigned start = ports * core / cores;
        _cores.push_back(
            std::make_unique<Core>(config.first_port + start, ports * (core + 1) / cores - start));
    }
}

Napt::~Napt() = default;

Napt::PublicPort &Napt::public_port(bool tcp, uint16_t port) const {
    return _public_ports.as<PublicPort>()[tcp * ports_per_protocol + net16(port)];
}

void Napt::outbound(unsigned core_index, Burst &burst, uint32_t now) {
    Core &core = *_cores[core_index];
    const unsigned size = burst.size;
    Burst::Column<Endpoint> keys;
    Burst::Column<uint32_t> slots;

    for (unsigned i = 0; i < size; ++i) {
        burst.verdict[i] = check_transport(burst.ip[i], burst.bytes[i]);
        if (burst.verdict[i] == Drop::none) {
            keys[i] = Endpoint::source_of(burst.ip[i]);
            slots[i] = core.table.prefetch(keys[i]);
        }
    }

    const NaptConfig config = _config; // a local cannot alias the packets, so it stays in registers
    for (unsigned i = 0; i < size; ++i) {
        if (burst.verdict[i] != Drop::none)
            continue;
        Ipv4Header *ip = burst.ip[i];
        Mapping *mapping = core.table.find(keys[i], slots[i]);
        if (!mapping && !(mapping = open(core, ip, now, burst.verdict[i])))
            continue;
        const uint32_t deadline = config.timeouts.deadline(ip, now);
        if (__builtin_expect(mapping->deadline != deadline, 0)) {
            mapping->deadline = deadline;
            public_port(ip->is_tcp(), mapping->public_port).deadline.store(deadline, relaxed);
        }
        set_source(ip, config.address, mapping->public_port);
    }
}

[[gnu::noinline]] Napt::Mapping *Napt::open(Core &core, const Ipv4Header *ip, uint32_t now,
                                            Drop &verdict) {
    if (_config.syn_only && ip->is_tcp() && !is_opening_syn(ip)) {
        verdict = Drop::not_syn;
        return nullptr;
    }
    core.table.sweep([&](const Mapping &old) {
        if (old.deadline >= now)
            return false;
        public_port(old.key.is_tcp(), old.public_port).inside.store(0, relaxed);
        core.free_ports[old.key.is_tcp()].give(old.public_port);
        return true;
    });
    PortQueue &free_ports = core.free_ports[ip->is_tcp()];
    if (free_ports.empty()) {
        verdict = Drop::no_free_port;
        return nullptr;
    }
    const Mapping mapping{Endpoint::source_of(ip), _config.timeouts.deadline(ip, now),
                          free_ports.take()};
    PublicPort &port = public_port(ip->is_tcp(), mapping.public_port);
    port.deadline.store(mapping.deadline, relaxed);
    port.inside.store(mapping.key.bits, std::memory_order_release);
    return core.table.insert(mapping);
}

void Napt::inbound(Burst &burst, uint32_t now) const {
    Burst::Column<const PublicPort *> ports;
    for (unsigned i = 0; i < burst.size; ++i) {
        const Ipv4Header *ip = burst.ip[i];
        burst.verdict[i] = check_transport(ip, burst.bytes[i]);
        if (burst.verdict[i] == Drop::none) {
            ports[i] = &public_port(ip->is_tcp(), destination_port(ip));
            __builtin_prefetch(ports[i]);
        }
    }

    for (unsigned i = 0; i < burst.size; ++i) {
        if (burst.verdict[i] != Drop::none)
            continue;
        const Endpoint inside{ports[i]->inside.load(std::memory_order_acquire)};
        if (inside.empty() || ports[i]->deadline.load(relaxed) < now ||
            burst.ip[i]->destination != _config.address)
            burst.verdict[i] = Drop::no_mapping;
        else
            set_destination(burst.ip[i], inside.address(), inside.port());
    }
}

size_t Napt::mappings() const {
    size_t total = 0;
    for (const auto &core : _cores)
        total += core->table.size();
    return total;
}

} // namespace nearslice
