// Why a packet was dropped. The names are those that handlers and results show.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace nearslice {

enum class Drop : uint8_t {
    none,
    not_ipv4,
    bad_ip_header,
    ttl_expired,
    no_route,
    not_tcp_udp,
    fragment,
    truncated,
    not_syn,
    no_free_port,
    no_mapping,
    not_vip,
    table_full,
    no_flow,
    no_buffer,
    unexpected_thread,
    rx_queue_full,
    tx_queue_full,
};

inline constexpr std::array drop_names = {
    "none",          "not_ipv4",     "bad_ip_header", "ttl_expired",
    "no_route",      "not_tcp_udp",  "fragment",      "truncated",
    "not_syn",       "no_free_port", "no_mapping",    "not_vip",
    "table_full",    "no_flow",      "no_buffer",     "unexpected_thread",
    "rx_queue_full", "tx_queue_full"};
static_assert(drop_names.size() == static_cast<size_t>(Drop::tx_queue_full) + 1);

/// Packets by verdict, kept by one thread. Drop::none counts those that passed.
class Verdicts {
public:
    uint64_t &operator[](Drop verdict) { return _counts[static_cast<size_t>(verdict)]; }
    uint64_t operator[](Drop verdict) const { return _counts[static_cast<size_t>(verdict)]; }

    Verdicts &operator+=(const Verdicts &other) {
        for (size_t i = 0; i < _counts.size(); ++i)
            _counts[i] += other._counts[i];
        return *this;
    }

    /// Calls `visit(name, packets)` for each reason that has dropped something.
    template <typename Visit>
    void for_each_drop(Visit visit) const {
        for (size_t i = 1; i < _counts.size(); ++i)
            if (_counts[i])
                visit(drop_names[i], _counts[i]);
    }

    uint64_t dropped() const {
        uint64_t total = 0;
        for_each_drop([&](const char *, uint64_t packets) { total += packets; });
        return total;
    }

private:
    std::array<uint64_t, drop_names.size()> _counts{};
};

} // namespace nearslice
