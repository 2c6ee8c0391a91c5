#include "trace/normaliser.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "net/headers.hh"
#include "trace/oversized.hh"

namespace nearslice {
namespace {

/// The most that Linux hands a NIC to segment. A record holds the start of such a frame.
constexpr unsigned max_offloaded_bytes = 512 << 10;

} // namespace

Oversized parse_oversized(std::string_view text) {
    if (const auto index = find_name(text, {"segment", "cut", "skip"}))
        return static_cast<Oversized>(*index);
    throw InputError(quote(text), " is no policy for oversized frames: use segment, cut or skip");
}

unsigned length_before_zeros(const uint8_t *frame, unsigned min_bytes, unsigned bytes) {
    while (bytes >= min_bytes + 16 && !load<__uint128_t>(frame + bytes - 16))
        bytes -= 16;
    while (bytes > min_bytes && frame[bytes - 1] == 0)
        --bytes;
    return bytes;
}

Normaliser::Normaliser(const CaptureFiles &files, const NormaliserConfig &config)
    : _config(config), _reader(files, config.limits), _timeline(config.max_gap_ns),
      _buffer(max_offloaded_bytes) {
    constexpr uint64_t day_ns = 86'400 * ns_per_second;
    if (config.max_gap_ns > day_ns)
        throw InputError("the longest gap is over a day: give at most 86400 seconds");
}

bool Normaliser::next(TraceFrame &frame) {
    bool whole = false;
    for (Record record{}; !whole && _pieces.empty(); whole = take(record, frame))
        if (record = {}; !_reader.next(record))
            return false;
    if (!whole)
        next_piece(frame);
    if (_config.mtu && frame.bytes < min_frame_bytes) {
        std::fill(frame.data + frame.bytes, frame.data + min_frame_bytes, 0);
        frame.bytes = min_frame_bytes;
    }
    return true;
}

/// Returns the most bytes that the frame in the buffer may have. NICs allow for one VLAN tag.
unsigned Normaliser::longest_frame() const {
    if (!_config.mtu)
        return max_frame_bytes;
    constexpr uint16_t vlan = 0x8100;
    const bool tagged = net16(load<uint16_t>(_buffer.data() + ethernet_header_bytes - 2)) == vlan;
    return std::min<unsigned>(max_frame_bytes, ethernet_header_bytes + 4 * tagged + _config.mtu);
}

/// Returns whether the record is one frame. Otherwise it is skipped, or leaves pieces.
bool Normaliser::take(const Record &record, TraceFrame &frame) {
    std::optional<FrameSize> size = to_ethernet(record, _buffer.data(), _buffer.size());
    if (!size) {
        _unreadable.add(record);
        return false;
    }
    const unsigned lost =
        size->captured == size->original ? lost_frame_length(_buffer.data(), size->captured) : 0;
    size->original = lost ?: size->original;
    _counts.lengths_restored += lost > 0;
    _counts.lengths_clamped += !lost && record.captured_bytes > record.original_bytes;
    if (size->original >
        (_config.oversized == Oversized::skip ? longest_frame() : _buffer.size())) {
        ++_counts.skipped_oversized;
        return false;
    }
    const auto bytes = static_cast<unsigned>(size->original);
    const std::optional<unsigned> captured = repair(size->captured, bytes);
    if (!captured) {
        ++_counts.skipped_truncated;
        return false;
    }
    _counts.fcs_removed += size->had_fcs;
    _recorded_ns = record.time_ns;
    if (bytes > longest_frame()) {
        divide(size->captured, bytes);
        if (!_pieces.empty())
            _timeline.advance(record.time_ns);
        return false;
    }
    frame = {_buffer.data(), bytes, *captured, _timeline.advance(record.time_ns), _recorded_ns};
    return true;
}

/// Returns how many bytes are real or made up, or nothing if too few were captured.
std::optional<unsigned> Normaliser::repair(unsigned captured, unsigned bytes) {
    std::fill(_buffer.begin() + captured, _buffer.begin() + bytes, 0);
    fill_in_ip_length(_buffer.data(), bytes);
    const bool padded = captured < bytes;
    const std::optional<unsigned> known =
        padded ? complete_headers(_buffer.data(), captured, bytes) : captured;
    if (!known)
        return std::nullopt;

    // A frame that was captured in part needs new checksums, but they were not wrong.
    const bool made_up = *known > captured;
    const bool wrong =
        (!_config.keep_checksums || made_up) && repair_checksums(_buffer.data(), bytes);
    _counts.padded += padded;
    _counts.headers_made_up += made_up;
    _counts.checksums_repaired += wrong && !padded;
    return known;
}

/// Divides an oversized frame. The pieces are frames of our making, so they get valid checksums
/// whatever the configuration says.
void Normaliser::divide(unsigned captured, unsigned bytes) {
    constexpr unsigned usual_mtu = 1500;
    constexpr unsigned least_mtu = 512; // which only a tower of tags goes below
    FrameBytes whole(_buffer.begin(), _buffer.begin() + bytes);
    const bool cutting = _config.oversized == Oversized::cut;
    const unsigned link_bytes = ether_payload(whole.data(), bytes).offset;
    const unsigned mtu =
        std::min(usual_mtu, longest_frame() - std::min(link_bytes, longest_frame()));
    if (mtu >= (_config.mtu ? least_mtu : usual_mtu))
        _pieces = cutting ? std::vector(1, shorten(std::move(whole), mtu))
                          : segment(std::move(whole), mtu, _counts.segmented + 1);
    std::reverse(_pieces.begin(), _pieces.end());
    _pieces_captured = captured == bytes;
    ++(_pieces.empty() ? _counts.skipped_oversized : cutting ? _counts.cut : _counts.segmented);
}

void Normaliser::next_piece(TraceFrame &frame) {
    const auto bytes = static_cast<unsigned>(_pieces.back().size());
    std::copy_n(_pieces.back().begin(), bytes, _buffer.begin());
    _pieces.pop_back();
    repair_checksums(_buffer.data(), bytes);

    constexpr unsigned max_header_bytes = ethernet_header_bytes + 8 + ipv6_header_bytes + 60;
    const unsigned captured =
        _pieces_captured
            ? bytes
            : length_before_zeros(_buffer.data(), std::min(bytes, max_header_bytes), bytes);
    frame = {_buffer.data(), bytes, captured, _timeline.elapsed_ns(), _recorded_ns};
}

NormaliserCounts Normaliser::counts() const {
    NormaliserCounts counts = _counts;
    counts.skipped_link_type = _unreadable.records();
    counts.steps_back = _timeline.steps_back();
    counts.gaps_capped = _timeline.gaps_capped();
    return counts;
}

std::vector<std::string> Normaliser::warnings() const {
    std::vector<std::string> sentences = _reader.warnings();
    const std::string has = concat("trace ", _reader.files().name(), " has ");
    if (_counts.skipped_oversized)
        sentences.push_back(concat(
            has, _counts.skipped_oversized, " frames over ",
            _config.mtu && _config.mtu < max_frame_bytes ? concat("the MTU of ", _config.mtu)
                                                         : concat(max_frame_bytes),
            " bytes", _config.oversized == Oversized::segment ? " that cannot be segmented" : "",
            ", which are skipped"));
    if (_counts.skipped_truncated)
        sentences.push_back(concat(has, _counts.skipped_truncated,
                                   " frames that were cut inside their IP headers, which are "
                                   "skipped; capture at least 64 bytes of each"));
    if (_unreadable.records())
        sentences.push_back(_unreadable.describe(_reader.files().name()));
    return sentences;
}

Json summary(const NormaliserCounts &counts) {
    return {{"checksums_repaired", counts.checksums_repaired},
            {"padded", counts.padded},
            {"lengths_clamped", counts.lengths_clamped},
            {"lengths_restored", counts.lengths_restored},
            {"fcs_removed", counts.fcs_removed},
            {"headers_made_up", counts.headers_made_up},
            {"segmented", counts.segmented},
            {"cut", counts.cut},
            {"skipped_oversized", counts.skipped_oversized},
            {"skipped_link_type", counts.skipped_link_type},
            {"skipped_truncated", counts.skipped_truncated},
            {"steps_back", counts.steps_back},
            {"gaps_capped", counts.gaps_capped}};
}

} // namespace nearslice
