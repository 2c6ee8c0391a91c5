#include "loadgen/sequence_window.hh"

#include "loadgen/stamp.hh"

namespace nearslice {

SequenceWindow::Place SequenceWindow::add(uint32_t sequence, uint64_t sent_ns) {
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
