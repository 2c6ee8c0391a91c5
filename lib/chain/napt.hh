// Network address and port translation for IPv4 TCP and UDP (RFC 3022).
//
// A mapping ties an inside address, port and protocol to one public port, whoever the peer is.
// Each core owns a range of public ports and a table of the mappings that it opened. A second,
// shared table is indexed by public port, so that a reply finds its mapping on any core.
#pragma once

#include "base/pages.hh"
#include "chain/burst.hh"
#include "chain/transport.hh"

#include <memory>
#include <vector>

namespace nearslice {

struct NaptConfig {
    uint32_t address = 0; ///< network order
    uint16_t first_port = 1024;
    uint16_t last_port = 65535;
    Timeouts timeouts;
    bool syn_only = false; ///< whether only a SYN opens a TCP mapping
};

class Napt {
public:
    Napt(const NaptConfig &config, unsigned cores);
    ~Napt();
    Napt(const Napt &) = delete;
    Napt &operator=(const Napt &) = delete;

    /// Rewrites sources, opening and refreshing mappings. One thread at a time for each `core`.
    void outbound(unsigned core, Burst &burst, uint32_t now_seconds);

    /// Restores destinations. Any thread.
    void inbound(Burst &burst, uint32_t now_seconds) const;

    /// Mappings held, with expired ones that have not been reclaimed yet.
    size_t mappings() const;

private:
    struct Mapping;
    struct PublicPort;
    struct Core;

    PublicPort &public_port(bool tcp, uint16_t port) const;
    Mapping *open(Core &core, const Ipv4Header *ip, uint32_t now, Drop &verdict);

    NaptConfig _config;
    Pages _public_ports;
    std::vector<std::unique_ptr<Core>> _cores;
};

} // namespace nearslice
