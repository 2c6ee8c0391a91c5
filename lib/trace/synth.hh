// Seeded stand-ins for real traces.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>

namespace nearslice {

class TraceStats;

/// The source address of every synthetic frame. The label survives copying and conversion.
inline constexpr std::array<uint8_t, 6> synthetic_source_mac = {0x02, 's', 'y', 'n', 't', 'h'};

inline bool is_synthetic(const uint8_t *frame) {
    return std::equal(synthetic_source_mac.begin(), synthetic_source_mac.end(), frame + 6);
}

enum class SizeMix {
    campus, ///< mostly TCP, in heavy-tailed flows
    fixed,  ///< UDP in equal flows
    imix,   ///< the same, with 60, 590 and 1,514 bytes in the ratio 7:4:1
    fitted, ///< sizes, flow sizes, UDP's share and the packet rate as in a capture
};

struct SynthConfig {
    uint64_t packets = 100'000;
    uint32_t flows = 5000; ///< at most one for each packet, or each two if `two_way`
    uint64_t seed = 1;
    SizeMix mix = SizeMix::campus;
    unsigned frame_bytes = 0;          ///< for `fixed`
    const TraceStats *model = nullptr; ///< for `fitted`
    /// If set, this replaces the mix's flow sizes: the nth largest flow has 1 / n^skew of the
    /// largest's weight.
    std::optional<double> skew;
    double ipv6_share = 0; ///< of the packets, from 0 to 1
    bool two_way = false;  ///< each flow opens, and then either end sends, with equal chances
};

using FrameSink = std::function<void(const uint8_t *frame, uint32_t bytes, uint64_t time_ns)>;

/// Makes valid frames, with the flows in random order. Clients are in 10.0.0.0/8 and 2001:db8::/64.
void synthesise(const SynthConfig &config, const FrameSink &sink);

} // namespace nearslice
