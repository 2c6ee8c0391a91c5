// A sending rate, as people type it.
#pragma once

#include <string_view>

namespace nearslice {

struct Rate {
    enum class Unit {
        packets_per_second,
        bits_per_second, ///< of Ethernet frames, without preamble, FCS or gap
        times_capture,   ///< the capture's own timing, `value` times as fast
        flat_out,
    };

    Unit unit = Unit::flat_out;
    double value = 0;
};

/// Reads `200kpps`, `1.5 Mpps`, `10Gbps`, `40 Gbit/s`, `2x` or `max`, in any letter case.
Rate parse_rate(std::string_view text);

} // namespace nearslice
