// A NAPT's settings, and reading them as people write them.
#pragma once

#include "chain/flow_engine.hh"
#include "chain/flow_state.hh"

#include <optional>
#include <string_view>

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
    static constexpr size_t most_addresses = 256;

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

} // namespace nearslice
