// A NAPT's settings as people write them, and the division of its hosts and ports among cores.
#pragma once

#include "flow/flow_engine.hh"
#include "flow/flow_state.hh"

#include <bitset>
#include <optional>
#include <string_view>
#include <unordered_map>

namespace nearslice {

/// Who may send to a mapping (RFC 4787, section 5).
enum class Filtering {
    endpoint_independent,
    address_dependent,
    address_and_port_dependent,
};

/// A mapping that is there from the start, for good, and open to all.
struct Forward {
    Endpoint outside;
    Endpoint inside;
};

struct NaptConfig {
    static constexpr size_t max_addresses = 256;

    std::vector<uint32_t> addresses; ///< network order
    uint16_t first_port = 1024;
    uint16_t last_port = 65535;
    Filtering filtering = Filtering::endpoint_independent;
    std::vector<Forward> forwards;
    Timeouts timeouts;
    uint32_t capacity = FlowEngine::default_capacity;
    bool paired = false;   ///< whether a host is refused rather than given a second address
    bool syn_only = false; ///< whether only a SYN opens a TCP mapping
    bool hairpins = true;
    std::optional<uint64_t> seed; ///< of the order of ports; none for a random one

    /// Adds addresses, prefixes like 192.0.2.0/28 and ranges like 192.0.2.1-192.0.2.9.
    void add_addresses(std::string_view text);

    /// Reads FIRST-LAST.
    void set_ports(std::string_view text);

    void set_filtering(std::string_view text);

    /// Reads `tcp|udp [ADDRESS:]PORT INSIDE[:PORT]`. Add the addresses first.
    void add_forward(std::string_view text);
};

/// Says which core owns what. Both of its rules are ones that a NIC can match.
class Ownership {
public:
    /// Hosts are told apart by as many bits as the smallest usual RSS table has.
    static constexpr unsigned host_classes = 128;

    /// Throws InputError if there are too few ports.
    Ownership(const NaptConfig &config, unsigned cores);

    unsigned cores() const { return _cores; }

    /// Returns the core of an inside host. Its address's last bits decide, so all of a host's
    /// mappings are on one core.
    unsigned of_host(uint32_t address) const { return _by_last_byte[address >> 24]; }

    /// Returns the core whose range a public port is in. A forward belongs with its inside host.
    unsigned of_public(Endpoint endpoint) const {
        return is_forwarded(endpoint) ? _forwards.at(endpoint.bits)
                                      : of_port(net16(endpoint.port()));
    }

    /// `port` is in host order.
    unsigned of_port(unsigned port) const {
        return std::min(port - _first_port, _ports - 1) * _cores / _ports;
    }

    bool is_forwarded(Endpoint outside) const {
        return __builtin_expect(_forwarded_ports[net16(outside.port())], 0) &&
               _forwards.count(outside.bits);
    }

    /// Returns where a core's range starts, and the range before it ends.
    unsigned first_port(unsigned core) const {
        return _first_port + (_ports * core + _cores - 1) / _cores;
    }

private:
    unsigned _cores;
    unsigned _first_port;
    unsigned _ports;
    std::array<uint8_t, 256> _by_last_byte{};
    std::bitset<65536> _forwarded_ports;
    std::unordered_map<uint64_t, unsigned> _forwards;
};

} // namespace nearslice
