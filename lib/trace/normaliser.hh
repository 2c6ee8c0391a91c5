// Reads any capture as the Ethernet frames that a sender would have put on a wire.
//
// Every frame that comes out is whole and fits an mbuf, and its time never falls. Whatever had to
// be repaired, divided or skipped to that end is counted.
#pragma once

#include "base/json.hh"
#include "trace/capture_reader.hh"
#include "trace/link_layer.hh"
#include "trace/repair.hh"
#include "trace/timeline.hh"

#include <string_view>

namespace nearslice {

/// What one stock mbuf holds. A longer frame is oversized.
inline constexpr unsigned max_frame_bytes = 2048;

enum class Oversized { segment, cut, skip };

/// Reads one of those names, in any letter case.
Oversized parse_oversized(std::string_view text);

struct NormaliserConfig {
    bool keep_checksums = false;
    Oversized oversized = Oversized::segment;
    uint64_t max_gap_ns = default_longest_gap_ns;
    InputLimits limits;

    /// The MTU of the wire that the frames are for, if there is one. A longer frame is then
    /// oversized too, and a short one is padded to Ethernet's least.
    unsigned mtu = 0;
};

/// What normalising has done to a capture, in records.
struct NormaliserCounts {
    uint64_t checksums_repaired = 0;
    uint64_t padded = 0;           ///< captured in part, and filled out with zeros
    uint64_t lengths_clamped = 0;  ///< claimed to be shorter than what was captured of them
    uint64_t lengths_restored = 0; ///< header-only, and given the length of their IP packet
    uint64_t fcs_removed = 0;
    uint64_t headers_made_up = 0; ///< cut before the end of their transport header
    uint64_t segmented = 0;
    uint64_t cut = 0;
    uint64_t skipped_oversized = 0;
    uint64_t skipped_link_type = 0;
    uint64_t skipped_truncated = 0; ///< cut before their addresses or protocol
    uint64_t steps_back = 0;
    uint64_t gaps_capped = 0;
};

struct TraceFrame {
    uint8_t *data;        ///< the caller's to change until the next frame, up to max_frame_bytes
    unsigned bytes;       ///< at most max_frame_bytes
    unsigned captured;    ///< the bytes after these are zeros, unless they are a checksum
    uint64_t time_ns;     ///< from the first frame; it never falls
    uint64_t recorded_ns; ///< as the capture has it
};

/// Returns how many of a frame's `bytes` come before the zeros at its end, but at least
/// `min_bytes`.
unsigned length_before_zeros(const uint8_t *frame, unsigned min_bytes, unsigned bytes);

class Normaliser {
public:
    Normaliser(const CaptureFiles &files, const NormaliserConfig &config);

    /// Reads the next frame. Returns false at the end of the capture. Throws InputError on damage.
    bool next(TraceFrame &frame);

    NormaliserCounts counts() const;

    /// Returns one sentence for each way in which the frames so far lack part of the capture.
    std::vector<std::string> warnings() const;

    const CaptureReader &reader() const { return _reader; }
    const Timeline &timeline() const { return _timeline; }

private:
    unsigned longest_frame() const;
    bool take(const Record &record, TraceFrame &frame);
    std::optional<unsigned> repair(unsigned captured, unsigned bytes);
    void divide(unsigned captured, unsigned bytes);
    void next_piece(TraceFrame &frame);

    NormaliserConfig _config;
    CaptureReader _reader;
    Timeline _timeline;
    NormaliserCounts _counts;
    UnreadableRecords _unreadable;
    uint64_t _recorded_ns = 0; ///< of the last record
    FrameBytes _buffer;
    std::vector<FrameBytes> _pieces; ///< of an oversized frame, last first
    bool _pieces_captured = false;   ///< whole, rather than filled out with zeros
};

Json summary(const NormaliserCounts &counts);

} // namespace nearslice
