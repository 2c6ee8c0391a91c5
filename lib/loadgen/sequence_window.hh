// Which of a stream's recent packets have arrived.
#pragma once

#include <cstdint>
#include <vector>

namespace nearslice {

class SequenceWindow {
public:
    /// A packet that this many later ones have overtaken is taken for a first copy.
    static constexpr uint64_t packets = uint64_t{1} << 22;

    struct Place {
        uint64_t number; ///< the sequence number without its wrapping
        bool duplicate;
    };

    /// The send time tells a packet after a long outage from a late one, where `sequence` cannot.
    Place add(uint32_t sequence, uint64_t sent_ns);

    /// Those before the latest that have not come.
    uint64_t missing() const { return _missing; }

private:
    static constexpr uint64_t words = packets / 64;

    uint64_t &word(uint64_t number) { return _seen[number / 64 % words]; }

    std::vector<uint64_t> _seen = std::vector<uint64_t>(words);
    uint64_t _next = 0;
    uint64_t _latest_ns = 0;
    uint64_t _missing = 0;
};

} // namespace nearslice
