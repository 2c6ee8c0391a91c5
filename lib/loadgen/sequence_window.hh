// A sliding window that records which of a stream's recent packets have arrived.
#pragma once

#include "loadgen/stamp.hh"

#include <cstdint>
#include <vector>

namespace nearslice {

class SequenceWindow {
public:
    /// A packet that this many later ones have overtaken is taken for a first copy.
    static constexpr uint64_t packets = uint64_t{1} << 22;

    struct Arrival {
        uint64_t number; ///< the sequence number without its wrapping
        bool duplicate;
    };

    /// Records an arrival. The send time tells a packet after a long outage from a late one, where
    /// `sequence` cannot.
    Arrival add(uint32_t sequence, uint64_t sent_ns);

    /// Returns how many packets before the latest have not come.
    uint64_t missing() const { return _missing; }

private:
    static constexpr uint64_t words = packets / 64;

    uint64_t &word(uint64_t number) { return _seen[number / 64 % words]; }

    std::vector<uint64_t> _seen = std::vector<uint64_t>(words);
    uint64_t _next = 0;
    uint64_t _latest_ns = 0;
    uint64_t _missing = 0;
};

[[gnu::always_inline]] inline SequenceWindow::Arrival SequenceWindow::add(uint32_t sequence,
                                                                          uint64_t sent_ns) {
    const uint64_t ahead = (sequence - _next) & Stamp::sequence_mask;
    const bool near = ahead <= Stamp::sequence_mask / 2;
    const uint64_t bit = uint64_t{1} << sequence % 64;

    if (sent_ns > _latest_ns || (sent_ns == _latest_ns && near)) {
        const uint64_t number = _next + ahead;
        const uint64_t first_word = (_next + 63) / 64;
        for (uint64_t at = first_word; at <= number / 64 && at < first_word + words; ++at)
            _seen[at % words] = 0;
        word(number) |= bit;
        _missing += near ? ahead : std::min<uint64_t>(ahead, sequence); // else it has started anew
        _next = number + 1;
        _latest_ns = sent_ns;
        return {number, false};
    }

    const uint64_t behind = Stamp::sequence_mask + 1 - ahead;
    if (behind > _next) // from before all that we know
        return {0, false};
    const uint64_t number = _next - behind;
    if (behind <= packets - 64) {
        if (word(number) & bit)
            return {number, true};
        word(number) |= bit;
    }
    _missing -= _missing > 0;
    return {number, false};
}

} // namespace nearslice
