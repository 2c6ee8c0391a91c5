// What becomes of a packet. The names of drops are those that handlers and results show.
#pragma once

#include "base/json.hh"

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace nearslice {

enum class Verdict : uint8_t {
    pass,
    bypass,   ///< pass it unchanged: it is none of this engine's business
    consumed, ///< no longer the host's to send or free
    handover, ///< give it to the core in Burst::owner
    hairpin,  ///< translated outbound, and to be translated inbound next

    ipv6,
    not_ip,
    bad_ip_header,
    too_long,
    ttl_expired,
    no_route,
    unsupported_protocol,
    truncated,
    bad_icmp_error,
    orphan_fragment,
    not_syn,
    no_free_port,
    no_mapping,
    filtered,
    not_vip,
    no_backend,
    table_full,
    no_flow,
    bad_request,
    no_buffer,
    handover_full,
    unexpected_thread,
    rx_queue_full,
    tx_queue_full,
};

inline constexpr auto first_drop = static_cast<size_t>(Verdict::ipv6);
inline constexpr std::array drop_names = {"ipv6",
                                          "not_ip",
                                          "bad_ip_header",
                                          "too_long",
                                          "ttl_expired",
                                          "no_route",
                                          "unsupported_protocol",
                                          "truncated",
                                          "bad_icmp_error",
                                          "orphan_fragment",
                                          "not_syn",
                                          "no_free_port",
                                          "no_mapping",
                                          "filtered",
                                          "not_vip",
                                          "no_backend",
                                          "table_full",
                                          "no_flow",
                                          "bad_request",
                                          "no_buffer",
                                          "handover_full",
                                          "unexpected_thread",
                                          "rx_queue_full",
                                          "tx_queue_full"};
static_assert(first_drop + drop_names.size() == static_cast<size_t>(Verdict::tx_queue_full) + 1);

/// Bit n stands for verdict n.
using VerdictSet = uint32_t;
static_assert(first_drop + drop_names.size() <= 32);

constexpr VerdictSet bit(Verdict verdict) {
    return VerdictSet{1} << static_cast<unsigned>(verdict);
}

/// One thread's count of packets by verdict.
class VerdictCounts {
public:
    uint64_t &operator[](Verdict verdict) { return _counts[static_cast<size_t>(verdict)]; }
    uint64_t operator[](Verdict verdict) const { return _counts[static_cast<size_t>(verdict)]; }

    VerdictCounts &operator+=(const VerdictCounts &other) {
        for (size_t i = 0; i < _counts.size(); ++i)
            _counts[i] += other._counts[i];
        return *this;
    }

    uint64_t dropped() const {
        return std::accumulate(_counts.begin() + first_drop, _counts.end(), uint64_t{0});
    }

private:
    std::array<uint64_t, first_drop + drop_names.size()> _counts{};
};

inline Json summary(const VerdictCounts &verdicts) {
    Json drops = Json::object();
    for (size_t i = 0; i < drop_names.size(); ++i)
        if (const uint64_t packets = verdicts[static_cast<Verdict>(first_drop + i)])
            drops.set(drop_names[i], packets);
    return drops;
}

} // namespace nearslice
