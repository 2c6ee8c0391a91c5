// Which core of a NAPT owns what. Both rules are ones that a NIC can match.
#pragma once

#include "chain/napt_config.hh"

#include <bitset>
#include <unordered_map>

namespace nearslice {

class Ownership {
public:
    /// Throws InputError if there are too few ports.
    Ownership(const NaptConfig &config, unsigned cores);

    unsigned cores() const { return _cores; }

    /// By the address's last byte, so that all of a host's mappings are on one core.
    unsigned of_host(uint32_t address) const { return _by_last_byte[address >> 24]; }

    /// By the range that the port is in; a forward belongs with its inside host.
    unsigned of_public(Endpoint endpoint) const {
        const unsigned port = net16(endpoint.port());
        if (__builtin_expect(_forwarded_ports[port], 0))
            if (const auto forward = _forwards.find(endpoint.bits); forward != _forwards.end())
                return forward->second;
        return std::min(port - _first_port, _ports - 1) * _cores / _ports;
    }

    /// Where a core's range starts, and the range before it ends.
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
