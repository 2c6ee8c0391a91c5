// All that a user says of a replay.
#pragma once

#include "net/ipv6.hh"
#include "trace/normaliser.hh"

#include <string>
#include <string_view>

namespace nearslice {

struct Rate {
    enum class Unit {
        packets_per_second,
        bits_per_second,      ///< L2: of Ethernet frames, without preamble, FCS or gap
        line_bits_per_second, ///< L1: with those, and with short frames padded
        times_capture,        ///< the capture's own timing, `value` times as fast
        flat_out,
    };

    Unit unit = Unit::flat_out;
    double value = 0;
    bool poisson = false; ///< the gaps are exponential, and `value` is the mean

    bool in_bits() const {
        return unit == Unit::bits_per_second || unit == Unit::line_bits_per_second;
    }
};

/// Reads `200kpps`, `1.5 Mpps`, `10Gbps`, `40 Gbit/s L1`, `1Mpps poisson`, `2x` or `max`, in any
/// letter case.
Rate parse_rate(std::string_view text);

/// Formats a rate like `1.5 Mpps`, for the `unit` "pps".
std::string format_rate(double value, const char *unit);

/// A set of IPv4 and IPv6 prefixes.
class Networks {
public:
    Networks() = default;

    /// Reads prefixes like `10.0.0.0/8` or `2001:db8::/32`, and bare addresses, with spaces or
    /// commas between them. Throws InputError.
    explicit Networks(std::string_view text);

    bool empty() const { return _prefixes.empty(); }

    /// An IPv4 address takes the first four bytes.
    bool holds(const Ipv6Address &address, bool is_ipv4) const;

private:
    struct Prefix {
        Ipv6Address address;
        unsigned bits;
        bool is_ipv4;
    };

    std::vector<Prefix> _prefixes;
};

struct ReplayPlan {
    Rate rate;
    uint64_t loops = 1;       ///< passes over the trace; 0 for no limit
    uint64_t duration_ns = 0; ///< 0 for no limit. The first limit reached ends the replay.
    uint64_t warm_up_ns = 0; ///< of packets that are not measured, before the limits start to count
    bool fresh_flows = false;
    uint64_t seed = 1;         ///< of Poisson gaps
    unsigned shards = 1;       ///< cores, among which the flows are divided
    unsigned first_stream = 0; ///< the first shard's
    NormaliserConfig normaliser{};
    uint64_t memory_bytes = 0; ///< a larger trace streams; 0 for half of what is available
    bool two_way = false;      ///< servers' packets are sent as replies to what has come back
    Networks inside{};         ///< where a two-way replay's clients are, if the user says
    uint64_t max_hold_ns = 100'000'000; ///< the longest that a reply waits for its request
};

} // namespace nearslice
